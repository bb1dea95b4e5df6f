"""Files as people really save them, and files that are broken."""

import json
import re
import sys
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.tool_outputs import FILES, GOOGLE_RUN, TABLES, asv_result, google
from warpwatch.errors import UsageError
from warpwatch.formats.importing import read_results
from warpwatch.formats.parsing import source
from warpwatch.store.columns import EPOCH, row_ids, to_arrow


def european(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";"))


SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-be"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
}
SHEETS = {
    "decimal commas": european,
    "tabs": lambda text: text.replace(",", "\t"),
    "sep line": lambda text: "sep=;\n" + european(text),
    "titles": lambda text: "Nightly results, March,,\n,,,\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "padding": lambda text: text.replace("\n", ",,\n"),
    "quotes": lambda text: re.sub(r"[^,\n]+", lambda cell: f'"{cell[0]}"', text),
    "remarks": lambda text: text.replace("\n", ",fine\n").replace(",fine", ",Notes", 1),
    "plain integers": lambda text: text.replace(".000000", ""),
}


def rows_of(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(row, recorded=EPOCH) for row in read_results(path).rows]


@pytest.mark.parametrize("name", FILES)
def test_encodings_and_line_ends_do_not_matter(tmp_path, name):
    clean = rows_of(tmp_path / name, FILES[name])
    for how, save in SAVINGS.items():
        assert rows_of(tmp_path / name, save(FILES[name])) == clean, how


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_a_tiny_file_keeps_its_letters(tmp_path, encoding):
    for name in ("é", "€", "20°C", "×2", "Größe “x”", "µµµ°°°"):
        (row,) = rows_of(tmp_path / "t.csv", f"name,µs\n{name},2".encode(encoding))
        assert (row.benchmark, row.value) == (name, 2e-6)


@pytest.mark.parametrize(
    "text",
    [
        "name;time (ms, median, warm)\na;1,5",
        "name,ms,notes (a; b)\na,1.5",
        "name\tnotes\tms\na\tx, y, z; w\t1,5",
    ],
)
def test_other_delimiters_in_the_cells_do_not_mislead(tmp_path, text):
    assert [(row.benchmark, row.value) for row in rows_of(tmp_path / "t.csv", text)] == [("a", 1.5e-3)]


@pytest.mark.parametrize(
    "date",
    [
        *("2025-02-03T10:00+01:00", "2025/2/3 9:00", "3.2.25 09:00", "03-Feb-25 9:00 AM", "February 3, 2025 9:00"),
        *("Mon Feb 3 10:00:00 2025 +0100", "2025-02-03 12:00 GMT+3", "1738573200", "1738573200000"),
    ],
)
def test_spellings_of_one_moment(tmp_path, date):
    (tmp_path / "t.csv").write_text(f"date;name;ms\n{date};a;1")
    assert read_results(tmp_path / "t.csv").rows[0].recorded.isoformat() == "2025-02-03T09:00:00+00:00"


@pytest.mark.parametrize("date", ["March", "2025-02", "10:30", "250203", "45678", "2025-13-01", "2025-02-03 9:00 CST"])
def test_a_date_is_never_completed_or_guessed(tmp_path, date):
    with pytest.raises(UsageError, match=r"line 2: the date .* Write it as"):
        rows_of(tmp_path / "t.csv", f"date;name;ms\n{date};a;1")


def test_nesting_is_refused_at_every_depth_near_the_parser_s_limit(tmp_path):
    for depth in range(sys.getrecursionlimit() - 200, sys.getrecursionlimit()):
        with pytest.raises(UsageError, match=r"deep\.json"):
            rows_of(tmp_path / "deep.json", FILES["asv.json"].replace("4096", "[" * depth + "]" * depth))


@pytest.mark.parametrize("name", TABLES)
def test_a_spreadsheet_changes_nothing(tmp_path, name):
    clean = rows_of(tmp_path / name, FILES[name])
    for how, save in SHEETS.items():
        assert rows_of(tmp_path / name, save(FILES[name])) == clean, how


