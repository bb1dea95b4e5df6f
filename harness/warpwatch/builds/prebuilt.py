"""A folder that something else has built, in place of a build."""

from pathlib import Path

from warpwatch.builds.identity import files_under
from warpwatch.errors import CellUnavailableError
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project
from warpwatch.project.source import Source


def prebuilt_folder(project: Project, cell: Cell, source: Source) -> Path | None:
    """A path with {commit} stands for commits, and one without it for the working tree."""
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
    """Changes whenever the folder is built again."""
    return [(str(path), path.stat().st_size, path.stat().st_ctime_ns) for path in files_under(folder)]
