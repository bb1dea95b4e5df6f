"""Seeds the frameworks' own generators."""

import random
import sys
from collections.abc import Collection

import numpy as np


def seed_generators(seed: int, also: Collection[str] = ()) -> None:
    """CuPy's is seeded only if `also` names it: the timers import CuPy, and its generator is slow to load."""
    random.seed(seed)
    np.random.seed(seed % (1 << 32))
    if torch := sys.modules.get("torch"):
        # `torch.manual_seed` would also record a stack trace for each kind of device that is not in use.
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_available():
            torch.cuda.manual_seed_all(seed)
    if "cupy" in also:
        sys.modules["cupy"].random.seed(seed)
