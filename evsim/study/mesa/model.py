"""A Mesa model's class, with its parameters: how one is built, and how it is moved on."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from evsim.model.errors import ModelError, suggest

Measure = Callable[[Any], Any] | str  # Of the model, or the name of a reporter or an attribute.
Measures = Mapping[str, Measure] | Iterable[str]
SUPPLIED = ("seed", "rng", "simulator")


def is_mesa(model: Any) -> bool:
    """Whether it is a Mesa model's class, a partial of one, or such a model."""
    cls = model.func if isinstance(model, partial) else model
    mesa = sys.modules.get("mesa")
    return mesa is not None and issubclass(cls if isinstance(cls, type) else type(cls), mesa.Model)


@dataclass(frozen=True)
class MesaModel:
    cls: Any
    parameters: Mapping[str, Any]
    scenario: Any = None  # The one that it makes for itself, in the versions that have them.
    measures: Mapping[str, Measure] = field(default_factory=dict)
    collects: bool = True  # If its steps never collect its data, the run does.

    def build(self, seed: int) -> tuple[Any, Callable[[], Any]]:
        """A new model, and what moves it on by one step."""
        from mesa.experimental import devs

        accepted, given = arguments_of(self.cls), dict(self.parameters)
        if self.scenario is not None:
            fields = fields_of(self.scenario)
            fields |= {name: given.pop(name) for name in [*given] if name not in accepted}
            given["scenario"] = type(self.scenario)(rng=seed, **fields)
        elif name := next((name for name in ("seed", "rng") if name in accepted), None):
            given[name] = seed
        if "simulator" in accepted:
            continuous = "DEVSimulator" in str(accepted["simulator"].annotation)
            given["simulator"] = devs.DEVSimulator() if continuous else devs.ABMSimulator()
        model = self.cls(**given)

        kinds = devs.ABMSimulator, devs.DEVSimulator
        if "simulator" in given and given["simulator"].model is None:
            given["simulator"].setup(model)
        for simulator in [given.get("simulator"), *vars(model).values()]:
            if isinstance(simulator, kinds) and simulator.model is model:
                if {"run_for", "run_until", "run_next_event"} & names_in_step(self.cls):
                    break  # Its step drives the simulator.
                return model, partial(simulator.run_for, 1)
        return model, model.step


def arguments_of(cls: Any) -> dict[str, inspect.Parameter]:
    """What its class takes by name, with what it passes on to its bases as **kwargs."""
    found: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__:
        if "__init__" not in vars(base) or base.__module__.partition(".")[0] == "builtins":
            continue
        _, *given = inspect.signature(base.__init__).parameters.values()
        named = [each for each in given if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        if base.__module__ == "mesa.model":
            named = [each for each in named if each.name == "seed"]
        for each in named:
            # The subclass may be what supplies it.
            if not found or each.default is not each.empty:
                found.setdefault(each.name, each)
        if base.__module__ == "mesa.model" or all(e.kind != e.VAR_KEYWORD for e in given):
            break
    return found


def names_in_step(cls: Any) -> set[str]:
    return set(getattr(getattr(inspect.unwrap(cls.step), "__code__", None), "co_names", ()))


def fields_of(scenario: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(scenario).items() if name != "rng"}


def scenario_of(cls: Any, parameters: Mapping[str, Any]) -> Any:
    """The Scenario object that holds its parameters, if it takes one."""
    accepted = arguments_of(cls)
    if "scenario" not in accepted or "mesa.experimental.scenarios" not in sys.modules:
        return None
    kind = sys.modules["mesa.experimental.scenarios"].Scenario
    given = {name: value for name, value in parameters.items() if name in accepted}
    found = given.get("scenario", accepted["scenario"].default)
    if found is None:
        found = MesaModel(cls, given).build(0)[0].scenario
    # A copy, as the original refers to its model.
    return type(found)(**fields_of(found)) if isinstance(found, kind) else None


def described(model: Any, parameters: Mapping[str, Any] | None) -> MesaModel:
    """From what `compare` was given. It has no measures yet."""
    given = dict(parameters or {})
    if isinstance(model, partial):
        names = arguments_of(model.func)
        model, given = (
            model.func,
            dict(zip(names, model.args, strict=False)) | model.keywords | given,
        )
    if not isinstance(model, type):
        name = type(model).__name__
        raise ModelError(
            f"A comparison builds a new model for each run, so give it the class: compare({name}, "
            "until=..., parameters={...})."
        )
    for name in set(SUPPLIED) & set(given):
        raise ModelError(
            f"{name} cannot be a parameter: each run is given its own seed and simulator. "
            "The first seed is compare's own seed."
        )
    accepted, scenario = arguments_of(model), scenario_of(model, given)
    known = [*accepted, *(fields_of(scenario) if scenario is not None else ())]
    for name in given:
        if name not in known:
            choices = suggest(name, (each for each in known if each not in SUPPLIED))
            raise ModelError(f"{model.__name__} has no parameter {name!r}. {choices}")
    for name, argument in accepted.items():
        if argument.default is argument.empty and name not in (*given, *SUPPLIED):
            raise ModelError(
                f"The parameter {name} of {model.__name__} has no default: add "
                f"parameters={{{name!r}: ...}}."
            )
    return MesaModel(model, given, scenario)
