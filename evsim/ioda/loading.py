"""From the two files and the families to a model's rows and updates."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

from evsim.engine.layers import NotCompiled, RowHooks
from evsim.engine.world import World
from evsim.ioda.blocks import Blocks, Word, read_blocks
from evsim.ioda.entries import MatrixEntry, net_entries, read_entries
from evsim.ioda.families import Breeds, Families
from evsim.ioda.names import PERCEPTION
from evsim.ioda.primitives import Actions, Call, Key, Perceived, Primitive, Tests, primitive_of
from evsim.ioda.text import File, Finding
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, suggest
from evsim.model.interaction import EXCLUSIVE, PARALLEL, Interaction, check_span
from evsim.model.policy import ALL, BY_INTERACTION, AllBest, Best, Filtered, Weighted
from evsim.model.reach import Moore, VonNeumann, Within
from evsim.model.row import SKIP, Row, Update, WhenBusy

Span = float | Callable[[Any, Any, Any], float]
_METRICS: dict[str, Callable[[float], Any]] = {
    "euclidean": float,
    "moore": Moore,
    "von neumann": VonNeumann,
}
_KEYED = {"best": Best, "all-best": AllBest, "prorata": Weighted}


def load_ioda(
    interactions: File,
    matrix: File,
    families: Families,
    *,
    durations: Span | Mapping[str, Span] = 1.0,
    when_busy: str | Mapping[str, str] = SKIP,
    patience: Span | Mapping[str, Span] | None = None,
    interruptible: bool | Iterable[str] = False,
    metric: str = "euclidean",
    update_every: float = 1.0,
) -> "IodaMatrix":
    """Read the two files of an IODA NetLogo model, for `Model(m.rows, ..., updates=m.updates)`.

    `families` lists families named after the breeds (Wolf for wolves), or maps breeds to families.
    Their methods and fields are the primitives: `not-carrying?` is `not_carrying`.

    `durations`, `when_busy` and `patience` are one value for all interactions, or a mapping by
    name in which those left out take 1, SKIP and no limit. `interruptible` is True, or names.
    `metric` is "euclidean", "moore" or "von neumann". UPDATE rows run each `update_every`.

    Text that counts for nothing, such as the `b` of `condition a, b`, gives a UserWarning.
    """
    blocks, in_blocks = read_blocks(interactions)
    entries, in_entries = read_entries(matrix, blocks)
    _warn([*in_blocks, *in_entries])
    if isinstance(interruptible, Iterable) and not isinstance(interruptible, Mapping):
        names = [interruptible] if isinstance(interruptible, str) else interruptible
        interruptible = dict.fromkeys(names, True)
    binder = Binder(
        blocks,
        Breeds(families),
        _by_name(durations, "durations", blocks, check_span),
        _by_name(when_busy, "when_busy", blocks, _check_when_busy),
        _by_name(patience, "patience", blocks, _check_patience),
        _by_name(interruptible, "interruptible", blocks, _check_flag),
        checks.one_of(re.sub("(?i)von.?neumann", "von neumann", str(metric)), _METRICS, "metric"),
        checks.positive(update_every, "update_every"),
    )
    return IodaMatrix(binder, entries)


def _warn(findings: list[Finding]) -> None:
    # Not a ModelWarning: the commands silence those, as a run's summary repeats them.
    for finding in findings:
        warnings.warn(str(finding), stacklevel=3)


def _by_name(
    given: Any, what: str, blocks: Blocks, check: Callable[[Any, str], object]
) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        check(given, what)
        return dict.fromkeys(blocks, given)
    values: dict[str, Any] = {}
    for name, value in given.items():
        if (key := str(name).lower()) not in blocks:
            advice = suggest(name, (block.name for block in blocks.values()))
            raise ModelError(f"{what} names {name!r}, which is no interaction. {advice}")
        if key in values:
            raise ModelError(f"{what} names {blocks[key].name} twice.")
        check(value, f"{what}[{name!r}]")
        values[key] = value
    return values


def _check_when_busy(value: Any, what: str) -> None:
    checks.one_of(value, WhenBusy, what)


def _check_patience(value: Any, what: str) -> None:
    if value is not None:
        check_span(value, what)


def _check_flag(value: Any, what: str) -> None:
    if not isinstance(value, bool):
        raise ModelError(f"{what} must be True, False or a list of names, not {value!r}.")


class IodaInteraction(Interaction):
    """A block, bound to the families of one row."""

    entry: MatrixEntry

    def _evsim_hooks(self) -> RowHooks:
        return RowHooks(NotCompiled("IODA files", "Write each interaction as a class"))


@dataclass(frozen=True)
class Binder:
    blocks: Blocks
    breeds: Breeds
    durations: dict[str, Span] = field(default_factory=dict)
    when_busy: dict[str, str] = field(default_factory=dict)
    patience: dict[str, Span | None] = field(default_factory=dict)
    interruptible: dict[str, bool] = field(default_factory=dict)
    metric: str = "euclidean"
    update_every: float = 1.0

    def bind(self, entries: list[MatrixEntry]) -> list[Row | Update | None]:
        """A removal needs no row of its own."""
        families = self.breeds.resolve(entries, self.blocks)
        return [None if entry.removal else self._row(entry, families) for entry in entries]

    def _row(self, entry: MatrixEntry, families: dict[str, type[Agent]]) -> Row | Update:
        source, target = families[entry.source], families[entry.target] if entry.target else None
        interaction = self._interaction(entry, source, target)
        if entry.update:
            return Update(source, interaction, self.update_every, entry.priority)
        if target is None:
            return Row(source, interaction, priority=entry.priority)
        reach = None if entry.distance == inf else _METRICS[self.metric](entry.distance)
        within: Within = reach
        if hasattr(source, PERCEPTION):
            within = Perceived(Primitive(source, PERCEPTION), reach)
        name = entry.interaction
        busy, patience = self.when_busy.get(name, SKIP), self.patience.get(name)
        choice = _choice(entry, source)
        return Row(source, interaction, target, entry.priority, within, busy, patience, **choice)

    def _interaction(self, entry: MatrixEntry, source: type, target: type | None) -> Interaction:
        def steps(words: Iterable[Word]) -> tuple[Call, ...]:
            return tuple(
                (primitive_of(family, word.name), word.on_target, word.negated)
                for word in words
                if (family := target if word.on_target else source)
            )

        block = self.blocks[entry.interaction]
        methods: dict[str, Any] = {"effect": Actions(steps(block.actions))}
        for name, lines in (("trigger", block.triggers), ("prerequisite", block.conditions)):
            if lines:
                source_first = (sorted(line, key=lambda word: word.on_target) for line in lines)
                methods[name] = Tests(tuple(map(steps, source_first)))
        return IodaInteraction(
            name=block.name,
            entry=entry,
            occupancy=EXCLUSIVE if block.exclusive else PARALLEL,
            duration=self.durations.get(entry.interaction, 1.0),
            interruptible=self.interruptible.get(entry.interaction, False),
            **methods,
        )


def _choice(entry: MatrixEntry, source: type) -> dict[str, Any]:
    policy, choose = entry.policy, None
    if policy == "number":
        return {"count": (entry.least, entry.most)}
    if entry.key:
        keyed = _KEYED.get(policy)
        choose = keyed(Key(entry.key)) if keyed else Filtered(primitive_of(source, entry.key))
    return {
        "count": ALL if policy in ("all", "all-best", "filter") else 1,
        "choose": BY_INTERACTION if policy == "random-int" else choose,
    }


class IodaMatrix:
    """What `load_ioda` gives: `rows` and `updates` for a `Model`, and `patch`."""

    def __init__(self, binder: Binder, entries: list[MatrixEntry]) -> None:
        self._binder = binder
        kept, redundant = net_entries(entries)
        bound = binder.bind(kept + [entry for entry in redundant if entry.removal])
        self.rows = [row for row in bound if isinstance(row, Row)]
        self.updates = [row for row in bound if isinstance(row, Update)]

    def patch(self, matrix: File) -> Callable[[World], None]:
        """Read and check another matrix file. Gives a function that applies it to a world.

        Call that from a primitive or a timer: `world.at(50, loaded.patch("winter.txt"))`.
        """
        entries, findings = read_entries(matrix, self._binder.blocks)
        _warn(findings)
        return Patch([*zip(entries, self._binder.bind(entries), strict=True)])


@dataclass(frozen=True)
class Patch:
    changes: list[tuple[MatrixEntry, Row | Update | None]]

    def __call__(self, world: World) -> None:
        # By their fields, as the world's rows may come from another patch or from a checkpoint.
        known: dict[MatrixEntry, Row | Update] = {}
        rows: list[Row | Update] = [rule.row for rule in world._evsim.matrix.rules]
        rows += world._evsim.updates.actions
        for each in rows:
            action = each.interaction if isinstance(each, Row) else each.action
            if isinstance(action, IodaInteraction):
                known[action.entry] = each
        for entry, row in self.changes:
            if row is not None:
                world.add_row(known.setdefault(entry, row))
            elif entry in known:
                world.remove_row(known.pop(entry) if entry.update else known[entry])
