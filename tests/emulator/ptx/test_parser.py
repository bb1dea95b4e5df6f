"""The translator on PTX that is damaged or odd: it gives code or a message with the line, and nothing else."""

import random
import re
import subprocess
from pathlib import Path

import pytest

import warpwatch.emulator.ptx
from warpwatch.emulator.ptx.kernels import translate_kernel
from warpwatch.emulator.ptx.linking import Program
from warpwatch.emulator.ptx.parser import parse
from warpwatch.emulator.ptx.syntax import PtxError
from warpwatch.emulator.ptx.variables import describe_variables

HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"
ODD_WORDS = [*'{}[](),;:|!@<>+-*/%="\\\0\xff_', "/*", "//", "0f", "1e999", "9" * 40, "-1", "0", ".reg", ".v4", ".b128"]


@pytest.fixture(scope="module")
def sample(gpucxx, tmp_path_factory):
    output = tmp_path_factory.mktemp("ptx") / "sample.ptx"
    gpucxx("sm_80", "--ptx", "-ptx", Path(__file__).parent / "programs" / "sample.cu", "-o", output)
    # Most damage should fall on instructions, and not on the lines that only place them.
    return re.sub(r"(?s)\.section.*|//[^\n]*|(?<=\n)\s*\.loc\s[^\n]*[0-7](?=\n)", "", output.read_text())


def translated(text, kernel="sample"):
    program = Program([parse(text)])
    return describe_variables(program), translate_kernel(program, kernel)


def damaged(text, rng):
    words = re.findall(r"\s+|\.?[%$\w]+|.", text)
    solid = [index for index, word in enumerate(words) if word.strip()]
    in_code = solid[solid.index(words.index(".entry")) :]
    for index in rng.sample(rng.choice([solid, in_code, in_code]), rng.choice([1, 1, 2, 5])):
        alike = [word for word in rng.choices(words, k=30) if word[:1] == words[index][:1]]
        words[index] = rng.choice(["", rng.choice(ODD_WORDS), words[rng.choice(solid)], *alike[:6]])
    return "".join(words[: rng.choice(solid)] if rng.random() < 0.05 else words)


def test_damaged_ptx_gives_code_that_compiles_or_a_message_with_the_line(sample):
    codes, refusals = set(), 0
    for seed in range(600):
        text = damaged(sample, random.Random(seed))
        try:
            if kernel := translated(text)[1]:
                codes.add(kernel.code)
        except PtxError as error:
            refusals += 1
            assert 1 <= error.line <= text.count("\n") + 1
            assert str(error).startswith(f"line {error.line} of the PTX: ")
    assert refusals > 50 < len(codes)
    headers = sorted({line for code in codes for line in re.findall("#include.*", code)})
    bodies = (re.sub('#include.*|extern "C"', "", code) for code in sorted(codes))
    unit = "\n".join([*headers, *(f"namespace n{index} {{{body}}}" for index, body in enumerate(bodies))])
    include = Path(warpwatch.emulator.ptx.__file__).parent / "include"
    command = ["c++", "-std=gnu++17", "-w", "-fsyntax-only", f"-I{include}", "-x", "c++", "-"]
    assert subprocess.run(command, input=unit, capture_output=True, text=True).stderr == ""


def test_all_of_the_sample_is_understood(sample):
    variables, kernel = translated(sample)
    assert "lacks_instruction" not in kernel.code
    assert "variable table 16 01000000feffffff03" in variables
    assert "variable scale 8 000000000000e0bf" in variables
    assert [line for line in variables if line.endswith(" table 8 7")] == ["pointer 8 table 8 7"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("add.s32 %r1, %r2 %r3;", "line 6 of the PTX: expected ',' or ';', and found '%r3'"),
        ("mov.b32 %r1, 1 / 0;", "line 6 of the PTX: cannot work out the constant expression with /"),
        ("{" * 5000 + "}" * 5000, "line 6 of the PTX: this is nested more than 60 deep"),
        ("mov.b32 %r1, " + "-(" * 5000, "line 6 of the PTX: this is nested more than 60 deep"),
        ("/*" * 100_000 + "\n/* ", "line 5 of the PTX: this brace is never closed"),
        (".local .b8 x[99999999999999];", "line 6 of the PTX: x cannot have 99999999999999 bytes"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_named(body, message):
    with pytest.raises(PtxError) as caught:
        translated(f"{HEAD}.entry sample()\n{{\n{body}\n}}")
    assert str(caught.value) == message


def test_an_unknown_modifier_is_never_passed_over():
    kernel = translated(f"{HEAD}.entry sample()\n{{\n.reg .b32 %r<2>; add.novel.s32 %r0, %r1, 1;\n}}")[1]
    assert "lacks_instruction" in kernel.code
    assert kernel.description[-1].endswith("the instruction add.novel.s32 (its modifier .novel)")
