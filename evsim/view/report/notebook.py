"""A model and a result as HTML, for notebooks."""

from functools import cache
from importlib.resources import files
from statistics import fmean
from typing import Any

from jinja2 import Environment, StrictUndefined

from evsim.engine.kernel.totals import DONE, OUTCOMES
from evsim.engine.output.result import Result
from evsim.model.model import Model
from evsim.study.statistics import numbers
from evsim.view.matrix import matrix_of
from evsim.view.terminal.tables import as_figure


def model_html(model: Model) -> str:
    return str(_macros().model(matrix_of(model), model.space, list(model.measures)))


def result_html(result: Result) -> str:
    measures = {}
    for name, values in result.series.items():
        if name != "time" and values:
            kept = numbers(values)
            spread = [summary(kept) if kept else None for summary in (fmean, min, max)]
            measures[name] = [*map(as_figure, (values[-1], *spread))]
    seen = [o for o in OUTCOMES if o == DONE or any(c[o] for c in result.outcomes.values())]
    outcomes = {name: [f"{c[o]:,}" for o in seen] for name, c in result.outcomes.items()}
    return str(_macros().result(result, measures, seen, outcomes))


@cache
def _macros() -> Any:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    text = files(__package__).joinpath("notebook.html").read_text(encoding="utf-8")
    return environment.from_string(text).module
