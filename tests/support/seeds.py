"""A job that is given no seed draws one. In the tests it draws from a fixed sequence, so that a failure repeats."""

import random
from types import SimpleNamespace

from warpwatch.measure import request


def draw_seeds_from(start):
    request.secrets = SimpleNamespace(randbits=random.Random(start).getrandbits)


def next_seed():
    return request.Request().seed
