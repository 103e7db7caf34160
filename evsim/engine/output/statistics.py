"""What `result.statistics` is."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evsim.engine.kernel.tally import FIGURES
from evsim.model.errors import ModelError, brief, suggest
from evsim.model.frames import data_frame
from evsim.model.provided import Provided

Values = dict[str, float | None]

TOO_OLD = (
    "This run has no statistics, as it was saved by a version of evsim that kept none. Run the "
    "model again from time 0."
)


class UnknownStatistic(ModelError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # A KeyError would put it in quotes.


class Figures(Mapping[str, float | None]):
    """Each of `parts` is a value, or a function that gives the `FIGURES` under its name.

    Speed: those are slow to work out, and few of a result's are read.
    """

    def __init__(self, parts: dict[str, Any]) -> None:
        self._parts = parts
        self._known: dict[str, Values] = {}

    def __getitem__(self, name: str) -> float | None:
        if name in self._parts and not callable(self._parts[name]):
            value: float | None = self._parts[name]
            return value
        whole, _, figure = name.rpartition(".") if isinstance(name, str) else ("", "", "")
        if figure not in FIGURES or not callable(self._parts.get(whole)):
            raise KeyError(name)
        if whole not in self._known:
            self._known[whole] = self._parts[whole]()
        return self._known[whole][figure]

    def __iter__(self) -> Iterator[str]:
        names: list[str] = []
        for name, part in self._parts.items():
            names += [f"{name}.{figure}" for figure in FIGURES] if callable(part) else [name]
        return iter(dict.fromkeys(names))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Statistics(Mapping[str, float | None]):
    """Waits, stays, queues, lifetimes and utilisation by name, as in "Serve.wait.p95".

    They cover the time from `warmup` to `until`. `notes` say what to know before quoting them.
    """

    def __init__(
        self,
        values: Mapping[str, float | None],
        warmup: float,
        until: float,
        notes: Sequence[str] = (),
    ) -> None:
        self._values = values
        self.warmup, self.until, self.notes = warmup, until, tuple(notes)

    def __getitem__(self, name: str) -> float | None:
        if name not in self:
            begun = [each for each in self if each.startswith(f"{name}.")]
            hint = f"The choices are: {', '.join(begun)}." if begun else suggest(name, self)
            raise UnknownStatistic(f"There is no statistic {brief(name)}. {hint}")
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each, and the columns "statistic" and "value"."""
        return data_frame([*self._values.items()], ["statistic", "value"])

    def _repr_html_(self) -> str:
        return Provided.statistics_html(self)

    def _ipython_key_completions_(self) -> list[str]:
        return [*self]

    def __repr__(self) -> str:
        lines = "".join(f"\n  {name}: {value}" for name, value in self._values.items())
        return f"<Statistics from {self.warmup:g} to {self.until:g}{lines}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Statistics, (dict(self._values), self.warmup, self.until, self.notes)
