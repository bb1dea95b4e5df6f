"""The stock asv site, made by asv's own publisher from the store alone."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from asv.commands.publish import Publish
from asv.config import Config
from asv.graph import Graph
from asv.repo import Repo

from warpwatch.errors import UsageError
from warpwatch.formats.asv_benchmarks import asv_benchmarks, benchmark_key
from warpwatch.formats.destination import replacing_folder
from warpwatch.formats.writers.asv import write_asv
from warpwatch.metrics import default_threshold, is_emulated_time, metric_named
from warpwatch.project.config import ProjectFile
from warpwatch.project.thresholds import Threshold, threshold_for
from warpwatch.records import Commit, Result, series_of

# asv puts names into its pages as HTML, where a kernel's template arguments would vanish, or worse.
_LOOKALIKES = str.maketrans({"<": "\u2039", ">": "\u203a", "&": "\uff06", '"': "\u201d"})
_NEVER = 1e9  # the threshold for what is no regression of ours: a rival that gained, or emulated time
NOTHING_DRAWN = "The site would draw nothing, so none was written."
NO_VALUE = "No result has a value. `warpwatch report --latest` tells why: mend that, then run `warpwatch run HEAD`."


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
    rows: Sequence[Result], commits: Iterable[Commit], line: Sequence[str], project: ProjectFile, folder: Path
) -> int:
    """Write the site of these rows of the main line, both oldest first, and return how many points it draws."""
    shown = list(map(_as_text, rows))
    with replacing_folder(folder) as draft, TemporaryDirectory() as scratch:
        config = Config()
        config.results_dir, config.html_dir = str(Path(scratch) / "results"), str(draft)
        write_asv(shown, commits, Path(config.results_dir))
        config.dvcs, config.repo = _StoredLine.dvcs, line
        config.project = project.project.translate(_LOOKALIKES)
        config.project_url = _web(str((project.model_extra or {}).get("project_url", "")))
        config.show_commit_url = _web(project.show_commit_url)
        config.branches = [next(filter(None, project.branches), "main").translate(_LOOKALIKES)]
        config.regressions_thresholds = _thresholds(rows, shown, project.warpwatch.thresholds)
        with redirect_stdout(io.StringIO()):
            Publish.run(config, pull=False)
        if not (points := sum(map(_points, _graphs(draft)))):
            raise UsageError(f"{NOTHING_DRAWN} {NO_VALUE}")
        # asv.js is the first of the site's own scripts, and loads after the libraries that ours adjusts.
        with (draft / "asv.js").open("a", encoding="utf-8") as script:
            script.write(";\n" + files(__package__).joinpath("site.js").read_text(encoding="utf-8"))
    return points


def _thresholds(rows: Sequence[Result], shown: Sequence[Result], rules: Sequence[Threshold]) -> dict[str, float]:
    """Gives asv each case's threshold, in patterns that never overlap, since it takes the largest that matches.

    asv's patterns cannot name a cell, so a case has the smallest of its cells' thresholds, which hides nothing.
    """
    names = {key: benchmark.case_names for key, benchmark in asv_benchmarks(shown).items()}
    steps = defaultdict(list)
    for series, row in dict(zip(map(series_of, rows), shown, strict=True)).items():
        metric = metric_named(row.metric)
        own = threshold_for(rules, series) if metric.noise == "noisy" else None
        step = own or max(default_threshold(row, by_host_clock=False), metric.least_step)
        steps[names[benchmark_key(row)][row.case]].append(_NEVER if row.rival or is_emulated_time(row) else step)
    patterns = defaultdict(list)
    for name, sizes in steps.items():
        patterns[min(sizes)].append(re.escape(name))
    return {f"(?:{'|'.join(cases)})@[^@]*$": step for step, cases in patterns.items()}


def _graphs(site: Path) -> list[Path]:
    """The files that the site asks for: every benchmark's in every cell, though an emulated cell has no times."""
    index = json.loads((site / "index.json").read_text(encoding="utf-8"))
    paths = (Graph.get_file_path(axes, name) for axes in index["graph_param_list"] for name in index["benchmarks"])
    return [site / f"{path}.json" for path in paths]


def _points(graph: Path) -> int:
    # The site passes over an empty file in silence, where a missing one is an error and an empty list gets a legend.
    graph.touch()
    commits = (values if isinstance(values, list) else [values] for _, values in json.loads(graph.read_text() or "[]"))
    return sum(value is not None for values in commits for value in values)


def _as_text(row: Result) -> Result:
    names = ("cell", "device", "timer", "case", "unit")
    return replace(row, **{name: getattr(row, name).translate(_LOOKALIKES) for name in names})


def _web(url: str) -> str:
    return url.translate(_LOOKALIKES) if url.startswith(("https://", "http://")) else "#"
