"""compare.json: a conclusion as other programs read it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from evsim.loading.description import for_others
from evsim.study.compare.comparison import Comparison
from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.contrast import Contrast
from evsim.study.compare.convergence import Convergence
from evsim.version import __version__

COMPARISON_FORMAT = 3


def summarise(source: str, parameters: Mapping[str, Any], result: Conclusion) -> dict[str, Any]:
    experiment = result.experiment
    design = experiment.design
    summary = {
        "format": COMPARISON_FORMAT,
        "version": __version__,
        "kind": experiment.ladder.kind,
        "scenario": source,
        "parameters": parameters,
        "seeds": result.seeds,
        "step": design.step,
        "every": design.every,
        "until": design.until,
        "warmup": design.warmup,
        "warmup_choice": experiment.chosen_warmup and asdict(experiment.chosen_warmup),
        "statistics": design.statistics,
        "partial": experiment.stopped is not None,
        "stopped": experiment.stopped,
        "comparisons": experiment.comparisons,
        "margins": {name: str(margin) for name, margin in experiment.margins.items()},
        "precision": {name: str(asked) for name, asked in experiment.precisions.items()},
        "headline": result.headline,
        "findings": result.findings,
        "estimates": [asdict(row) for row in result.rows],
        "spans": [_change(span) for span in result.spans],
        "not_tested": [asdict(each) for each in result.not_tested],
        "notes": result.notes,
        "warnings": result.warnings,
    }
    if isinstance(result, Comparison):
        summary["rankings"] = [asdict(each) for each in result.rankings]
    if isinstance(result, Convergence):
        summary["convergence"] = {
            "verdict": result.verdict,
            "largest_step": result.largest_step,
            "steps": [asdict(step) for step in result.steps],
        }
    return for_others(summary)


def _change(span: Contrast) -> dict[str, Any]:
    """Without the rung's own figures, which its row has."""
    fields = [*asdict(span).items()]
    start = [name for name, _ in fields].index("baseline")
    return {"measure": span.measure, "rung": span.rung, **dict(fields[start:])}
