"""evsim against other simulators, on their models: `python -m benchmarks.peers`.

Each model's file has a `Benchmark`. Nothing here imports evsim, so that a new process can first
choose which kernel it gets.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from statistics import fmean
from typing import Any

# Each name's file and variable.
MODELS = {
    "sheep": ("sheep", "SHEEP"),
    "mm1": ("mmc", "MM1"),
    "mm1000": ("mmc", "MM1000"),
    "clinic": ("clinic", "CLINIC"),
    "schelling": ("schelling", "SCHELLING"),
    "wolf-sheep": ("wolf_sheep", "WOLF_SHEEP"),
    "virus": ("virus", "VIRUS"),
    "sir": ("sir", "SIR"),
    "flock": ("sheep", "FLOCK"),
}

Answers = dict[str, list[float]]  # A value for each replication, by the name of the output.
Job = Callable[[], Answers]  # The part of a run that is timed.


@dataclass(frozen=True)
class Peer:
    """`prepare` takes a seed and a length."""

    package: str
    prepare: Callable[[int, int], Job]
    compiled: bool = False


@dataclass(frozen=True)
class Benchmark:
    """`prepare` is evsim's version, and takes a seed, a length and whether to compile.

    The work is in proportion to `length`, where `longer` is above 1. Compiled versions are then
    timed on a run that many times as long, as one of the usual length would be mostly set-up.
    """

    title: str
    length: int
    prepare: Callable[[int, int, bool], Job]
    peers: dict[str, Peer]
    longer: int = 1


def load(name: str) -> Benchmark:
    file, variable = MODELS[name]
    benchmark: Benchmark = getattr(import_module(f"{__name__}.{file}"), variable)
    return benchmark


def whole(run: Callable[..., Answers], *first: Any) -> Callable[..., Job]:
    """A `prepare` that prepares nothing, so that the set-up is timed too."""
    return lambda *rest: partial(run, *first, *rest)


def means(series: Mapping[str, Sequence[Any]], names: Iterable[str]) -> Answers:
    """One replication's answers: the mean of each of these series, after time 0."""
    return {f"mean {name}": [fmean(series[name][1:])] for name in names}
