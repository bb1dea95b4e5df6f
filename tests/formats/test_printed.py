"""Timings that a program prints in its own words."""

from pathlib import Path

import pytest

from warpwatch.errors import UsageError
from warpwatch.formats.parsing.source import Source
from warpwatch.formats.printed import read_printed
from warpwatch.records import case_of

NAMED = r"(?P<name>\w+): (?P<value>\S+) (?P<unit>\S+)"


def read(text, pattern, unit=""):
    return read_printed(Source(Path("output"), text), pattern, unit)


@pytest.mark.parametrize(
    ("text", "pattern", "unit", "wanted"),
    [
        ("warming up\r\n\x1b[1mfwd\x1b[0m: 1.5 ms\r\nbwd: 2e+01 µs", NAMED, "", {"fwd": 1.5e-3, "bwd": 20e-6}),
        (
            "fwd: 1,234.5 us, copy: 80 GB/s",
            NAMED.replace(r"\S+)", r"[^\s]*[^\s,])"),
            "",
            {"fwd": 1.2345e-3, "copy": 80},
        ),
        ("took 3\ntook 1\ntook 2", r"took (\S+)", "ms", {"time": 2e-3}),
        ("took 12us", r"took (\S+)", "", {"time": 12e-6}),
        ("fwd: 1,5 ms\nbwd: 1,234 ms", NAMED, "", {"fwd": 1.5e-3, "bwd": 1.234e-3}),
        ("a: 3 points", NAMED, "points:higher", {"a": 3}),
        ("64,2.5\n128,5", r"(?P<n>\d+),(?P<value>\S+)", "s", {"time(n=64)": 2.5, "time(n=128)": 5}),
        ("# n=1\nf: 1 s\n# n=2\nf: 2 s", rf"# n=(?P<n>\d+)|{NAMED}", "", {"f(n=1)": 1, "f(n=2)": 2}),
        ("f: nan ms\ng: 0.00 ms\nh: n/a ms", NAMED, "", {"f": None, "g": None, "h": None}),
    ],
)
def test_cases_and_values(text, pattern, unit, wanted):
    assert {case_of(row).name: row.value for row in read(text, pattern, unit)} == pytest.approx(wanted)


def test_a_rate_is_better_higher_and_a_repeated_case_has_samples():
    time, rate = read("f: 1 ms\ng: 5 TFLOPS\nf: 3000 us", NAMED)
    assert (time.metric, time.unit, time.higher_is_better, time.samples) == ("time", "s", False, (1e-3, 3e-3))
    assert (rate.metric, rate.unit, rate.higher_is_better) == ("value", "TFLOPS", True)


@pytest.mark.parametrize(
    ("text", "pattern", "words"),
    [
        ("one\nout of memory\n", NAMED, "no line in which the pattern finds a value. Its last line is 'out of memory'"),
        ("f: 1 ms" + " " * 5000 + ".", NAMED, "no line in which"),
        ("\nf: 1 furlongs", NAMED, "line 2: 'furlongs' is not a known unit"),
        ("took 1", r"took (\S+)", "the value has no unit"),
        ("f: fast ms", NAMED, "'fast' is not a number"),
        ("f: 1,234 ms", NAMED, "may be 1234 or 1.234"),
        ("f: 1 ms\nf: 2 GB/s", NAMED, "'f' comes in s and in GB/s"),
        ("1,234.5 ms", r"(?P<value>[\d.]+) (?P<unit>ms)", "takes '234.5' out of a longer number"),
        ("1e-05 ms", r"(?P<value>[\d.]+) (?P<unit>ms)", "takes '05' out of a longer number"),
        ("ms: 1.5e-3", r"(?P<unit>ms): (?P<value>[\d.]+)", "takes '1.5' out of a longer number"),
        ("took 12.5 ms", r".*(?P<value>[\d.]+) (?P<unit>ms)", "takes '5' out of a longer number"),
    ],
)
def test_what_cannot_be_read_is_refused(text, pattern, words):
    with pytest.raises(UsageError) as refusal:
        read(text, pattern)
    assert words in str(refusal.value)
