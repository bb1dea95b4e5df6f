"""A GPU's results, as one compressed file: a line of JSON, and then the bits of every result."""

import hashlib
import io
import json
import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support.instructions.forms import size_of
from support.instructions.running import FAMILIES

RECORDING = Path(__file__).parents[2] / "emulator/ptx/instructions.xz"


@dataclass(frozen=True)
class Recording:
    origin: dict[str, str]  # the card, the driver and the date
    seed: int
    scale: int  # how many times each family's own number of blocks were run
    results: dict[str, dict[str, list[np.ndarray]]]  # by family and form; those that ptxas refuses are absent

    def forms(self, family):
        return [form for form in FAMILIES[family].forms if form.name in self.results[family]]

    def blocks(self, family):
        return FAMILIES[family].blocks * self.scale


def save(recording, path):
    families = {name: [_digest(name), list(results)] for name, results in recording.results.items()}
    head = {"origin": recording.origin, "seed": recording.seed, "scale": recording.scale, "families": families}
    columns = (one for results in recording.results.values() for columns in results.values() for one in columns)
    path.write_bytes(lzma.compress(json.dumps(head).encode() + b"\n" + b"".join(one.tobytes() for one in columns)))


def load(path=RECORDING):
    file = io.BytesIO(lzma.decompress(path.read_bytes()))
    head = json.loads(file.readline())
    recording = Recording(head["origin"], head["seed"], head["scale"], {})
    for family, (digest, names) in head["families"].items():
        assert digest == _digest(family), f"the {family} forms have changed: run bench/record_instructions.py on a GPU"
        results = recording.results[family] = dict.fromkeys(names)
        rows = FAMILIES[family].threads * recording.blocks(family)
        for form in recording.forms(family):
            results[form.name] = [
                np.frombuffer(file.read(rows * size), f"<u{size}") for size in map(size_of, form.outputs)
            ]
    return recording


def _digest(family):
    forms = [
        (form.name, form.code.split(), form.inputs, form.outputs, form.image, repr(form.tensor))
        for form in FAMILIES[family].forms
    ]
    return hashlib.sha256(json.dumps(forms).encode()).hexdigest()[:16]
