"""Set-ups as rungs: several models on one engine, each against the first."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

from evsim.files.formats import as_text
from evsim.files.privacy import with_short_paths
from evsim.loading.parameters import REQUIRED, parameters_of
from evsim.model.errors import ModelError, add_context, brief, shortened, suggest
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.compare.ladder import Names, Rung, named_rungs
from evsim.study.compare.replication import Design, Replication
from evsim.study.compare.rung import SET_UPS, AnyRung, Ladder
from evsim.study.sweep.axes import one_value, values_of
from evsim.study.words import listed, quoted

MOST_SET_UPS = 50
_OF_ENGINES = {"engine": "engines", "schedule": "schedules", "effects": "engines", "step": "steps"}


@dataclass(frozen=True)
class SetUp:
    name: str
    # Called in each run, as a function may keep its parameters in a class or in its module.
    source: Model | Callable[[], Any] = field(compare=False)
    rung: Rung
    step = None

    @property
    def engine(self) -> str:
        return self.rung.engine

    @property
    def effects(self) -> str:
        return self.rung.effects

    @property
    def schedule(self) -> str:
        return self.rung.schedule

    def __str__(self) -> str:
        return self.name

    def assumptions(self, baseline: "SetUp", step: float) -> list[str]:
        return [f"the set-up is {self} and not {baseline}"]

    def definition(self, step: float) -> str:
        return self.rung.definition(step)

    def model(self, design: Design | None = None) -> Model:
        model = self.source() if callable(self.source) else self.source
        if not isinstance(model, Model):
            raise ModelError(f"A set-up must give a Model, not {brief(model)}.")
        return model

    def check(self, design: Design, seed: int) -> None:
        self.rung.check(design, seed)

    def run(self, design: Design, seed: int) -> Replication:
        return self.rung.run(replace(design, model=self.model()), seed)

    def simulate(self, model: Model, seed: int, step: float, **options: Any) -> Simulation:
        return self.rung.simulate(model, seed, step, **options)


def one_rung(engines: Names | None, schedules: Names | None, effects: str | None) -> Rung:
    rungs = named_rungs("event" if engines is None else engines, effects)
    if len(rungs) != 1 or schedules is not None:
        raise ModelError(
            "Set-ups are compared on one engine and schedule. Leave out the schedules, and give "
            "the engines one name, such as parallel or naive:fixed."
        )
    return rungs[0]


def varied(function: Any, vary: Any, fixed: Mapping[str, Any]) -> dict[str, Callable[[], Any]]:
    """Every combination of the values, by a name such as "beds=3 nurses=2"."""
    if not callable(function):
        raise ModelError(
            f"vary needs the function that builds the model, not {brief(function)}: write "
            "compare(model, ...) and not compare(model(), ...)."
        )
    if not isinstance(vary, Mapping):
        raise ModelError(f'vary must be a mapping, such as {{"beds": [3, 4]}}, not {brief(vary)}.')
    known = parameters_of(function)
    for name in (*vary, *fixed):
        if name not in known:
            advice = suggest(name, known)
            if name in _OF_ENGINES:
                advice = f"To compare {_OF_ENGINES[name]}, use the option of that name."
            raise ModelError(f"The model has no parameter {brief(name)}. {advice}")
        if name in vary and name in fixed:
            raise ModelError(f"{name} is both set and varied. Choose one.")
    for name, parameter in known.items():
        if parameter.default is REQUIRED and name not in vary and name not in fixed:
            raise ModelError(f"The parameter {name} has no default, so set it or vary it.")
    settled = {name: one_value(known[name], given).value for name, given in fixed.items()}
    axes = []
    for name, given in vary.items():
        values = values_of(known[name], given)
        texts = with_short_paths([each.text or _text(each.value) for each in values])
        if twice := [text for n, text in enumerate(texts[:MOST_SET_UPS]) if text in texts[:n]]:
            raise ModelError(
                f"Two values of {name} are both written {twice[0]}. Give each once, or compare "
                "models that you have named."
            )
        axes.append(
            {f"{name}={text}": each.value for text, each in zip(texts, values, strict=True)}
        )
    _check_count(math.prod(map(len, axes)))
    return {
        " ".join(names): partial(
            function,
            **settled,
            **{name: axis[text] for name, axis, text in zip(vary, axes, names, strict=True)},
        )
        for names in product(*axes)
    }


def against_first(sources: Mapping[Any, Any], rung: Rung) -> tuple[Model, Ladder]:
    """The first model, and the ladder. A source is a Model, or a function that returns one."""
    _check_count(len(sources))
    set_ups = [SetUp(str(name), source, rung) for name, source in sources.items()]
    if len(set(set_ups)) < len(set_ups):
        raise ModelError(f"Two set-ups have the same name, of {listed(map(str, set_ups))}.")
    models = [*map(_built, set_ups)]
    every = dict.fromkeys(name for model in models for name in model.measures)
    shared = [name for name in every if all(name in model.measures for model in models)]
    others = [name for name in every if name not in shared]
    notes = [f"Not compared, as some set-ups lack them: {quoted(others)}."] if others else []
    first, *rest = set_ups
    baselines: dict[AnyRung, AnyRung | None] = {first: None, **dict.fromkeys(rest, first)}
    return models[0], Ladder(baselines, notes=notes, kind=SET_UPS, measures=shared)


def _built(set_up: SetUp) -> Model:
    try:
        return set_up.model()
    except Exception as error:
        add_context(error, f"in the set-up {set_up}")
        raise


def _text(value: Any) -> str:
    return shortened(getattr(value, "__name__", None) or as_text(value), 60)


def _check_count(count: int) -> None:
    if count < 2:
        raise ModelError("A comparison needs two set-ups or more, as in beds=3,4.")
    if count > MOST_SET_UPS:
        raise ModelError(
            f"A comparison can have up to {MOST_SET_UPS} set-ups, not {count:,}. Use a sweep to "
            "find the promising ones."
        )
