"""Which set-up is best on a measure, or which could still be."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from evsim.model import checks
from evsim.model.errors import ModelError, suggest
from evsim.study.compare.contrast import DIFFERS, Contrast
from evsim.study.words import listed, quoted

LOWER, HIGHER = "lower", "higher"
_ENDS = {LOWER: "lowest", HIGHER: "highest"}


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """`lowest` has the set-ups that no other is shown to be below, and `highest` likewise."""

    measure: str
    better: str | None
    lowest: tuple[str, ...]
    highest: tuple[str, ...]
    best: str | None  # None unless `better` is known and only one set-up is left at that end.


def directions(given: str | Mapping[str, str] | None, measures: Collection[str]) -> dict[str, str]:
    """By measure, from one word for all or from words by name."""
    if given is None:
        return {}
    named = given if isinstance(given, Mapping) else dict.fromkeys(measures, given)
    for name in named:
        if name not in measures:
            raise ModelError(f"better names no measure: {name!r}. {suggest(name, measures)}")
    return {name: checks.one_of(word, tuple(_ENDS), "better") for name, word in named.items()}


def rank(
    measure: str, names: Sequence[str], pairs: Sequence[Contrast], better: str | None
) -> Ranking:
    """`pairs` has every pair of set-ups. Their intervals hold together, so the ranking does too."""
    above, below = set(), set()
    for pair in pairs:
        if pair.verdict == DIFFERS:
            rises = (pair.difference or 0) > 0
            above.add(pair.rung if rises else pair.baseline)
            below.add(pair.baseline if rises else pair.rung)
    # Pairs that have values on different seeds can beat one another in a circle.
    lowest, highest = (tuple([n for n in names if n not in out] or names) for out in (above, below))
    left = {LOWER: lowest, HIGHER: highest}.get(better or "", ())
    best = left[0] if len(left) == 1 else None
    return Ranking(measure=measure, better=better, lowest=lowest, highest=highest, best=best)


def told(rankings: Sequence[Ranking], pairs: Sequence[Contrast], window: str) -> Iterator[str]:
    """Measures that rank the set-ups alike share a sentence."""
    groups: dict[tuple[str, str], list[str]] = {}
    for ranking in rankings:
        own = [pair for pair in pairs if pair.measure == ranking.measure]
        groups.setdefault(_around(ranking, own), []).append(ranking.measure)
    for (before, after), measures in groups.items():
        yield f"{before} {quoted(measures)} {window}{after}."


def _around(ranking: Ranking, pairs: Sequence[Contrast]) -> tuple[str, str]:
    """What comes before the measure's name, and what comes after the window."""

    def alike(names: Sequence[str]) -> bool:
        return all(p.within_margin for p in pairs if p.rung in names and p.baseline in names)

    if ranking.better is not None:
        left = ranking.lowest if ranking.better == LOWER else ranking.highest
        if ranking.best is None and alike(left):
            return f"{listed(left)} are equally good, within the margin, for", ""
        if ranking.best is None:
            return f"The runs cannot yet tell whether {listed(left, 'or')} is best for", ""
        own = [pair for pair in pairs if ranking.best in (pair.rung, pair.baseline)]
        near = [p.baseline if p.rung == ranking.best else p.rung for p in own if p.within_margin]
        close = f", though within the margin of {listed(map(str, near))}" if near else ""
        return f"{ranking.best} is best for", close
    if not any(pair.verdict == DIFFERS for pair in pairs):
        if alike(ranking.lowest):
            return "The set-ups are within the margin of one another for", ""
        return "The runs cannot yet tell the set-ups apart on", ""
    low, high = listed(ranking.lowest, "or"), listed(ranking.highest, "or")
    rest = ", though all are within the margin" if all(p.within_margin for p in pairs) else ""
    if not rest and not (alike(ranking.lowest) and alike(ranking.highest)):
        rest = "; the runs cannot yet tell which"
    return f"{low} gives the lowest", f", and {high} the highest{rest}"
