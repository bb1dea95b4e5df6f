"""The stock asv site, made by asv's own publisher from the store alone."""

import io
import json
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from asv.commands.publish import Publish
from asv.config import Config
from asv.graph import Graph
from asv.repo import Repo

from warpwatch.formats.destination import replacing_folder
from warpwatch.formats.writers.asv import write_asv
from warpwatch.records import Commit, Result

# asv puts names into its pages as HTML, where a kernel's template arguments would vanish, or worse.
_LOOKALIKES = str.maketrans({"<": "\u2039", ">": "\u203a", "&": "\uff06", '"': "\u201d"})
# Each run draws new inputs, so the error moves by more than asv's 5% without being news.
_THRESHOLDS = {r".*\.error\b": 0.5}


@dataclass(frozen=True, kw_only=True)
class SiteSettings:
    project: str
    project_url: str = ""
    commit_url: str = ""
    branch: str = "main"


class _StoredLine(Repo):  # type: ignore[misc]
    """Stands in for git, so that a shallow clone, or none, loses nothing. asv hands it `Config.repo`."""

    dvcs = "warpwatch-store"

    def __init__(self, line: Sequence[str], _project: str) -> None:
        self._line = list(line)
        self._places = {commit: place for place, commit in enumerate(line)}

    @classmethod
    def url_match(cls, _url: object) -> bool:
        return False

    def get_tags(self) -> dict[str, str]:
        return {}

    def get_revisions(self, commits: Iterable[str]) -> dict[str, int]:
        return {commit: self._places[commit] for commit in commits}

    def get_branch_commits(self, _branch: str) -> list[str]:
        return self._line[::-1]

    def get_range_spec(self, older: str, newer: str) -> slice:
        return slice(self._places[older] + 1, self._places[newer] + 1)

    def get_hashes_from_range(self, span: slice) -> list[str]:
        return self._line[span][::-1]


def write_site(
    results: Iterable[Result], commits: Iterable[Commit], line: Sequence[str], settings: SiteSettings, folder: Path
) -> int:
    """`line` is the main line, oldest first. Returns how many results the site shows."""
    on_line = set(line)
    shown = (_as_text(row) for row in results if row.commit in on_line and row.kind in ("case", "suite", "binary"))
    with replacing_folder(folder) as draft, TemporaryDirectory() as scratch:
        config = Config()
        config.results_dir, config.html_dir = str(Path(scratch) / "results"), str(draft)
        count = write_asv(shown, commits, Path(config.results_dir))
        config.dvcs, config.repo = _StoredLine.dvcs, line
        config.project = settings.project.translate(_LOOKALIKES)
        config.project_url, config.show_commit_url = _web(settings.project_url), _web(settings.commit_url)
        config.branches, config.regressions_thresholds = [settings.branch.translate(_LOOKALIKES)], _THRESHOLDS
        with redirect_stdout(io.StringIO()):
            Publish.run(config, pull=False)
        _fill_holes(draft)
    return count


def _fill_holes(site: Path) -> None:
    """The site asks for every benchmark's graph in every cell, though an emulated cell has no times.

    It passes over an empty file in silence, where a missing one is an error and an empty list gets a legend.
    """
    index = json.loads((site / "index.json").read_text(encoding="utf-8"))
    for axes in index["graph_param_list"]:
        for name in index["benchmarks"]:
            if not (graph := site / f"{Graph.get_file_path(axes, name)}.json").exists():
                graph.touch()


def _as_text(row: Result) -> Result:
    names = ("cell", "device", "timer", "case", "unit")
    return replace(row, **{name: getattr(row, name).translate(_LOOKALIKES) for name in names})


def _web(url: str) -> str:
    return url.translate(_LOOKALIKES) if url.startswith(("https://", "http://")) else "#"
