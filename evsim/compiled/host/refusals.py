"""All that is to be refused in a model, found once something has been."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evsim.compiled.columns import lay_out
from evsim.compiled.dependencies import Dependencies, FamilyLayout, uses_of
from evsim.compiled.forecast import shared_columns
from evsim.compiled.host import limits
from evsim.compiled.host.code import compile_model
from evsim.engine.kernel.state import Family
from evsim.engine.matrix import Matrix
from evsim.engine.settings import Settings
from evsim.engine.time.clock import Clock
from evsim.model.errors import ModelError
from evsim.model.model import Model


def objections_beside_rows(model: Model, settings: Settings) -> Iterator[ModelError]:
    yield from limits.objections_to_schedule(settings.schedule)
    yield from limits.objections_to_space(model.space)
    for update in model.updates:
        yield from limits.objections_to_update(update)
    for process in model.processes:
        yield from limits.objections_to_process(process)


def all_objections(model: Model, settings: Settings) -> list[ModelError]:
    found = [*objections_beside_rows(model, settings)]
    matrix = Matrix(None, Clock(settings.step, []), settings.holding)
    with suppress(ModelError):  # It is no matter of compiling, and the rest cannot be checked.
        matrix.install(model)
        for cls in [row.source for row in model.matrix] + [p.family for p in model.processes]:
            matrix.family(cls)
        layers = [limits.layer_of(rule) for rule in matrix.rules]
        for rule, layer in zip(matrix.rules, layers, strict=True):
            if layer is None or layer not in layers[: rule.index]:  # Each layer is named once.
                found += limits.objections_to_rule(rule, matrix.rules)
        of_families = [each for f in matrix.families for each in limits.objections_to_family(f)]
        found += of_families
        if not (any(layers) or of_families):  # Their methods would be refused for the same cause.
            found += _objections_to_methods(matrix)
    return found


def _objections_to_methods(matrix: Matrix) -> Iterator[ModelError]:
    layouts: dict[Any, FamilyLayout] = {}
    shared = shared_columns(matrix.model)

    def register(cls: Any) -> Family:
        family = matrix.family(cls)
        for each in matrix.families[len(layouts) :]:
            layouts[each.cls] = FamilyLayout(each, lay_out(each.cls, True, shared)[0], bool(shared))
        return family

    try:
        if uses := uses_of(matrix.rules):
            with suppress(ImportError):
                compile_model(Dependencies(uses, layouts, register))
    except ModelError as error:
        yield error
