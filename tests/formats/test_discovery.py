"""A format is one module, which nothing else has to name."""

import subprocess
import sys

from support.store_rows import result
from warpwatch.store.tables import Store

READER = """
from warpwatch.formats.measurements import time_row
from warpwatch.formats.model import Imported, Reader

def read(source, options):
    if source.text.startswith("toy "):
        _, name, seconds = source.text.split()
        return Imported(format="toy", rows=(time_row("toy", benchmark=name, value=float(seconds)),))

READER = Reader(title="toy files", precedence=55, read_text=read, suffixes=(".toy",))
"""
WRITER = """
from warpwatch.formats.writers import FileWriter

WRITER = FileWriter(lambda results, _, out: out.writelines(f"toy {r.benchmark} {r.value}" for r in results))
"""
# The test's folder stands in for the package's own, which is listed when the package is first imported.
WITH_MORE_MODULES = """
import pkgutil
from pathlib import Path

def listed(path, installed=pkgutil.iter_modules):
    if "formats" in path[0]:
        path.append(Path(path[0]).name)
    return installed(path)

pkgutil.iter_modules = listed
from warpwatch.cli.main import main
main()
"""


def python(folder, program, *words):
    done = subprocess.run([sys.executable, "-c", program, *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_new_writer_and_a_new_reader_need_no_other_change(tmp_path):
    for package, text in (("readers", READER), ("writers", WRITER)):
        (tmp_path / package).mkdir()
        (tmp_path / package / "toy.py").write_text(text)
    Store(tmp_path / "first").append([result(benchmark="gemm", value=1.5)])
    python(tmp_path, WITH_MORE_MODULES, "export", "--store", "first", "-o", "out/night.toy")
    python(tmp_path, WITH_MORE_MODULES, "import", "out", "--store", "second")
    assert python(tmp_path, WITH_MORE_MODULES, "export", "--store", "second", "--format", "TOY") == "toy gemm 1.5"


def test_the_commands_are_set_up_without_importing_a_format(tmp_path):
    modules = python(tmp_path, "import sys, warpwatch.cli.main; print(*sys.modules)").split()
    assert "warpwatch.cli.export" in modules
    assert [name for name in modules if name.startswith(("warpwatch.formats.writers.", "warpwatch.decoding"))] == []
    assert {"warpwatch.records", "warpwatch.project.cell"}.isdisjoint(modules)
