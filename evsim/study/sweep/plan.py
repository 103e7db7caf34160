"""Which runs a sweep has, in which order, and what its columns are called."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from functools import cached_property
from itertools import product
from numbers import Integral
from pathlib import PurePath
from types import NoneType
from typing import Any

import numpy as np

from evsim.engine.settings import check_settings, read_schedule, schedule_text
from evsim.engine.time.length import check_length
from evsim.engine.time.ticks import to_ticks
from evsim.files.formats import as_text
from evsim.files.privacy import with_short_paths
from evsim.inspection.fingerprint import fingerprint
from evsim.loading.parameters import REQUIRED, Parameter, parameters_of
from evsim.loading.scenario import DEFAULT_UNTIL, Scenario, bundled, load_scenario
from evsim.loading.sources import Sources
from evsim.model.errors import ModelError, suggest
from evsim.model.model import Model
from evsim.study.arguments import MOST_RUNS, read_warmup, statistic_names, warm_up, whole
from evsim.study.measuring.warmup import AUTO
from evsim.study.pool.packing import call_kept, keeping
from evsim.study.sweep.axes import Value, one_value, too_many, values_of
from evsim.study.sweep.design import Design, read_design
from evsim.study.sweep.folder import Key
from evsim.study.sweep.job import Job, plain
from evsim.study.sweep.result import OWN

_PLAIN = (NoneType, bool, int, float, str)
Subject = str | os.PathLike[str] | Scenario | Callable[..., Model]

_OPTIONS = {
    "engine": (str, "event"),
    "schedule": (str, "random"),
    "effects": (str, None),
    "step": (float, 1.0),
}
_NOT_VARIED = {
    "seed": "Each replication has its own: set the number of replications.",
    "until": "Make a sweep for each length.",
}


class Plan:
    """Each row of the `design`, if there is one, with each combination of the values in `vary`.

    `options` are those of Simulation. Making a plan checks all that needs no model built.
    """

    def __init__(
        self,
        subject: Subject,
        vary: Mapping[str, Any],
        fixed: Mapping[str, Any],
        replications: int,
        until: float | None,
        warmup: float | str | None,
        options: Mapping[str, Any],
        design: Design = None,
        statistics: Iterable[str] = (),
    ) -> None:
        self.until: float
        self.warmup: float
        self._read_subject(subject)
        self.until = self.until if until is None else until
        self.names_warmup = warmup is not None
        warmup = read_warmup(warmup) if isinstance(warmup, str) else warmup
        self.auto_warmup = warmup == AUTO
        start: Any = self.warmup if warmup is None else 0 if self.auto_warmup else warmup
        self.warmup = warm_up(start, self.until)
        self.statistics = statistic_names(statistics)
        self.replications = whole(replications, "replications", 1)
        self.options = _checked(options)
        self._varied_options = {self.column(name): name for name in _OPTIONS}
        self._fixed = {name: one_value(self._parameter(name), v) for name, v in fixed.items()}
        self._axes: dict[str, list[Value]] = {}
        self._rows = 1 if design is None else self._add_design(design)
        self._designed = [*self._axes]  # Their values go together, row by row.
        for name, given in vary.items():
            self._add_axis(name, given)
        for name, parameter in self.parameters.items():
            if parameter.default is REQUIRED and name not in self._fixed | self._axes:
                raise ModelError(f"The parameter {name} has no default: set it or vary it.")
        sizes = [len(self._axes[name]) for name in vary]
        if (runs := self._rows * math.prod(sizes) * self.replications) > MOST_RUNS:
            raise too_many(f"this one has {runs:,}")
        self.combinations = [*self._combine(self._axes)]
        self._check_length()
        self._constants = {
            name: plain(self._fixed[name].value if name in self._fixed else parameter.default)
            for name, parameter in self.parameters.items()
            if name not in self._axes
        }

    @property
    def keys(self) -> list[Key]:
        """Every run, in the table's order."""
        return list(product(range(len(self.combinations)), range(self.replications)))

    @property
    def varied(self) -> list[str]:
        return [*self._axes]

    def column(self, name: str) -> str:
        return OWN + name if name in self.parameters else name

    def cells(self, combination: int) -> dict[str, Any]:
        """What was varied, then the other parameters."""
        varied = self.combinations[combination]
        return {name: plain(given.value) for name, given in varied.items()} | self._constants

    def stored_cells(self) -> Iterator[dict[str, Any]]:
        """Each combination's cells as a folder holds them, with no whole paths."""
        vary, constants = self._stored_values()
        return (cells | constants for cells in self._combine(vary))

    def title(self, key: Key) -> str:
        return f"{self.label(key[0])}, seed {self.seed(key[1])}".lstrip(", ")

    def label(self, combination: int) -> str:
        cells = self.cells(combination)
        return ", ".join(f"{name}={as_text(cells[name])}" for name in self._axes)

    def seed(self, replication: int) -> int:
        return int(self.options["seed"]) + replication

    def job(self, key: Key) -> Job:
        values, options = dict(self._fixed), {**self.options, "seed": self.seed(key[1])}
        for name, given in self.combinations[key[0]].items():
            if name in self._varied_options:
                options[self._varied_options[name]] = given.value
            elif isinstance(self._maker, Sources) and given.text is not None:
                values[name] = Value(None, given.text)  # The worker reads it for itself.
            else:
                values[name] = given
        maker = self._maker if self.first_task is None else call_kept
        return Job(maker, values, options, self.until, self.warmup, self.statistics)

    @cached_property
    def first_task(self) -> bytes | None:
        """For each worker. Speed: a function may use much data, so it is not sent for every run."""
        given = [v.value for values in (*self._axes.values(), self._fixed.values()) for v in values]
        # An object must go in one pickle with the function, as they may share a class.
        if isinstance(self._maker, Sources) or not all(map(_is_plain, given)):
            return None
        return keeping(self._maker, {value for value in given if type(value) is str})

    def describe(self) -> dict[str, Any]:
        """All that the results depend on."""
        maker = self._maker
        code = {**maker.digests} if isinstance(maker, Sources) else {self.name: fingerprint(maker)}
        for name, values in (self._axes | {n: [v] for n, v in self._fixed.items()}).items():
            # The table may show no more of an object than the name of its class.
            objects = [v.value for v in values if v.text is None and not _is_simple(v.value)]
            if objects:
                code[f"the value of {name}"] = fingerprint(objects)
            elif with_short_paths(given := [plain(v.value) for v in values]) != given:
                code[f"the value of {name}"] = fingerprint(given)
        vary, constants = self._stored_values()
        return {
            "scenario": self.name,
            "code": code,
            "vary": vary,
            "design": self._designed,
            "statistics": [*self.statistics],
            "parameters": constants,
            "replications": self.replications,
            "until": float(self.until),
            "warmup": self.warmup,
            "auto_warmup": self.auto_warmup,
            **{name: plain(value) for name, value in self.options.items() if name != "compiled"},
        }

    def _combine(self, axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
        grid = {name: values for name, values in axes.items() if name not in self._designed}
        for row, *values in product(range(self._rows), *grid.values()):
            yield {n: axes[n][row] for n in self._designed} | dict(zip(grid, values, strict=True))

    def _stored_values(self) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        vary = {
            n: with_short_paths([plain(v.value) for v in values])
            for n, values in self._axes.items()
        }
        return vary, {name: with_short_paths(value) for name, value in self._constants.items()}

    def _read_subject(self, subject: Subject) -> None:
        self._maker: Sources | Callable[..., Model]
        self.folder: str | None = None  # That of the scenario's file.
        self.is_bundled = False
        if isinstance(subject, str | os.PathLike):
            subject = load_scenario(os.fspath(subject))
        if isinstance(subject, Scenario):
            self._maker, self.name = Sources(subject), subject.name
            self.parameters, self.until = subject.parameters, subject.until
            self.warmup = subject.warmup
            self.is_bundled = subject.source in bundled()
            self.folder = None if self.is_bundled else self._maker.folder
        elif callable(subject):
            self._maker, self.name = subject, getattr(subject, "__name__", "the function")
            self.parameters, self.until = parameters_of(subject), DEFAULT_UNTIL
            self.warmup = 0.0
        else:
            kind = type(subject).__name__
            raise ModelError(
                "A sweep takes a scenario's name or path, or a function that returns a Model, "
                f"not a {kind}."
            )

    def _check_length(self) -> None:
        names = [self.column(name) for name in ("engine", "step", "schedule")]
        usual = [Value(self.options[name]) for name in ("engine", "step", "schedule")]
        for engine, step, schedule in dict.fromkeys(
            tuple(each.get(name, value).value for name, value in zip(names, usual, strict=True))
            for each in self.combinations
        ):
            settings = check_settings(engine, 0, None, step, self.options["every"], False, schedule)
            check_length(settings, to_ticks(self.until, "until"))

    def _parameter(self, name: str, *others: str) -> Parameter:
        if name not in self.parameters:
            advice = suggest(name, [*self.parameters, *others])
            raise ModelError(f"The scenario has no parameter {name!r}. {advice}")
        return self.parameters[name]

    def _to_vary(self, name: str) -> Parameter:
        if name in _NOT_VARIED and name not in self.parameters:
            raise ModelError(f"{name} cannot be varied. {_NOT_VARIED[name]}")
        if option := self._varied_options.get(name):
            kind, default = _OPTIONS[option]
            also_set, parameter = self.options[option] != default, Parameter(name, (kind,), default)
        else:
            also_set, parameter = name in self._fixed, self._parameter(name, *self._varied_options)
        if also_set:
            raise ModelError(f"{name} is both set and varied. Choose one.")
        return parameter

    def _spelt_alike(self, name: str, values: list[Value]) -> list[Value]:
        if option := self._varied_options.get(name):
            return [Value(_checked({**self.options, option: v.value})[option]) for v in values]
        return values

    def _add_design(self, design: Design) -> int:
        """Gives the number of its rows."""
        rows = read_design(design, [*self.parameters, *self._varied_options], self._to_vary)
        for name in dict.fromkeys(name for row in rows for name in row):
            parameter = self._to_vary(name)
            given = parameter.default
            default = one_value(parameter, given) if isinstance(given, Enum) else Value(given)
            values = [row.get(name, default) for row in rows]
            for index, each in enumerate(values):
                if each.value is REQUIRED:
                    raise ModelError(
                        f"Row {index} of the design lacks {name}, which has no default."
                    )
            self._axes[name] = self._spelt_alike(name, values)
        return len(rows)

    def _add_axis(self, name: str, given: Any) -> None:
        if name in self._axes:
            raise ModelError(f"{name} is both in the design and varied. Choose one.")
        values = self._spelt_alike(name, values_of(self._to_vary(name), given))
        counts = Counter(repr(plain(v.value)) for v in values if _is_simple(v.value))
        if twice := [text for text, count in counts.items() if count > 1]:
            raise ModelError(f"{name} is given the value {twice[0]} more than once.")
        self._axes[name] = values


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, each spelt in one way."""
    names = ("engine", "seed", "effects", "step", "every")
    settings = check_settings(**{name: options[name] for name in names}, trace=False)
    effects = options["effects"] and settings.effects
    schedule = schedule_text(read_schedule(options["schedule"]))  # Its engine may yet be varied.
    return {**options, "engine": settings.engine, "effects": effects, "schedule": schedule}


def _is_plain(value: Any) -> bool:
    """Whether it holds nothing of the modeller's classes."""
    if type(value) in (list, tuple):
        return all(type(item) in _PLAIN for item in value)
    return type(value) in _PLAIN or isinstance(value, np.number | PurePath)


def _is_simple(value: Any) -> bool:
    return value is None or isinstance(value, str | float | Integral)
