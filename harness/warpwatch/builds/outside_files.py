"""Finds the files that a build reaches outside its copy of the source, by following the paths in its scripts."""

import glob
import os
import re
import shlex
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from warpwatch.builds.scripts import (
    BUILD_SYSTEM_FILE,
    DOCUMENT_SUFFIXES,
    SCRIPT_SUFFIXES,
    modules_of,
    text_of,
    words_of,
)
from warpwatch.project.config import Project, cache_folder

_CONF_DIR = r"\{conf_dir\}|\bASV_CONF_DIR\b[})]?"
_UNKNOWN_PART = re.compile(r"\$?\{\w+\}|\$\(\w+\)|\$\w+")
_FINDS_ITS_FOLDER = re.compile(r"\$\{?0|BASH_SOURCE|__file__|argv\[0\]|MAKEFILE_LIST|CMAKE_CURRENT_LIST_|FindBin")
_INCLUDE = re.compile(r'#\s*include\s*["<]([^">\n\0]+)')
_APPENDED_TO = re.compile(r"""(?:>>|\btee -a)\s*((?:\$\([^()]*\)|[^\s;|&()])+)""")
_C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".h", ".hpp", ".cuh", ".inc", ".inl")
# Commands write these into a project. As with documents, only a script that names one depends on it.
_REPORT_SUFFIXES = (".html", ".json", ".xml", ".csv", ".out")
_TOOLS_OWN = re.compile(r"\.git|\.asv|__pycache__|node_modules|\.\w+_cache|.*\.egg-info|\..*\.sw[a-p]|.*~")
_LARGEST_SCRIPT = 1 << 20


