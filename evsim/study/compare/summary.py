"""compare.json: a conclusion as other programs read it."""

from dataclasses import asdict
from typing import Any

from evsim.loading.description import for_others
from evsim.loading.scenario import BuiltScenario
from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.convergence import Convergence
from evsim.version import __version__

COMPARISON_FORMAT = 2


def summarise(built: BuiltScenario, result: Conclusion) -> dict[str, Any]:
    experiment = result.experiment
    design = experiment.design
    summary = {
        "format": COMPARISON_FORMAT,
        "version": __version__,
        "scenario": built.scenario.source,
        "parameters": built.values,
        "seeds": result.seeds,
        "step": design.step,
        "every": design.every,
        "until": design.until,
        "warmup": design.warmup,
        "partial": experiment.share_done() < 1,
        "comparisons": experiment.comparisons,
        "margins": {name: str(margin) for name, margin in experiment.margins.items()},
        "precision": {name: str(asked) for name, asked in experiment.precisions.items()},
        "headline": result.headline,
        "findings": result.findings,
        "estimates": [asdict(row) for row in result.rows],
        "not_tested": [asdict(each) for each in result.not_tested],
        "notes": result.notes,
        "warnings": result.warnings,
    }
    if isinstance(result, Convergence):
        summary["convergence"] = {
            "verdict": result.verdict,
            "largest_step": result.largest_step,
            "steps": [asdict(step) for step in result.steps],
        }
    return for_others(summary)
