"""What-ifs: giving a saved run the values that another build of its model has."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evsim.checkpoint.merging import UNKNOWN, Merge
from evsim.checkpoint.parts import Parts
from evsim.files.formats import as_text
from evsim.model.errors import ModelError
from evsim.model.interaction import occupancy_of
from evsim.model.model import Model
from evsim.model.process import Process
from evsim.pickling.pickler import Shallow
from evsim.pickling.unpickler import Loaded

_NO_ROW = (
    "changes no row, update or process, so it would not change the run: setup has already run. To "
    "add agents or timers, use evsim.load_checkpoint and the world's own methods."
)


@dataclass(frozen=True)
class Fork:
    model: Model
    # The model built just now with the saved run's parameters, where that can be done. Only what
    # differs from it is a parameter's doing, and not that of the run or of an edited file.
    unchanged: Model | None = None


def revise(saved: Model, fork: Fork, loaded: Loaded) -> Merge:
    """Change the saved model in place, as timers may hold its parts."""
    if _shape(saved) != _shape(fork.model):
        raise ModelError(
            "The changed model must have the same space, measures, rows, updates and processes as "
            "the saved one, with the same families, interactions, occupancy, count and period, and "
            "record the same fields."
        )
    merge = Merge(Parts(loaded))
    _merge_rows(merge, saved, fork)
    if not merge.changes:
        raise ModelError(f"That {_NO_ROW}")
    base = fork.unchanged
    merge.in_place(
        saved.measures, base.measures if base else UNKNOWN, fork.model.measures, "measures"
    )
    merge.setup(saved.setup, base.setup if base else UNKNOWN, fork.model.setup)
    merge.apply()
    return merge


def with_values(
    build: Callable[..., Model], saved: Mapping[str, Any], values: Mapping[str, Any], loaded: Loaded
) -> Fork:
    """From a loaded scenario's `model`, the parameters that it was run with, and the new ones."""
    model = _build_again(build, values)
    # One by one, or run.json would record a value that the run never used.
    for name, was in saved.items():
        if as_text(was) != as_text(values[name]):
            try:
                without = _build_again(build, {**values, name: was})
            except (Exception, SystemExit):
                continue  # The model may refuse this mixture of old and new values.
            if isinstance(without, Model) and not _rows_differ(without, model, loaded):
                raise ModelError(f"The parameter {name} {_NO_ROW}")
    return Fork(model, unchanged=_build_again(build, saved))


def _rows_differ(one: Model, other: Model, loaded: Loaded) -> bool:
    if _shape(one) != _shape(other):
        return True
    _merge_rows(merge := Merge(Parts(loaded)), one, Fork(other, one))
    return bool(merge.changes)


def _build_again(build: Callable[..., Model], values: Mapping[str, Any]) -> Model:
    """Call a loaded scenario's `model`, which shares its variables with the run that was saved."""
    _variables(build)  # Pickling an object for the first time adds a note to its class.
    before = _variables(build)
    model = build(**values)
    if _variables(build) != before:
        raise ModelError(
            "This run cannot take new parameters: model() changes a variable of its module or of "
            "a class, which would disturb the saved state. Change such variables in setup."
        )
    return model


def _merge_rows(merge: Merge, saved: Model, fork: Fork) -> None:
    known = fork.unchanged is not None and _shape(fork.unchanged) == _shape(saved)
    for index, (old, new) in enumerate(zip(_rows(saved), _rows(fork.model), strict=True)):
        base = _rows(fork.unchanged)[index] if fork.unchanged and known else UNKNOWN
        merge.in_place(old, base, new, str(old) if isinstance(old, Process) else f"the row {old}")


def _rows(model: Model) -> tuple[Any, ...]:
    return *model.matrix, *model.updates, *model.processes


def _variables(build: Callable[..., Model]) -> bytes:
    Shallow(file := io.BytesIO()).dump(build)
    return file.getvalue()


def _shape(model: Model) -> Any:
    rows = [
        (str(r), occupancy_of(r.interaction, r.rate), r.interaction.keeps, r.count, r.rate is None)
        for r in model.matrix
    ]
    updates = [(u.source.__name__, u.name, u.every, u.synchronous) for u in model.updates]
    space = model.space
    sizes = space and space._evsim_summary()
    record = {family.__name__: names for family, names in model._evsim_record.items()}
    processes = [*map(str, model.processes)]
    return type(space).__name__, sizes, rows, updates, processes, [*model.measures], record
