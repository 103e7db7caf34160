"""The model: a matrix, a setup, a space and measures."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, brief
from evsim.model.look import Looks, check_looks
from evsim.model.policy import NEAREST
from evsim.model.process import Process
from evsim.model.provided import Provided
from evsim.model.reach import is_spatial
from evsim.model.record import check_record
from evsim.model.row import Row, Update
from evsim.model.space import Space


def check_space(row: Row, space: Space | None) -> None:
    if space is None and (is_spatial(row.within) or row.choose is NEAREST):
        what = "a reach (within)" if is_spatial(row.within) else "the policy NEAREST"
        raise ModelError(
            f"The row {row} has {what}, but the model has no space. "
            "Give it space=Torus(w, h) or Box(w, h)."
        )


def no_setup(world: Any) -> None:
    """For a model whose agents all come from its processes."""


class Model:
    """A reusable description of a system. A `Simulation` runs it and never changes it.

    `setup(world)` spawns the first agents. Each measure is a function of the world. `looks`
    gives a family's `Look` on the replay page, or a function of (agent, world) that returns one.
    `updates` happen to agents whatever they are doing. `record` names, by family, the fields to
    sample from each agent, for `result.to_pandas("agents")`. `processes`, from `evsim.service`,
    start after setup.
    """

    looks: Looks = {}
    updates: tuple[Update, ...] = ()
    processes: tuple[Process, ...] = ()
    _evsim_record: Mapping[type[Agent], tuple[str, ...]] = {}

    def __init__(
        self,
        matrix: Iterable[Row],
        setup: Callable[[Any], object] | None = None,
        space: Space | None = None,
        measures: Mapping[str, Callable[[Any], object]] | None = None,
        looks: Looks | None = None,
        updates: Iterable[Update] = (),
        record: Mapping[type[Agent], Iterable[str]] | None = None,
        processes: Iterable[Process] = (),
    ) -> None:
        if not isinstance(matrix, Iterable):
            raise ModelError(
                f"The matrix must be a list of rows, not {type(matrix).__name__}.{_slip(matrix)}"
            )
        if not (space is None or isinstance(space, Space)):
            raise ModelError(f"The space must be Torus(w, h), Box(w, h) or None, not {space!r}.")
        if not (measures is None or isinstance(measures, Mapping)):
            raise ModelError(f"The measures must map names to functions, not {measures!r}.")
        if isinstance(setup, Process) or (isinstance(setup, list | tuple) and setup):
            raise ModelError(
                f"setup must be a function of (world), not {setup!r}. Arrivals, a Roster and "
                "Breakdowns go in processes=[...]."
            )
        setup = no_setup if setup is None else setup
        checks.function(setup, "world", "setup")
        self.matrix = tuple(matrix)
        self.setup = setup
        self.space = space
        self.measures = dict(measures or {})
        if looks is not None:
            check_looks(looks)
            self.looks = dict(looks)
        if record is not None:
            self._evsim_record = check_record(record)

        for position, row in enumerate(self.matrix):
            if not isinstance(row, Row):
                raise ModelError(f"matrix[{position}] must be a Row, not {brief(row)}.{_slip(row)}")
            check_space(row, space)
        self.updates = tuple(updates) if isinstance(updates, Iterable) else (updates,)
        for position, update in enumerate(self.updates):
            if not isinstance(update, Update):
                raise ModelError(f"updates[{position}] must be an Update, not {update!r}.")
        for name, measure in self.measures.items():
            if not isinstance(name, str) or name == "time":
                raise ModelError(f"A measure's name must be text other than 'time', not {name!r}.")
            checks.function(measure, "world", f"The measure {name!r}")
        if given := tuple(processes) if isinstance(processes, Iterable) else (processes,):
            self.processes = given
        for position, process in enumerate(self.processes):
            if not isinstance(process, Process):
                raise ModelError(
                    f"processes[{position}] must be an Arrivals, a Roster or a Breakdowns, not "
                    f"{process!r}. Start a timer or a SimPy process in setup."
                )
        for process in self.processes:
            process._evsim_check(self)

    def _repr_html_(self) -> str:
        return Provided.model_html(self)


def _slip(given: object) -> str:
    """The cure for what was given in the place of a row."""
    if isinstance(given, Update):
        return " An update goes in updates=[...]."
    if isinstance(given, Process):
        return " It goes in processes=[...]."
    if isinstance(given, list | tuple):
        return " To put in a list of rows, write * before it."
    return " Give its .rows(Family)." if hasattr(given, "rows") else ""
