"""A summary as one HTML file that needs no network."""

import base64
import hashlib
import json
import math
from dataclasses import dataclass
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import warpwatch
from warpwatch.analysis.history import Change
from warpwatch.analysis.series import History
from warpwatch.records import Alarm, Comparison, conditions_of
from warpwatch.reports import words
from warpwatch.reports.explanations import parts_of
from warpwatch.reports.html.graphs import Graphs
from warpwatch.reports.sections import sections_of
from warpwatch.reports.steps import steps_by_commit
from warpwatch.reports.summary import Summary
from warpwatch.text import counted, percent, percent_change, printable, quantity, without_parameters

_LOG_CHARACTERS = 12_000
_LONGEST_TEXT = 2_000
_SCRIPTS = ("data", "filter", "plot", "history", "roofline", "sweeps", "measurements", "commits", "page")


@dataclass(frozen=True)
class Gauge:
    """An interval on a scale with no change in the middle, in percent of its width."""

    low: float
    centre: float
    high: float
    threshold: float  # to either side of the middle


def render_html(summary: Summary, history: History) -> str:
    graphs = Graphs(summary, history)
    data = json.dumps(graphs.document(), separators=(",", ":"), allow_nan=False)
    scripts = [
        _asset("plotly", "package_data/plotly.min.js"),
        *(_asset(__name__, f"scripts/{name}.js") for name in _SCRIPTS),
    ]
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    environment.filters |= {
        "quantity": quantity,
        "log": _log,
        "breakable": _breakable,
        "percent": percent,
        "percent_change": percent_change,
        "day": words.day,
        "address": _address,
        "anchor": _anchor,
        "without_parameters": without_parameters,
    }
    environment.globals |= {"words": words, "counted": counted, "gauge": _gauge, "log2": math.log2}
    environment.globals |= {"parts_of": parts_of, "steps_by_commit": steps_by_commit}
    return environment.get_template("page.html").render(
        summary=summary,
        graphs=graphs,
        sections=sections_of(summary, "everywhere", "files", "page"),
        version=warpwatch.__version__,
        style=Markup(_asset(__name__, "page.css")),
        # With no "<" in it, nothing in the data can end its element.
        data=Markup(data.replace("<", "\\u003c")),
        scripts=[Markup(script) for script in scripts],
        script_hashes=" ".join(f"'sha256-{_digest(script)}'" for script in scripts),
    )


def _asset(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def _digest(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _as_text(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value if len(value) <= _LONGEST_TEXT else value[:_LONGEST_TEXT] + "…")


def _breakable(name: str) -> Markup:
    """Lets a long name wrap at its dots."""
    return Markup(".<wbr>").join(str(_as_text(name)).split("."))


def _log(text: str) -> Markup:
    """Keeps both ends of a long log, since the first error and the last are the ones to read."""
    if len(text) > _LOG_CHARACTERS:
        half = _LOG_CHARACTERS // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters are left out; the store has them]\n{text[-half:]}"
    return Markup.escape(printable(text))


def _anchor(row: Alarm | Change) -> str:
    """An anchor is the same from night to night, so that a link outlives the page. A series may have several steps."""
    series = row.cell, row.benchmark, row.case, row.metric
    kind, names = ("alarm", series) if isinstance(row, Alarm) else ("step", (*series, row.commit, *conditions_of(row)))
    return f"{kind}-{hashlib.sha256(ascii(names).encode()).hexdigest()[:10]}"


def _address(row: Any) -> str:
    return urlencode(words.address(row), errors="replace")


def _gauge(row: Alarm | Comparison) -> Gauge | None:
    if row.ratio is None or row.low is None or row.high is None or row.threshold is None:
        return None
    reach = 1.15 * max(abs(row.low - 1), abs(row.high - 1), 2 * row.threshold, 1e-9)
    low, centre, high = (round(50 + 50 * (ratio - 1) / reach, 1) for ratio in (row.low, row.ratio, row.high))
    return Gauge(low, centre, high, round(50 * row.threshold / reach, 1))