@pytest.mark.parametrize("name", ["plain.csv", "cutlass.csv", "rocblas.csv"])
def test_letter_case_and_order_of_columns_do_not_matter(tmp_path, name):
    header, *lines = FILES[name].splitlines()
    changed = "\n".join(",".join(reversed(line.split(","))) for line in (header.upper(), *lines))
    assert rows_of(tmp_path / name, changed) == rows_of(tmp_path / name, FILES[name])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("hello\n", "no format that is known"),
        (b"PK\x03\x04", "Save the sheet as CSV"),
        ("benchmark,value\na,1\n", "line 2.*no unit"),
        ("benchmark,ms\na,1\n\nb,fast\n", "line 4.*'fast'.*not a number"),
        ("benchmark,ms\na,1,5\n", "line 2: 3 cells"),
        ("benchmark,ms\na,-1\n", "line 2.*negative"),
        ('benchmark,ms\n"a,1\nb,2\n', "line 2.*quoted"),
        ("benchmark;ms\na;1,234\n", "line 2.*1234 or 1.234"),
        ("benchmark,n,ms\na,#REF!,1\n", "line 2.*spreadsheet's error"),
        ("benchmark,time (ms),unit\na,1,us\n", "line 2.*two different units"),
        ("benchmark,ms,MS\na,1,2\n", "line 1.*two columns"),
        ("date,benchmark,ms\n01/02/2025,a,1\n", "line 2.*two ways"),
        (FILES["cutlass.csv"][:-15], "line 2: 14 cells"),
        (FILES["rocblas.csv"][:-8], "line 2: 6 cells"),
        (FILES["rocblas.csv"].splitlines()[0], "line 1.*no full line of values"),
        (FILES["ck.log"][:58], "line 2.*not of the form"),
        (FILES["google.json"][:-20], "line 1\\d.*cut short"),
        (FILES["google.json"] + FILES["google.json"], "line 14.*more JSON"),
        (google(GOOGLE_RUN, {**GOOGLE_RUN, "real_time": "soon"}), r"line 16: benchmarks\[1\].real_time"),
        (google({"name": "a", "real_time": 1}), "line 6.*no unit"),
        (json.dumps({**asv_result(), "version": 3}), "format 3"),
        (json.dumps({**asv_result(), "results": {"a": [None, [["1"] * 99] * 9]}}), "limit of 100,000"),
        ("\n" + "[" * 100_000, "line 2.*limit of 64"),
        ("a," * 2000 + "\n1,2\n", "limit of 1,000 columns"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_file_is_named_with_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=f"bad.txt.*{message}"):
        rows_of(tmp_path / "bad.txt", content)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(source.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="limit of 256 MiB"):
        read_results(tmp_path / "huge.csv")


def assert_storable_or_refused(path, content):
    with suppress(UsageError):
        rows = rows_of(path, content)
        assert not rows or to_arrow(type(rows[0]), rows, row_ids(rows)).num_rows == len(rows)


@pytest.mark.parametrize("name", FILES)
def test_every_truncation_is_read_or_refused(tmp_path, name):
    content = FILES[name].encode()
    for length in range(len(content)):
        assert_storable_or_refused(tmp_path / name, content[:length])


JUNK = st.sampled_from(
    [*'",;\n\t[]{}-', "", "null", "[]", "{}", '""', "true", "1e999", "-1", "NaN", "9" * 400, '"\\ud800"', "[[1]]"]
)


@settings(max_examples=600)
@given(
    name=st.sampled_from(sorted(FILES)), edits=st.lists(st.tuples(st.integers(0, 999), JUNK), min_size=1, max_size=2)
)
def test_every_corruption_is_read_or_refused(tmp_path_factory, name, edits):
    tokens = re.split(r'("[^"]*"|[\w.]+)', FILES[name])
    for position, junk in edits:
        tokens[(2 * position + 1) % (len(tokens) - 1)] = junk
    assert_storable_or_refused(tmp_path_factory.getbasetemp() / name, "".join(tokens))
