"""A script that a cell's own Python runs, to describe itself or to create a virtual environment."""

import json
import os
import re
import shlex
import site
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path


def describe(working_trees: list[str]) -> dict[str, object]:
    """Describes this Python and its packages, leaving out paths into a working tree, which a commit must not use."""

    def is_source(entry: Path) -> bool:
        installed = entry.is_relative_to(standard) or any(entry.glob("*.dist-info"))
        return not installed and any(entry.resolve().is_relative_to(tree) for tree in working_trees)

    def is_hook(file: Path) -> bool:
        text = file.read_text(errors="replace")
        modules = [file.with_name(f"{name}.py") for name in re.findall(r"^import (\w+)", text, re.MULTILINE)]
        text += "".join(module.read_text(errors="replace") for module in modules if module.is_file())
        text = text.replace(sys.prefix, "")
        return bool(modules) and not any(re.search(re.escape(tree) + r"(?![\w.-])", text) for tree in working_trees)

    standard = Path(sysconfig.get_path("stdlib"))
    sites = [Path(folder) for folder in (site.getusersitepackages(), *site.getsitepackages()) if folder in sys.path]
    entries = [Path(entry) for entry in sys.path if entry and Path(entry).is_dir()]
    paths = [entry for entry in entries if entry in sites or not (entry.is_relative_to(standard) or is_source(entry))]
    specs = {name: find_spec(name) for name in ("warpwatch", "asv_runner", "pympler")}
    spare_pips = [*standard.glob("ensurepip/_bundled/pip-*.whl"), *Path("/usr/share/python-wheels").glob("pip-*.whl")]
    return {
        "version": f"{sys.version_info.major}.{sys.version_info.minor}",
        "executable": sys.executable,
        "search_path": os.environ.get("PATH", os.defpath),
        "paths": [*paths, *([] if find_spec("pip") else spare_pips[:1])],
        "hooks": [file for folder in sites for file in sorted(folder.glob("*.pth")) if is_hook(file)],
        "hidden": [entry for entry in entries if is_source(entry)],
        "packages": sorted(found.stem for entry in paths for found in entry.glob("*.dist-info")),
        "harness": {name: Path(spec.origin).parent for name, spec in specs.items() if spec and spec.origin},
    }


def create(folder: Path) -> None:
    import venv

    venv.EnvBuilder(symlinks=True).create(folder)
    # Without these, a script's `pip install` would reach the user's own environment.
    for name in ("pip", "pip3"):
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(f"{folder}/bin/python")} -m pip "$@"\n')
        (folder / "bin" / name).chmod(0o755)


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry != str(Path(__file__).resolve().parent)]
    if sys.argv[1] == "describe":
        print("\n" + json.dumps(describe(sys.argv[2:]), default=str))
    else:
        create(Path(sys.argv[2]))
