"""The project file, asv.conf.json."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import json5
from pydantic import AfterValidator, BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, model_validator

from warpwatch.errors import UsageError
from warpwatch.project.cell import HOST, Cell
from warpwatch.project.commands import PREBUILT_PLACEHOLDERS, PROGRAM_PLACEHOLDERS, check_command, check_text
from warpwatch.project.directions import Direction
from warpwatch.project.environments import in_environments
from warpwatch.project.git import git, repository_at
from warpwatch.project.matrix import read_matrix
from warpwatch.project.tests import Tests, find_tests
from warpwatch.project.thresholds import Threshold
from warpwatch.project.validation import Regex, Strict, key_path, read_settings_text, validated
from warpwatch.text import some_of

_FILE_NAMES = ("asv.conf.json", "asv.conf.jsonc")
CONFIG_VARIABLE = "WARPWATCH_CONFIG"
_FILES_LISTED = 8


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Commands = Annotated[list[str] | None, BeforeValidator(_as_list)]


def _as_program(value: Any) -> Any:
    return {"command": value} if isinstance(value, str) else value


def _has_a_value(pattern: str) -> str:
    compiled = re.compile(pattern)
    if pattern and "value" not in compiled.groupindex and (compiled.groups != 1 or compiled.groupindex):
        raise ValueError(r"the pattern must mark the number, as in `took (?P<value>\S+) (?P<unit>\w+)`.")
    return pattern


class Program(Strict):
    """A script, or a benchmark program that the build makes."""

    command: str
    timeout: float = Field(default=600, gt=0)
    pattern: Annotated[Regex, AfterValidator(_has_a_value)] = ""
    unit: str = ""

    @model_validator(mode="after")
    def _unit_has_a_pattern(self) -> Self:
        if self.unit and not self.pattern:
            raise ValueError('"unit" is for the values that a "pattern" finds. Add one, or remove the unit.')
        return self


class Settings(Strict):
    """What sits under the key "warpwatch"."""

    matrix: str = ""
    store: str = "results"
    sources: list[str] = []
    thresholds: list[Threshold] = []
    directions: list[Direction] = []
    site_url: str = ""
    build_timeout: float = Field(default=7200, gt=0)
    cache_size: ByteSize = ByteSize(20 << 30)
    worker_memory: ByteSize | None = None
    incremental: bool = False
    ccache: bool = False
    prebuilt: str = ""
    ignored_inputs: list[str] = []
    needs_git: bool | None = None  # by default, judged from the build's files
    predict: bool = True
    prediction_threshold: float | None = Field(default=None, ge=5, allow_inf_nan=False, strict=True)  # in percent
    programs: dict[str, Annotated[Program, BeforeValidator(_as_program)]] = {}
    tests: Annotated[list[str], BeforeValidator(_as_list)] = []


class ProjectFile(BaseModel):
    """The keys of asv's that we read; the others are kept as extras."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    version: Literal[1] = 1
    project: str = "project"
    repo: str = "."
    repo_subdir: str = ""
    branches: list[str | None] = []
    benchmark_dir: str = "benchmarks"
    build_command: _Commands = None
    install_command: _Commands = None
    uninstall_command: _Commands = None
    pythons: list[str] = []
    matrix: dict[str, Any] = {}
    include: list[dict[str, Any]] = []
    exclude: list[dict[str, Any]] = []
    environment_type: str = ""
    conda_channels: Annotated[list[str], BeforeValidator(_as_list)] = []
    conda_environment_file: str = ""
    install_timeout: float | None = Field(default=None, ge=0)
    regressions_thresholds: dict[str, Any] = {}
    regressions_first_commits: dict[str, Any] = {}
    plugins: list[str] = []
    launch_method: str = "auto"
    dvcs: str = "git"
    default_benchmark_timeout: float = Field(default=60, gt=0)
    env_dir: str = "env"
    results_dir: str = "results"
    html_dir: str = "html"
    show_commit_url: str = ""
    warpwatch: Settings = Field(default_factory=Settings)

    @property
    def commands(self) -> list[str]:
        """All that a build runs."""
        return [*(self.build_command or ()), *(self.install_command or ())]


@dataclass(frozen=True)
class Project:
    path: Path
    file: ProjectFile
    cells: tuple[Cell, ...]
    tests: Tests = field(default_factory=Tests)

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def settings(self) -> Settings:
        return self.file.warpwatch

    @property
    def suite(self) -> Path:
        return (self.root / self.file.benchmark_dir).resolve()

    @property
    def modules(self) -> list[Path]:
        """The working tree's Python files that measure every commit: the suite's and the tests'."""
        return [*sorted(path for path in self.suite.rglob("*.py") if path.is_file()), *self.tests.modules()]

    @property
    def store(self) -> Path:
        return self.root / self.settings.store

    @property
    def generated(self) -> list[Path]:
        """Folders that we or asv write, which are no part of the working tree's source."""
        asvs = (self.file.results_dir, self.file.html_dir, self.file.env_dir)
        return [self.store, *(self.root / name for name in asvs)]


def find_project_file(start: Path | None = None) -> Path | None:
    """The file that the user has named, or the nearest above that folder, or else the one in its repository."""
    if named := os.environ.get(CONFIG_VARIABLE):
        return _named_file(Path(named))
    start = (start or Path.cwd()).resolve()
    return _file_above(start) or _only_file(_files_in_repository(start), start)


