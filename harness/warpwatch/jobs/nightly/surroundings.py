"""Tells a new runner, driver or image apart from a new commit."""

from statistics import median

from warpwatch.jobs.nightly.baselines import head_values
from warpwatch.jobs.nightly.watch import Watch, case_name
from warpwatch.reports.grid import is_case
from warpwatch.text import percent_change

# Hosted runners have new ones every night, which is no news.
_NAMES = ("runner", "GPU")
_LONGEST = 60


def notice_machine(watch: Watch) -> None:
    """Call it after the pairing and before the baselines advance."""
    if not watch.has_built:
        return
    row = next(filter(is_case, watch.results), watch.results[0])
    parts = {"image": row.image, "compiler": row.compiler}
    if row.mode in ("device", "host"):
        parts |= {"device": row.device, "driver": row.driver, "runner": row.host, "GPU": row.gpu_serial}
    before = _parsed(watch.machine)
    earlier = _parsed(watch.nights[-2].machine) if len(watch.nights) > 1 else before
    if row.mode == "compiled" and before.get("device"):
        watch.say(f"It was only compiled tonight, though it has run on {before['device']} before.")
    watch.machine = tuple(f"{name}: {value}" for name, value in (before | parts).items())
    changes = [
        f"{name} {before[name][:_LONGEST] or 'none'} → {value[:_LONGEST] or 'none'}"
        for name, value in parts.items()
        if before.get(name, value) != value and (name not in _NAMES or earlier.get(name) == before[name])
    ]
    if changes:
        blame = "No commit is blamed for that, since both sides of each pair ran on tonight's."
        watch.say(
            " ".join(filter(None, (f"The machine changed: {'; '.join(changes)}.", _shift(watch), blame))), news=True
        )


def _parsed(machine: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, _, value in (part.partition(": ") for part in machine)}


def _shift(watch: Watch) -> str:
    """What the change did to commits that are the same as ever."""
    tonight = {case_name(row): row.base_value for row in watch.verdicts.values() if row.pairs}
    for case, value in head_values(watch).items():
        if case in watch.baselines and watch.baselines[case].commit == watch.head:
            tonight[case] = value
    ratios = sorted(value / then for case, value in tonight.items() if value and (then := watch.baselines[case].value))
    if not ratios:
        return ""
    low, high = percent_change(ratios[0]), percent_change(ratios[-1])
    spread = f" in the median case ({low} to {high})" if low != high else ""
    return f"The same baseline now measures {percent_change(median(ratios))}{spread}."
