"""A model and a result as HTML, for notebooks."""

from typing import Any

from evsim.engine.output.result import Result
from evsim.engine.output.statistics import Statistics
from evsim.model.model import Model
from evsim.view.matrix import matrix_of
from evsim.view.report.templates import template
from evsim.view.terminal.service import service_cells, window_of
from evsim.view.terminal.tables import measure_cells, outcome_cells, warmup_of

_MACROS: Any = template("notebook.html").module


def model_html(model: Model) -> str:
    return str(_MACROS.model(matrix_of(model), model.space, list(model.measures)))


def result_html(result: Result) -> str:
    cells = measure_cells(result), *outcome_cells(result)
    return str(_MACROS.result(result, warmup_of(result), *cells))


def statistics_html(statistics: Statistics) -> str:
    tables = service_cells(statistics)
    return str(_MACROS.statistics(window_of(statistics), tables, statistics.notes))
