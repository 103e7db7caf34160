"""What `result.statistics` is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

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


class Statistics(Mapping[str, float | None]):
    """Waits, stays, queues, lifetimes and utilisation by name, as in "Serve.wait.p95".

    They cover the time from `warmup` to `until`. `notes` say what to know before quoting them.
    """

    def __init__(
        self,
        values: Values | Callable[[], Values],
        warmup: float,
        until: float,
        notes: Sequence[str] = (),
    ) -> None:
        self._source = values
        self.warmup, self.until, self.notes = warmup, until, tuple(notes)

    @cached_property
    def _values(self) -> Values:
        # Speed: a run in many pieces gives many results, and few of them are read.
        return self._source() if callable(self._source) else self._source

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
        return Statistics, (self._values, self.warmup, self.until, self.notes)