class OutsideFiles:
    """The `files` that are reached, and the `scripts` among them, as text. In doubt, a file is reached."""

    def __init__(self, project: Project, repository: Path | None = None) -> None:
        self.files: set[Path] = set()
        self.scripts: list[str] = []
        self._project, self._trees = project, [project.root, *filter(None, [repository])]
        self._generated = {path.resolve() for path in (*project.generated, cache_folder())}
        self._suite = project.suite
        self._waiting: deque[Path] = deque()
        self._followed: set[Path] = set()
        self._named: set[str] = set()
        self._appended: set[str] = set()

    def add_commands(self, commands: Sequence[str], scripts: Iterable[str] = ()) -> None:
        """Adds what the commands reach, and the scripts in the source that they run."""
        texts = [self._without_logs(text) for text in (*commands, *scripts)]
        self._named |= words_of(texts)
        for text in texts:
            self._add_project_paths(text)
        self._follow_all()
        self.add_scripts(word for command in commands for part in shlex.split(command) for word in part.split())

    def add_scripts(self, words: Iterable[str]) -> None:
        """Adds the scripts that these words name by an absolute path, wherever they are."""
        for path in (Path(word.rpartition("=")[2]) for word in words):
            if path.is_absolute() and _is_script(path) and os.path.isfile(path):  # noqa: PTH113 (it never raises)
                self.add(path)

    def add(self, path: Path) -> None:
        """Adds a file and what it leads to, or all in a folder."""
        self._waiting.append(path)
        self._follow_all()

    def _follow_all(self) -> None:
        while self._waiting:
            # Unlike Path.resolve, this takes a link that leads in a circle.
            if (path := Path(os.path.realpath(self._waiting.popleft()))) in self._followed:
                continue
            self._followed.add(path)
            with suppress(OSError):  # the build cannot read it either
                if path.is_dir():
                    self._add_folder(path, deep=True)
                elif path.is_file():
                    self.files.add(path)
                    if path.stat().st_size <= _LARGEST_SCRIPT:
                        self._follow(path)

    def _follow(self, file: Path) -> None:
        content = file.read_bytes()
        if file.suffix in _C_SUFFIXES:
            self._add_near(file.parent, _INCLUDE.findall(os.fsdecode(content)))
        elif _is_script(file) or content.startswith(b"#!") or not file.suffix:
            self.scripts.append(text := self._without_logs(text_of(content)))
            self._named |= words_of([text])
            self._add_project_paths(text)
            self._add_near(file.parent, modules_of(text) if file.suffix == ".py" else ())
            if _FINDS_ITS_FOLDER.search(text):
                paths = re.findall(r"[\w./*+@-]+", _UNKNOWN_PART.sub("*", text))
                self._add_near(file.parent, {re.sub(r"^\*?/+", "", path) for path in paths})
                if self._is_in_a_tree(file):
                    # At the top of the project, every edit would otherwise renew the build of every commit.
                    self._add_folder(file.parent, deep=file.parent not in self._trees)

    def _add_project_paths(self, text: str) -> None:
        """Adds what the text names under {conf_dir}, or by the working tree's absolute path."""
        starts = [(_CONF_DIR, self._project.root)]
        starts += [(rf"{re.escape(str(tree))}(?![\w.-])", tree) for tree in self._trees]
        for start, tree in starts:
            for rest in re.findall(rf"""(?:{start})(?=["']*(/[^\n"']*)?)""", text):
                # Whether a space ends the path depends on quotes that may be far away.
                word = re.split(r"[\s;|&,:)<>]", rest := _UNKNOWN_PART.sub("*", rest))[0]
                self._waiting += (*_matching(tree, word), *_matching(tree, rest))

    def _add_near(self, folder: Path, names: Iterable[str]) -> None:
        for name in names:
            for path in _matching(folder, name) if re.search(r"\w|\.\.", name) else ():
                is_within_reach = path.is_file() or self._is_in_a_tree(path) or folder in path.parents
                if is_within_reach and path != folder and not self._is_left_out(path):
                    self._waiting.append(path)

    def _add_folder(self, folder: Path, *, deep: bool) -> None:
        for path in sorted(folder.iterdir()):
            if self._is_left_out(path) or (path.is_dir() and not deep):
                continue
            if path.is_dir() or path.name in self._named or BUILD_SYSTEM_FILE.fullmatch(path.name):
                self._waiting.append(path)
            elif not self._is_for_people(path):
                if path.suffix in _C_SUFFIXES:
                    self._waiting.append(path)
                elif path.is_file():
                    self.files.add(path)

    def _is_left_out(self, path: Path) -> bool:
        is_setuptools_own = path.name == "build" and any(path.glob("bdist.*"))
        is_tools_own = _TOOLS_OWN.fullmatch(path.name) or is_setuptools_own or os.access(path / "pyvenv.cfg", os.F_OK)
        return bool(is_tools_own) or path in self._generated

    def _is_for_people(self, file: Path) -> bool:
        if file.suffix == ".py":
            return file.is_relative_to(self._suite) and self._suite not in self._trees
        is_report = file.suffix in _REPORT_SUFFIXES and file.parent in self._trees
        return is_report or file.suffix in DOCUMENT_SUFFIXES or file.name in self._appended

    def _is_in_a_tree(self, path: Path) -> bool:
        return any(path.is_relative_to(tree) for tree in self._trees)

    def _without_logs(self, text: str) -> str:
        """Removes the files to which the text appends, since each build would otherwise outdate itself."""
        self._appended |= {Path(path.strip("\"'")).name for path in _APPENDED_TO.findall(text)}
        return _APPENDED_TO.sub("", text)


def _is_script(path: Path) -> bool:
    return path.suffix in SCRIPT_SUFFIXES or BUILD_SYSTEM_FILE.fullmatch(path.name) is not None


def _matching(folder: Path, pattern: str) -> Iterator[Path]:
    # Unlike Path.glob, this takes any text, and never raises.
    names = glob.glob(f"./{pattern}", root_dir=folder)  # noqa: PTH207
    return (Path(os.path.normpath(folder / name)) for name in sorted(names))
