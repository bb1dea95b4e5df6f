"""Makes an explanation of the predictions for a case's two sides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from warpwatch.analysis.explaining import CountedLaunch, Evidence, diagnose
from warpwatch.analysis.explanation_parts import (
    Gathered,
    counter_columns,
    evidence_columns,
    machine_code_columns,
    source_names,
)
from warpwatch.analysis.explanations import CaseVerdicts, explain_case, with_its_cause
from warpwatch.analysis.kernel_changes import launched_lines
from warpwatch.analysis.predicting import Prediction
from warpwatch.metrics import PREDICTED_TIME, shown_unit
from warpwatch.project.edits import Edit, diff_for
from warpwatch.records import Explanation
from warpwatch.text import percent_change

_LEAST_WITH_A_CAUSE = 0.05


@dataclass(frozen=True, kw_only=True)
class PredictedSide(Gathered):
    prediction: Prediction | None = None
    why_not: str = ""
    is_checked: bool = False


def ratio_of(base: PredictedSide, head: PredictedSide) -> float | None:
    if base.prediction is None or head.prediction is None or not base.prediction.seconds:
        return None
    return head.prediction.seconds / base.prediction.seconds


def has_a_cause(ratio: float | None) -> bool:
    return ratio is not None and abs(ratio - 1) >= _LEAST_WITH_A_CAUSE


def explain_prediction(
    base: PredictedSide,
    head: PredictedSide,
    checks: CaseVerdicts | None,
    edits: Sequence[Edit],
    about: Mapping[str, Any],
) -> Explanation:
    """`checks` are the verdicts on the launch's other costs, if those are to be explained too."""
    ratio, old, new = ratio_of(base, head), base.prediction, head.prediction
    why_not = f"No prediction: {head.why_not}" if head.why_not else f"No prediction for the base: {base.why_not}"
    doubt = (new and new.doubt) or (old and old.doubt) or ""
    if checks and (ratio is None or (checks.changed_costs and not has_a_cause(ratio))):
        found = explain_case(checks, base, head, edits, is_identical=False)
        note = f"{why_not}." if ratio is None else f"Its kernels are predicted at {percent_change(ratio)}."
        return replace(found, ratio=ratio, doubt=doubt, notes=(note, *found.notes))
    explanation = Explanation(
        **about,
        basis="predicted",
        cause="unknown",
        changed=False,
        sentence=why_not,
        kernels=launched_lines(base.kernels, head.kernels),
        unchecked=not head.is_checked,
    )
    if ratio is None or old is None or new is None:
        return explanation
    costs = [
        Evidence(r.metric, r.base_value, r.head_value, shown_unit(r)) for r in (checks.changed_costs if checks else ())
    ]
    times = Evidence(PREDICTED_TIME.name, old.seconds, new.seconds, PREDICTED_TIME.unit)
    diagnosis = diagnose(old.side, new.side, ratio if has_a_cause(ratio) else None)
    change = with_its_cause(ratio, diagnosis) if has_a_cause(ratio) else f"as fast: {percent_change(ratio)}"
    kernel = diagnosis.kernel
    return replace(
        explanation,
        ratio=ratio,
        cause=diagnosis.cause or ("unknown" if has_a_cause(ratio) else ""),
        changed=has_a_cause(ratio),
        kernel=kernel,
        sentence=f"Predicted{', though in doubt,' if doubt else ''} {change}",
        doubt=doubt,
        notes=tuple(dict.fromkeys(filter(None, (*head.notes, *base.notes, new.caveat)))),
        **evidence_columns([*diagnosis.evidence, *costs, times]),
        **counter_columns(kernel, _counted(old), _counted(new)),
        **machine_code_columns(kernel, base, head),
        source_diff=diff_for(edits, source_names(run.kernel for run in (*head.kernels, *base.kernels)))
        * has_a_cause(ratio),
    )


def _counted(prediction: Prediction) -> Gathered:
    """The launches with what was counted, and without what the model made of that."""
    launches = (
        CountedLaunch(
            kernel=one.kernel, counts={name: round(n) for name, n in one.counts.items() if name in prediction.counts}
        )
        for one in prediction.side.counted
    )
    return Gathered(counted=list(launches))
