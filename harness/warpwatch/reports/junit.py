"""A summary as JUnit XML: a suite for each cell, and a test for its build and for each case."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from warpwatch.metrics import shown_unit
from warpwatch.records import Alarm, Result
from warpwatch.reports import words
from warpwatch.reports.explanations import as_lines
from warpwatch.reports.grid import BUILD
from warpwatch.reports.sections import sections_of
from warpwatch.reports.summary import Summary
from warpwatch.text import printable, quantity

_LOG_CHARACTERS = 20_000
_DIFF_LINES = 40
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(summary: Summary) -> str:
    results: defaultdict[str, defaultdict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    alarms: defaultdict[str, defaultdict[str, list[Alarm]]] = defaultdict(lambda: defaultdict(list))
    for row in (row for row in summary.results if row.is_case):
        results[row.cell][words.subject(row)].append(row)
    for alarm in summary.open_alarms:
        alarms[alarm.cell][BUILD if alarm.kind in ("binary", "build") else words.subject(alarm)].append(alarm)
    unchecked: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for lost in summary.unchecked:
        unchecked[lost.cell][words.subject(lost) if lost.kind == "case" else BUILD] = lost.reason
    root = Element("testsuites", name=printable(summary.project or "warpwatch"))
    sections = sections_of(summary, "everywhere", "files")
    for cell, claim in summary.claims.items():
        suite = _child(root, "testsuite", name=f"{cell} ({claim})")
        properties = _child(suite, "properties")
        for name, value in (("commit", summary.heads[cell][0]), ("claim", claim)):
            _child(properties, "property", name=name, value=value)
        for name in dict.fromkeys([BUILD, *results[cell], *alarms[cell], *unchecked[cell]]):
            test = _child(suite, "testcase", classname=f"{cell} ({claim})", name=name or "build", time="0")
            if alarms[cell][name]:
                _failure(test, summary, alarms[cell][name])
            elif name == BUILD and cell in summary.unmeasured:
                _child(test, "error", type="unmeasured", message=summary.unmeasured[cell])
            elif name in unchecked[cell]:
                _child(test, "error", type="unchecked", message=unchecked[cell][name])
            elif name == BUILD and summary.reached[cell].stage == "nothing":
                _child(test, "skipped", message=next((r.reason for r in summary.results if r.cell == cell), claim))
            else:
                _outcome(test, results[cell][name])
        if lines := [
            f"{section.title}: {section.line(item)}"
            for section, items in sections
            for item in items
            if cell in getattr(item, "cells", [getattr(item, "cell", cell)])
        ]:
            _child(suite, "system-out").text = printable("\n".join(lines)[:_LOG_CHARACTERS])
        _count(suite)
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _failure(test: Element, summary: Summary, alarms: Sequence[Alarm]) -> None:
    first = alarms[0]
    lines = [" ".join((words.subject(a), words.what_happened(a), words.interval(a), a.reason, a.note)) for a in alarms]
    if culprit := summary.commit(first.culprit):
        lines.append(f"Commit {culprit.commit[:10]} {culprit.subject} ({culprit.author})")
    lines += [f"{words.kernels_heading(first)}:", *first.binary_changes] if first.binary_changes else []
    explanation = summary.explanation(first)
    lines = list(map(str.strip, lines))
    lines += [explanation.sentence, *as_lines(explanation, _DIFF_LINES)] if explanation else []
    lines += [summary.detail(first)[-_LOG_CHARACTERS:], f"Reproduce: {summary.command(first)}"]
    kind = "regression" if first.status == "ok" else first.status
    message = ": ".join(filter(None, (words.what_happened(first), first.reason)))
    _child(test, "failure", type=kind, message=message).text = printable("\n".join(filter(None, lines)))


def _outcome(test: Element, rows: Sequence[Result]) -> None:
    if expected := next((row for row in rows if row.status == "expected-failure"), None):
        _child(test, "skipped", message=f"expected failure: {expected.waiver or expected.reason}")
    elif rows and all(row.status == "skipped" for row in rows):
        _child(test, "skipped", message=rows[0].reason)
    elif figures := [f"{r.metric}: {quantity(r.value, shown_unit(r))}" for r in rows if r.value is not None]:
        _child(test, "system-out").text = printable("\n".join(figures))


def _child(parent: Element, tag: str, **attributes: str) -> Element:
    """XML cannot hold most control characters, not even escaped."""
    return SubElement(parent, tag, {name: printable(value) for name, value in attributes.items()})


def _count(element: Element) -> None:
    for attribute, tag in _COUNTS.items():
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))
