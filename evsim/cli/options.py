"""The options of `evsim run`, which other commands take too."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from evsim.cli import shared
from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.engine.time.ticks import to_ticks
from evsim.inspection.files import is_library
from evsim.loading.parameters import parse_settings
from evsim.loading.scenario import BuiltScenario, load_scenario
from evsim.model.errors import NeedsTrace
from evsim.simulation import Simulation
from evsim.study.compare.ladder import named_rung

_option = click.option
_DECORATORS: dict[str, Callable[[Any], Any]] = {
    "scenario": click.argument("scenario"),
    "engine": _option(
        "--engine", default="event", metavar="E", help="event (default), naive, single or parallel."
    ),
    "schedule": _option(
        "--schedule",
        default="random",
        metavar="S",
        help="random (default); with steps, fixed, by_family, synchronous, or families in order, "
        "as in Sheep,Wolf; on event, poisson.",
    ),
    "until": _option(
        "--until", type=float, metavar="T", help="When to stop.  [default: the scenario's]"
    ),
    "seed": _option("--seed", default=0, metavar="N", show_default=True, help="The (first) seed."),
    "effects": _option(
        "--effects", metavar="start|end", help="When effects apply.  [default: by engine]"
    ),
    "step": _option(
        "--step", default=1.0, metavar="S", show_default=True, help="For stepped engines."
    ),
    "every": _option(
        "--every", default=1.0, metavar="S", show_default=True, help="Time between samples."
    ),
    "settings": _option(
        "--set", "settings", multiple=True, metavar="K=V", help="A parameter; see 'list'."
    ),
    "compiled": _option("--compiled", is_flag=True, help="The same results, faster. Needs Numba."),
    "out": _option("--out", type=Path, metavar="DIR", help="Save the results in a new folder."),
    "as_json": _option(
        "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
    ),
}


@dataclass(frozen=True)
class Options:
    """An option that a command does not take keeps its default."""

    scenario: str = ""
    engine: str = "event"
    schedule: str = "random"
    until: float | None = None
    seed: int = 0
    effects: str | None = None
    step: float = 1.0
    every: float = 1.0
    settings: tuple[str, ...] = ()
    compiled: bool = False
    out: Path | None = None
    as_json: bool = False
    needs_trace: bool = False  # Not an option: a first try has shown it.

    def with_rung_read(self) -> "Options":
        """An engine may be named as a comparison prints it, as in event(start) or naive:fixed."""
        if not {"(", ":"} & set(self.engine):
            return self
        rung = named_rung(self.engine, self.effects, self.schedule)
        return replace(self, engine=rung.engine, effects=rung.effects, schedule=rung.schedule)

    def load(self) -> BuiltScenario:
        with shared.running_model_code(self.as_json):
            scenario = load_scenario(self.scenario)
            values = parse_settings(scenario.parameters, self.settings)
            model = scenario.build(values)
        until = scenario.until if self.until is None else self.until
        to_ticks(until, "until")  # Refused before a folder is made.
        return BuiltScenario(scenario, values, model, until)

    def simulate(self, built: BuiltScenario, trace: bool, warmup: float = 0) -> Simulation:
        trace = trace or self.needs_trace
        chosen = self.engine, self.seed, self.effects, self.step, self.every, trace, self.compiled
        label = "setting up and compiling" if self.compiled else "setting up"
        with shared.running_model_code(self.as_json, label):
            return Simulation(built.model, *chosen, schedule=self.schedule, warmup=warmup)


def _forget_own_modules(names: Collection[str]) -> None:
    """So that a second try does not see what the first left in the modeller's other files."""
    for name in names:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.endswith(".py") and not is_library(file):
            del sys.modules[name]


def run_options(
    without: Collection[str] = (), only: Collection[str] = tuple(_DECORATORS)
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the fields of Options, or some of them, as its first argument.

    Its mistakes are reported as one message and an exit status.
    """
    names = [name for name in _DECORATORS if name in only and name not in without]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def seeded(options: Options, /, **given: Any) -> None:
            """So that --seed repeats a model that draws from Python's or numpy's generator."""
            with SharedGenerators.seeded([abs(options.seed)]).in_use():
                command(options, **given)

        @wraps(command)
        def gather(**given: Any) -> None:
            with shared.reporting_mistakes():
                options = Options(**{name: given.pop(name) for name in names}).with_rung_read()
                imported = {*sys.modules}
                try:
                    seeded(options, **given)
                except NeedsTrace:
                    _forget_own_modules(sys.modules.keys() - imported)
                    seeded(replace(options, needs_trace=True), **given)

        for name in reversed(names):
            _DECORATORS[name](gather)
        return gather

    return decorate
