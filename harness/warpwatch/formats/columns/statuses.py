"""Recognises a column that says whether a case passed, and reads its cells."""

import re
from collections.abc import Collection
from typing import get_args

from warpwatch.formats.columns.headings import words_of
from warpwatch.formats.parsing.delimited import key_of
from warpwatch.formats.parsing.numbers import is_blank, is_number
from warpwatch.records import Status

_PLAIN: dict[str, Status | None] = {  # None is a failure whose kind the heading gives
    **dict.fromkeys(("ok", "pass", "passed", "success", "correct", "✓", "✔", "✅"), "ok"),
    **dict.fromkeys(("fail", "failed", "failure", "not_ok", "✗", "✘", "❌"), None),
    **dict.fromkeys(("incorrect", "mismatch", "wrong"), "wrong"),
}
_WORDS: dict[str, Status | None] = {
    **{key_of(status): status for status in get_args(Status)},
    **dict.fromkeys(("valid", "verified", "match", "exact", "good", "succeeded", "successful", "no_error"), "ok"),
    **dict.fromkeys(("done", "complete", "completed", "measured", "reference", "ref", "baseline"), "ok"),
    **dict.fromkeys(("unchecked", "not_checked", "unverified", "not_verified"), "ok"),
    **dict.fromkeys(("bad", "invalid", "nok"), None),
    **dict.fromkeys(("error", "err", "crash", "oom", "out_of_memory", "segfault"), "crashed"),
    **dict.fromkeys(("skip", "unsupported", "not_supported", "not_run"), "skipped"),
    "timed_out": "timeout",
    **_PLAIN,
}
TRUTHS = {**dict.fromkeys(("true", "yes", "y", "1"), True), **dict.fromkeys(("false", "no", "n", "0"), False)}
KNOWN = "ok, pass, fail, wrong, crashed, timeout, skipped, true, false and the like"

# Headings, by what a true cell means and by whether they speak of the answer or of the run.
_RIGHT = re.compile(
    r"pass(ed|es)?|correct(ness)?|valid(ated?|ation)?|verif(y|ied|ication)|(ref)?check(ed)?|match(es|ed)?"
    r"|allclose|accura(te|cy)|verdict|test|ok"
)
_RAN = re.compile(r"status|success(ful)?|succeeded|result|outcome")
_WRONG = re.compile(r"fail(s|ed|ures?)?|mismatch(es|ed)?|incorrect|wrong|invalid|errors")
_CRASHED = re.compile(r"error|exception|crashed|oom|exitcode|returncode|exit|rc")
_OTHERS: dict[str, Status] = {"skipped": "skipped", "timeout": "timeout", "timed": "timeout"}
_SWITCH = re.compile(r"use|allow|enable|with|do|no|one|two|single|multi|first|second|max|bounds")
_MAY_BE_A_SWITCH = re.compile(r"(ref)?check|verify|validate|validation|verification|test|valid")
_COUNTS = re.compile(r"mismatches|errors|failures|fails|exitcode|returncode|exit|rc")


def is_status(heading: str, cells: Collection[str]) -> bool:
    """Tell by its heading and its distinct cells, none of them blank, whether a column holds statuses."""
    said = [word for word in map(_word, cells) if word]
    if len(said) == len(cells) and any(word in _PLAIN for word in said):
        return True
    if key_of(heading) == "status" or _is_message(heading, cells):
        return True
    word = _telling_word(heading)
    if _COUNTS.fullmatch(word):
        return all(re.fullmatch(r"-?\d+", cell) or _truth(cell) is not None for cell in cells)
    truths = bool(cells) and all(_truth(cell) is not None for cell in cells)
    # An error of 0 or 1 is a size, and a time limit of 1 a setting.
    is_size = word in ("error", "timeout", "result", "accuracy", "test") and all(map(is_number, cells))
    return bool(word) and (
        any(word in _PLAIN for word in said) or (bool(said) and word != "test") or (truths and not is_size)
    )


def may_be_a_switch(heading: str, cells: Collection[str]) -> bool:
    """Tell whether true and false might say that a check was asked for, and not how it ended."""
    is_vague = len(words_of(heading)) > 1 or _MAY_BE_A_SWITCH.fullmatch(_telling_word(heading))
    return bool(is_vague) and any(_truth(cell) is False for cell in cells) and not _is_failure(_telling_word(heading))


def is_named_as_one(heading: str) -> bool:
    """Tell whether a heading speaks of passing, for a column whose words are not known as statuses."""
    return bool(_RIGHT.fullmatch(_telling_word(heading)) or _RAN.fullmatch(_telling_word(heading)))


def status_of(heading: str, cell: str) -> Status | None:
    """Read one cell. None means that its word is not known."""
    if is_blank(cell):
        return "ok"
    word = _telling_word(heading)
    failure: Status = "crashed" if _RAN.fullmatch(word) or _CRASHED.fullmatch(word) else _OTHERS.get(word, "wrong")
    if said := _word(cell):
        return _WORDS[said] or failure
    truth = _truth(cell)
    if _is_failure(word):
        return "ok" if truth is False else failure
    # A status of 0 is success to a shell and failure to a spreadsheet.
    if truth is None or (word == "status" and is_number(cell)):
        return None
    return "ok" if truth else failure


def failure_in(cell: str) -> Status | None:
    """Read a word such as OOM or FAIL that stands in place of a number."""
    status = status_of("status", cell) if _word(cell) else None
    return None if status == "ok" else status


def _word(cell: str) -> str:
    """Find the known word that a cell is, or that it starts with, as in `FAIL (3 differ)`."""
    first = re.match(r"[^\W\d_]+(?=[\s(:,.!_]|$)|\W", cell)
    return next((word for word in (key_of(cell), first[0].casefold() if first else "") if word in _WORDS), "")


def _truth(cell: str) -> bool | None:
    return TRUTHS.get(re.sub(r"[.,]0+$", "", cell.casefold()))


def _is_failure(word: str) -> bool:
    return bool(_WRONG.fullmatch(word) or _CRASHED.fullmatch(word) or word in _OTHERS)


def _is_message(heading: str, cells: Collection[str]) -> bool:
    is_named = re.fullmatch(r"(error|exception)(_(message|msg|type))?", key_of(heading))
    return bool(is_named and cells) and not any(re.match(r"[-+±<]? ?\.?\d|nan|inf\b", cell.lower()) for cell in cells)


def _telling_word(heading: str) -> str:
    words = words_of(re.sub(r"(?i)return[ _]code", "returncode", heading))
    if not words or _SWITCH.fullmatch(words[0]):
        return ""
    # In `verification_status` and `check_failed`, the word that says more wins.
    kinds = (_is_failure, _RIGHT.fullmatch, _RAN.fullmatch)
    return next((word for is_kind in kinds for word in (words[-1], words[0]) if is_kind(word)), "")
