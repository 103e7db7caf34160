"""The options of `evsim compare`, applied to a Mesa model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evsim.cli import shared
from evsim.cli.options import Options
from evsim.loading.parameters import parse_settings
from evsim.loading.scenario import DEFAULT_UNTIL, BuiltScenario
from evsim.study.compare.rung import Ladder
from evsim.study.mesa.ladder import mesa_ladder
from evsim.study.mesa.scenario import load_mesa


def load_class(
    options: Options,
    engines: str | None,
    schedules: str | None,
    steps: str | None,
    measures: Sequence[str],
    warmup: str | None,
) -> tuple[BuiltScenario, Ladder]:
    ours: dict[str, Any] = {"--engines": engines, "--steps": steps, "--effects": options.effects}
    ours |= {"--step": options.step != Options.step, "--compiled": options.compiled}
    until = DEFAULT_UNTIL if options.until is None else options.until
    with shared.running_model_code(options.as_json), shared.waiting("trying the model"):
        scenario = load_mesa(options.scenario)
        values = parse_settings(scenario.parameters, options.settings)
        changed = {n: v for n, v in values.items() if v is not scenario.parameters[n].default}
        model: Any
        model, ladder = mesa_ladder(
            scenario.cls,
            until,
            changed,
            measures or None,
            schedules,
            seed=options.seed,
            every=options.every,
            for_engines=ours,
        )
        if options.until is None and warmup is None and options.every == 1:
            from evsim.study.mesa.trial import steps_worth_comparing  # It imports Mesa.

            until = steps_worth_comparing(model, int(until), options.seed)
    if options.until is None and until < DEFAULT_UNTIL:
        note = (
            f"The runs end at step {until:g}, by which a type of agent dies out in most trial runs "
            "of the model as written. Give --until for another length."
        )
        ladder = replace(ladder, notes=[*ladder.notes, note])
    return BuiltScenario(scenario, values, model, until), ladder
