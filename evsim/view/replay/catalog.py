"""The page's tables of families, looks and rows, and its spelling of a field's value."""

import math
import reprlib
from collections.abc import Callable, Sized
from dataclasses import asdict
from enum import Enum
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.state import Family, Rule
from evsim.files.privacy import LONGEST_PATH, without_folders
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, add_context, suggest
from evsim.model.look import Look
from evsim.view.matrix import describe_row

if TYPE_CHECKING:
    from evsim.view.replay.bodies import Bodies

# Okabe and Ito's colours, which stay apart under colour blindness, in the order of use.
PALETTE = {
    "blue": "#0072b2",
    "orange": "#e69f00",
    "green": "#009e73",
    "red": "#d55e00",
    "purple": "#cc79a7",
    "sky": "#56b4e9",
    "yellow": "#f0e442",
}
_ACTIVE, _PASSIVE = ("circle", "arrow", "star"), ("square", "diamond")
_GROUND = "#e4e7e1"


class _Short(reprlib.Repr):
    """Folders go first: once its middle is cut out, a path can no longer be recognised."""

    def repr_str(self, x: str, level: int) -> str:
        return super().repr_str(without_folders(x[:LONGEST_PATH]), level)

    def repr_instance(self, x: Any, level: int) -> str:
        try:
            text = without_folders(repr(x)[:LONGEST_PATH])
        except Exception:
            return f"<{type(x).__name__}>"
        return text if len(text) <= self.maxother else f"{text[: self.maxother - 3]}..."


_SHORT = _Short()
_SHORT.maxstring = _SHORT.maxother = 80


def plain(value: Any) -> Any:
    """A field's value as the page shows it."""
    if value is None or isinstance(value, bool | np.bool_):
        return value if value is None else bool(value)
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, Integral):
        return int(value) if abs(int(value)) < 2**53 else _SHORT.repr(value)
    if isinstance(value, Real):
        return float(f"{float(value):.7g}") if math.isfinite(value) else str(value)
    return (
        without_folders(value[:LONGEST_PATH])[:500]
        if isinstance(value, str)
        else _SHORT.repr(value)
    )


def is_shown(field: str, rules: Sized) -> bool:
    """Whether the page lists this field of an agent that has these rules."""
    return field[0] != "_" and field != "heading" and (field != "idle" or len(rules) > 0)


