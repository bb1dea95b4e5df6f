"""How long the library's cases take in a PTX cell and in the source emulator. The target is at most twice as long."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from laptop import timed

MATRIX = "".join(f'[toolchains.{name}]\nbackend = "{name}"\narchs = ["sm_80"]\n' for name in ("emulator", "ptx"))


def seconds_in(cell: str, folder: Path) -> dict[str, float]:
    (folder / "matrix.toml").write_text(MATRIX)
    env = {**os.environ, "WARPWATCH_CACHE": f"{folder}/cache", "XDG_CACHE_HOME": str(folder)}
    options = ["--matrix", f"{folder}/matrix.toml", "--cell", cell, "--store", f"{folder}/store"]
    command = [sys.executable, "-m", "warpwatch", "run", *options]
    seconds = {"nothing cached": timed(command, env)[1], "all cached": timed(command, env)[1]}
    for kept in (folder / "cache", folder / "warpwatch" / "emulator" / "ptx"):
        shutil.rmtree(kept, ignore_errors=True)
    return seconds | {"only the emulator's runtime cached": timed(command, env)[1]}


def main() -> None:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        source, ptx = seconds_in("emulator", Path(first)), seconds_in("ptx", Path(second))
    for title, own in ptx.items():
        print(f"{title}: {source[title]:.1f} CPU s from source, {own:.1f} from PTX, {own / source[title]:.1f} times")


if __name__ == "__main__":
    main()
