"""Finds a folder of products that were built elsewhere, to use in place of a build."""

from pathlib import Path

from warpwatch.builds.identity import files_under
from warpwatch.errors import CellUnavailableError
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project
from warpwatch.project.source import Source


def prebuilt_folder(project: Project, cell: Cell, source: Source) -> Path | None:
    """Returns the source's prebuilt folder, if any. A path without {commit} applies only to the working tree."""
    pattern = project.settings.prebuilt
    if not pattern:
        return None
    names = {"commit": source.commit, "cell": cell.name, "toolchain": cell.toolchain, "arch": cell.arch}
    folder = project.root / Path(pattern.format_map(names)).expanduser()
    applies = ("{commit}" in pattern) != source.dirty
    if applies and folder.is_dir():
        return folder
    if project.file.build_command == []:
        lack = f"there is no folder {folder}" if applies else f"{pattern} does not stand for {source.label}"
        raise CellUnavailableError(f"{lack}: fill warpwatch.prebuilt's folder, or give a build_command")
    return None


def listing(folder: Path) -> list[tuple[str, int, int]]:
    """Returns each file's path, size and time of change, so the result differs whenever the folder is rebuilt."""
    return [(str(path), path.stat().st_size, path.stat().st_ctime_ns) for path in files_under(folder)]