class Catalog:
    """Numbers families and looks as they are met, and gives each to the page once."""

    def __init__(self, kernel: AnyKernel, bodies: "Bodies | None") -> None:
        self._kernel, self._matrix, self._bodies = kernel, kernel.matrix, bodies
        self._families: dict[Family, int] = {}
        self._looks: dict[tuple[Look, Family, float | None], int] = {}
        self._defaults: dict[Family, Look] = {}
        self.styles: dict[Family, Look | Callable[[Any, Any], Look] | None] = {}
        self._rows: dict[int, dict[str, Any]] = {}
        self._spans: dict[Rule, list[list[Any]]] = {}
        self._new: dict[str, list[Any]] = {"families": [], "looks": []}
        self.default_looks: dict[Family, int] = {}
        self.default_values: dict[Family, dict[str, Any]] = {}
        for rule in kernel.matrix.rules:
            self.note_row(rule)

    def family(self, family: Family) -> int:
        if family not in self._families:
            parents = [self.family(f) for f in family.lineage[1:] if f.cls is not Agent]
            looks = self._matrix.model.looks
            style = next((looks[f.cls] for f in family.lineage if f.cls in looks), None)
            if style is None and self._bodies:
                style = self._bodies.style(family)
            self.styles[family], self._defaults[family] = style, self._default(family)
            self._families[family] = len(self._families)
            look = self.number(style if isinstance(style, Look) else Look(), family)
            defaults = family.fields.shared.items()
            values = {name: plain(v) for name, v in defaults if is_shown(name, family.levels)}
            self.default_looks[family], self.default_values[family] = look, values
            self._new["families"].append(
                {"name": family.cls.__name__, "parents": parents, "defaults": values, "look": look}
                | (self._bodies.of_family(family) if self._bodies else {})
            )
        return self._families[family]

    def note_row(self, rule: Rule) -> None:
        """Follow whether anybody has the row."""
        if not rule.hooks.listed:
            return
        members = self._matrix.family(rule.row.source).members
        present = any(rule.scopes.values()) or any((a.own_rules or {}).get(rule) for a in members)
        spans, now = self._spans.setdefault(rule, []), self._kernel.clock.tick
        if spans and spans[-1][1] is None:
            spans[-1][1] = None if present else now
        elif present:
            spans.append([now, None])

    def look(self, agent: Any) -> int:
        """Call it only while the world is read-only."""
        style = self.styles[agent.family]
        tracker = self._kernel.population.tracker
        zone = tracker.radius_of(agent.agent) if tracker else None
        if style is None or isinstance(style, Look):
            if zone is not None:
                return self.number(style or Look(), agent.family, zone)
            return self.default_looks[agent.family]
        try:
            if not isinstance(look := style(agent.agent, self._kernel.world), Look):
                raise ModelError(f"A function in looks must return a Look, not {look!r}.")
            return self.number(look, agent.family, zone)
        except Exception as error:
            add_context(
                error, f"in the look of {agent.agent!r} at time {self._kernel.world.now:.12g}"
            )
            raise

    def number(self, look: Look, family: Family, zone: float | None = None) -> int:
        if (number := self._looks.get((look, family, zone))) is None:
            given = {name: value for name, value in asdict(look).items() if value is not None}
            whole = asdict(self._defaults[family]) | given
            if zone is not None:
                whole |= {"zone": zone, "hidden": look.shape is None}
            if self._bodies:
                whole |= self._bodies.of_looks(family)
            self._new["looks"].append(whole | {"colour": _hex(whole["colour"])})
            number = self._looks[look, family, zone] = len(self._looks)
        return number

    def take(self, time: Callable[[int | None], float | None]) -> dict[str, list[Any]]:
        """The families, looks and rows that the page does not have yet."""
        rows = []
        for rule in self._matrix.rules:
            row, family = rule.row, self._matrix.family
            told = describe_row(row) | {
                "index": rule.index,
                "source": self.family(family(row.source)),
                "targets": [self.family(family(each)) for each in row.families],
                "most": min(rule.most, 2**53),
                "triage": row.triage is not None,
                "preempts": bool(row.preempts),
                "selective": rule.selective,
                "occupancy": rule.occupancy,
                "holds": rule.holds,
                "spans": [[time(since), time(until)] for since, until in self._spans.get(rule, ())],
            }
            if self._rows.get(rule.index) != told:
                rows.append(told)
                self._rows[rule.index] = told
        new, self._new = self._new, {"families": [], "looks": []}
        return new | {"rows": rows}

    def _default(self, family: Family) -> Look:
        space = self._matrix.model.space
        cells = space and math.ceil(space.width) * math.ceil(space.height)
        population = self._kernel.population
        if not family.levels and cells and 1 < cells <= population.count(family):
            x, y = (population.values(family, axis) for axis in "xy")
            if len(np.unique(x + 1j * y)) == cells:
                return Look(_GROUND, "cell")
        # By its place in the matrix, so that it is the same on every engine.
        rows = self._matrix.model.matrix
        targets = [cls for row in rows for cls in row.families]
        named = [*dict.fromkeys([row.source for row in rows] + targets)]
        place = named.index(family.cls) if family.cls in named else len(named) + family.number
        # With no space there is no heading, and an arrow has no room for an id.
        shapes = (_ACTIVE if space else ("circle",)) if family.levels else _PASSIVE
        return Look([*PALETTE][place % len(PALETTE)], shapes[place % len(shapes)])


def _hex(colour: str) -> str:
    from matplotlib import colors  # Speed: every command imports this module.

    colour = PALETTE.get(colour.lower(), colour)
    if not colors.is_color_like(colour):
        known = [*PALETTE, *colors.CSS4_COLORS]
        advice = suggest(colour, known).partition("The choices")[0]
        raise ModelError(f"{colour!r} is not a colour's name or '#rrggbb'. {advice}".strip())
    return colors.to_hex(colour)
