"""Tells a new runner, driver or image apart from a new commit."""

from statistics import median

from warpwatch.analysis.night.baselines import head_values
from warpwatch.analysis.night.state import Draft, has_built
from warpwatch.metrics import is_launch_cost
from warpwatch.records import case_of
from warpwatch.text import percent_change

# Hosted runners have new ones every night, which is no news.
_NAMES = ("runner", "GPU")
_LONGEST = 60


def notice_changes(draft: Draft) -> None:
    """Notes what is new about the machine. It needs the verdicts, and the baselines from before they advance."""
    if not has_built(draft.results):
        return
    row = next((row for row in draft.results if row.is_case), draft.results[0])
    parts = {"image": row.image, "compiler": row.compiler}
    if row.mode in ("device", "host"):
        parts |= {"device": row.device, "driver": row.driver, "runner": row.host, "GPU": row.gpu_serial}
    before = _parsed(draft.machine)
    earlier = _parsed(draft.nights[-2].machine) if len(draft.nights) > 1 else before
    if row.mode == "compiled" and before.get("device"):
        draft.say(f"It was only compiled tonight, though it has run on {before['device']} before.")
    draft.machine = tuple(f"{name}: {value}" for name, value in (before | parts).items())
    changes = [
        f"{name} {before[name][:_LONGEST] or 'none'} → {value[:_LONGEST] or 'none'}"
        for name, value in parts.items()
        if before.get(name, value) != value and (name not in _NAMES or earlier.get(name) == before[name])
    ]
    if changes:
        blame = "No commit is blamed for that, since both sides of each pair ran on tonight's."
        draft.say(f"The machine changed: {'; '.join(changes)}. {_shift(draft)}{blame}", news=True)


def _parsed(machine: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, _, value in (part.partition(": ") for part in machine)}


def _shift(draft: Draft) -> str:
    """A sentence on how far the new machine has moved the values of the baselines themselves."""
    paired = (row for row in draft.verdicts.values() if row.pairs and not is_launch_cost(row))
    tonight = {case_of(row): row.base_value for row in paired}
    for case, value in head_values(draft).items():
        if case in draft.baselines and draft.baselines[case].commit == draft.head:
            tonight[case] = value
    ratios = sorted(value / then for case, value in tonight.items() if value and (then := draft.baselines[case].value))
    if not ratios:
        return ""
    low, high = percent_change(ratios[0]), percent_change(ratios[-1])
    spread = f" in the median case ({low} to {high})" if low != high else ""
    return f"The same baseline now measures {percent_change(median(ratios))}{spread}. "
