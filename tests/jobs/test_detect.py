import json

import pytest
import typer
from typer.testing import CliRunner

from support.histories import noisy
from support.simulated_machine import stepped
from warpwatch.cli.detect import detect
from warpwatch.errors import UsageError
from warpwatch.jobs.detect import detect_in_file

ROWS = [
    f"{series},{100 + 10 * n},{value:.4f}"
    for series, step in (("007", (20, 1.1)), ("größe", (39, 1.3)))
    for n, value in enumerate(noisy(stepped(40, step)) * 12)
]
CLEAN = "\n".join(["series,position,value", *ROWS, ""])


def detected(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return detect_in_file(path)


def test_the_command_prints_the_files_own_positions(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    app = typer.Typer()
    app.command()(detect)
    document = json.loads(CliRunner().invoke(app, [str(tmp_path / "t.csv"), "--json"]).stdout)
    assert [(c["series"], c["position"], round(c["ratio"], 1)) for c in document["changes"]] == [("007", 300, 1.1)]
    assert [(c["series"], c["position"]) for c in document["suspects"]] == [("größe", 490)]
    assert "1 change and 1 suspect in 2 series, 80 points." in CliRunner().invoke(app, [str(tmp_path / "t.csv")]).stdout


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
        "Nightly timings\n\n" + CLEAN.replace("series,position,value", "Series, Position, Value (ms)") + ",,\n",
        "\n".join(["series,position,value", *ROWS[::-1]]),
        "\n".join(["series,position,value", *ROWS, *ROWS, *ROWS[:40:7]]),
        CLEAN + "007,105,\n007,106,nan\n007,107,inf\n007,108,#N/A\n",
        "\n".join(",".join(["x", *line.split(",")[::-1]]) for line in CLEAN.splitlines()),
    ],
    ids=["windows", "utf-16", "european", "titled", "reversed", "repeated", "gaps", "other columns"],
)
def test_a_saved_table_reads_as_the_clean_one(tmp_path, saved):
    assert detected(tmp_path, saved) == detected(tmp_path, CLEAN)


def test_positions_may_be_dates(tmp_path):
    rows = [f"a,2025-03-{day:02},{1 if day < 15 else 2}" for day in range(30, 0, -1)]
    assert detected(tmp_path, "\n".join(["series,position,value", *rows])).changes[0].position == "2025-03-15"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,time\na,1\n", "no header with the columns series, position and value"),
        ("series,position,value\n", "line 1: the table has no rows"),
        (CLEAN + "007,900,fast\n", "line 82: 'fast' under 'value' is not a number"),
        ("series,position,value\na,1,\n", "no number under `value`"),
        (CLEAN + "007,,1\n", "line 82: the position is blank"),
        (CLEAN + ",900,1\n", "line 82: the series is blank"),
        (CLEAN + "007,900\n", "line 82: 2 cells"),
        ("series,position,value\na,main,1\n", "line 2: the position 'main' is no number or date"),
    ],
    ids=range(8),
)
def test_a_bad_table_names_its_line(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        detected(tmp_path, content)