def _named_file(path: Path) -> Path:
    candidates = [path / name for name in _FILE_NAMES] if path.is_dir() else [path]
    if found := next(filter(Path.is_file, candidates), None):
        return found.parent.resolve() / found.name
    raise UsageError(f"--config: there is no project file {str(path)!r}. Give the path of an asv.conf.json.")


def _file_above(start: Path) -> Path | None:
    paths = (folder / name for folder in (start, *start.parents) for name in _FILE_NAMES)
    return next((path for path in paths if path.is_file()), None)


def _files_in_repository(start: Path) -> list[Path]:
    """Those beneath the folder, if there are any. git lists them, so ignored copies of the project do not count."""
    if not (repository := repository_at(start)) or repository.is_bare:
        return []
    globs = (f":(glob)**/{name}" for name in _FILE_NAMES)
    listed = git(repository.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *globs)
    paths = sorted({path for name in listed.split(b"\0") if (path := repository.root / os.fsdecode(name)).is_file()})
    return [path for path in paths if path.is_relative_to(start)] or paths


def _only_file(paths: list[Path], start: Path) -> Path | None:
    if len({path.parent for path in paths}) > 1:
        names = some_of([os.path.relpath(path, start) for path in paths], _FILES_LISTED)
        raise UsageError(f"This repository has several project files: {names}. Choose one with --config.")
    return next(iter(paths), None)


def load_project(start: Path | None = None, *, matrix: Path | None = None) -> Project:
    """Reads the project file and its cells. `matrix` takes the place of the project's own matrix file."""
    path = find_project_file(start)
    if path is None:
        raise UsageError(
            f"There is no asv.conf.json in {start or Path.cwd()} or above it, nor in its repository. "
            "Run this in a project, or start one with `warpwatch init .`"
        )
    file = read_project_file(path)
    suite = (path.parent / file.benchmark_dir).resolve()
    if not suite.is_dir() and not file.warpwatch.programs and not file.warpwatch.tests:
        raise UsageError(
            f"{path}: benchmark_dir: there is no folder {file.benchmark_dir!r}. Name the suite's folder. "
            "An empty one will do, if only the binaries are to be read."
        )
    if matrix is None and file.warpwatch.matrix:
        matrix = path.parent / file.warpwatch.matrix
        if not matrix.is_file():
            raise UsageError(
                f"{path}: warpwatch.matrix: there is no file {file.warpwatch.matrix!r}. "
                "Give its path from this file's folder, or remove the key to use the host cell alone."
            )
    cells = in_environments(read_matrix(matrix) if matrix else (HOST,), dict(file), path)
    return Project(path, file, cells, find_tests(file.warpwatch.tests, path, suite))


def read_project_file(path: Path) -> ProjectFile:
    return parse_project_file(read_settings_text(path), path)


def parse_project_file(text: str, path: Path) -> ProjectFile:
    document = _parse(text, path)
    if isinstance(document, dict):
        # asv takes null as "use the default".
        document = {key: value for key, value in document.items() if value is not None}
        if isinstance(document.get("matrix"), str):
            raise UsageError(f'{path}: matrix: the matrix file is named under "warpwatch". Move it there.')
    file = validated(ProjectFile, document, path)
    for key in ("build_command", "install_command", "uninstall_command"):
        for index, command in enumerate(getattr(file, key) or ()):
            check_command(command, f"{path}: {key_path(key, index)}")
    for name, program in file.warpwatch.programs.items():
        check_command(program.command, f"{path}: {key_path('warpwatch', 'programs', name)}", PROGRAM_PLACEHOLDERS)
    check_text(file.warpwatch.prebuilt, f"{path}: warpwatch.prebuilt", PREBUILT_PLACEHOLDERS)
    return file


def nearby_project_file(start: Path | None = None) -> Path | None:
    """For commands that can do without a project. A store in the folder itself goes before a project elsewhere."""
    start = (start or Path.cwd()).resolve()
    if os.environ.get(CONFIG_VARIABLE):
        return find_project_file(start)
    if (above := _file_above(start)) or any((start / Settings().store).glob("**/*.parquet")):
        return above
    paths = _files_in_repository(start)
    return paths[0] if len({path.parent for path in paths}) == 1 else None


def nearby_project() -> Project:
    """The project at hand, without its cells, for commands that need only a store. Outside one it has no name."""
    path = nearby_project_file()
    return Project(path or Path(_FILE_NAMES[0]), read_project_file(path) if path else ProjectFile(project=""), ())


def cache_folder() -> Path:
    """The cache lies outside every checkout, so that a build leaves no trace in one."""
    if chosen := os.environ.get("WARPWATCH_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "warpwatch"


def _parse(text: str, path: Path) -> Any:
    """Parse the file with asv's own parser, which allows comments and trailing commas."""
    try:
        # json5 leaves an escaped emoji as two halves, which json joins.
        return json.loads(json.dumps(json5.loads(text)))
    except (ValueError, RecursionError) as error:
        problem = str(error).replace("<string>:", "line ")
        raise UsageError(f"{path}: this is not valid JSON: {problem}. Correct it there.") from None
