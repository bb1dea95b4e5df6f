"""The reader of NVIDIA's machine code, against nvdisasm."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from warpwatch.binaries.elf import Elf
from warpwatch.binaries.sass import read_machine_code

NVDISASM = Path(sysconfig.get_path("purelib"), "triton/backends/nvidia/bin/nvdisasm")
# These names differ between the architectures, or only in what the model does not ask.
ALIKE = {"REDG": "RED", "IADD": "HFMA2", "VIMNMX": "IMNMX", "ATOMS.CAST": "ATOMS.CAS"}


def listed(cubin):
    """Each instruction's guard, opcode, operands and line, and the index of each label."""
    text = subprocess.run([NVDISASM, "-c", "-gp", cubin], capture_output=True, text=True, check=True).stdout
    instructions, labels, line = [], {}, 0
    for row in text.splitlines():
        if found := re.search(r'nv_debug_ptx_txt", line (\d+)', row):
            line = int(found[1])
        elif found := re.match(r"(\S+):$", row):
            labels[found[1]] = len(instructions)
        elif found := re.match(r"\s*/\*\w{4,}\*/\s+(@\S+ )?([\w.]+)(.*);", row):
            instructions.append((*found.groups(), line))
    return instructions, labels


@pytest.mark.parametrize("capability", [75, 86, 90, 120])
def test_names_widths_targets_and_lines_are_nvdisasms(tmp_path, capability):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    source, cubin = Path(__file__).with_name("every_kind.cu"), tmp_path / "cubin"
    subprocess.run(["nvcc", "-cubin", "-lineinfo", f"-arch=sm_{capability}", source, "-o", cubin], check=True)
    code, (theirs, labels) = read_machine_code(Elf(cubin.read_bytes()), "k", capability), listed(cubin)
    assert {name: span.start for name, span in code.routines.items()} == {
        name: labels[name] for name in labels if "$" in name
    }
    assert sum(bool(one.name) for one in code.instructions) > 0.85 * len(theirs) > 500
    for ours, (guard, opcode, operands, line) in zip(code.instructions, theirs, strict=True):
        name = re.match(r"ATOMS\.(CAST|POPC)|\w+", opcode)[0]
        assert not ours.name or ALIKE.get(ours.name, ours.name) == ALIKE.get(name, name), opcode
        assert ours.name or not re.match(r"(LD|ST|ATOM|RED|D(ADD|MUL|FMA)|MUFU|BAR|BRA)(?!CU)", opcode), opcode
        assert ours.line == line or ours.name == "NOP"
        if name in ("BRA", "CALL"):
            assert ours.target == labels[re.search(r"`\((.*)\)", operands)[1]]
            assert ours.is_guarded == bool(guard or "," in operands or ".DIV" in opcode)
            assert ours.only_if_diverged == (".DIV" in opcode)
        if name in ("LDS", "STS", "LDL", "STL"):
            assert ours.width == int((re.findall(r"\.[US]?(8|16|64|128)\b", opcode) or [32])[0]) // 8
    started = {one.sets for one in code.instructions} - {None}
    assert started and started <= {number for one in code.instructions for number in one.waits_for}
