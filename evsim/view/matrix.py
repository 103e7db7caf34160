"""The interaction matrix in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evsim.engine.layers import row_hooks
from evsim.model.distribution import describe_length
from evsim.model.interaction import INSTANT, PARALLEL, occupancy_of
from evsim.model.model import Model
from evsim.model.policy import describe_count, describe_policy
from evsim.model.reach import describe_reach
from evsim.model.row import QUEUE, SKIP, WAIT, Row, Update

CORNER, NO_TARGET = "source \\ target", "no target"
UPDATES = "(updates)"


def describe_row(row: Row) -> dict[str, Any]:
    """What every view of the matrix says of a row, besides its families."""
    interaction, duration = row.interaction, row.interaction.duration or 0
    count = "" if row.count == 1 else f"{describe_count(row.count)} targets"
    return {
        "interaction": interaction.name,
        "priority": row.priority if row.rate is None else None,
        "rate": describe_rate(row),
        "reach": describe_reach(row.within),
        "count": ", ".join(filter(None, [count, describe_policy(row.choose)])),
        "when_busy": str(row.when_busy),
        "occupancy": occupancy_of(interaction, row.rate),
        "duration": describe_length(duration),
        "queue": ", ".join(_queue_options(row)),
    }


def _queue_options(row: Row) -> Iterator[str]:
    """Those that differ from the default."""
    if row.urgency != 0:
        yield f"urgency {describe_length(row.urgency)}"
    if row.preempts:
        yield "pre-empts"
    if not row.reserve:
        yield "reserves nothing"
    if row.linger is not None:
        yield f"lingers {describe_length(row.linger)}"
    if row.interaction.after_interrupt is not None:
        yield f"{str(row.interaction.after_interrupt).lower()}s if interrupted"


def _target_name(row: Row) -> str | None:
    return " + ".join(family.__name__ for family in row.families) or None


def describe_rate(row: Row) -> str:
    if callable(row.rate):
        return f"varies, up to {row.max_rate:g}"
    return "" if row.rate is None else f"{row.rate:g}"


@dataclass(frozen=True)
class Matrix:
    """`cells[i][j]` has the rows from `sources[i]` to `targets[j]`, highest priority first.

    A target of None stands for the rows that have none, and comes first. Updates come last.
    """

    sources: list[str]
    targets: list[str | None]
    cells: list[list[list[dict[str, Any]]]]
    processes: list[dict[str, str]]  # Each one's `name` and `summary`.

    @property
    def headers(self) -> list[str]:
        return [CORNER, *(target or NO_TARGET for target in self.targets)]


def matrix_of(model: Model) -> Matrix:
    rows = [row for row in model.matrix if row_hooks(row.interaction).listed]
    everything: list[Row | Update] = [*rows, *model.updates]
    sources = [*dict.fromkeys(row.source for row in everything)]
    # Families come in one order on both axes, so that those acting on their own kind line up.
    targeted = {row.target: _target_name(row) for row in rows}
    targets = [each for each in dict.fromkeys([None, *sources, *targeted]) if each in targeted]
    cells: list[list[list[dict[str, Any]]]] = [[[] for _ in targets] for _ in sources]
    for row in sorted(rows, key=lambda row: -row.priority):
        told = describe_row(row) | _details(row)
        cells[sources.index(row.source)][targets.index(row.target)].append(
            told | {"summary": _summary(row, told)}
        )
    names = [targeted[each] for each in targets]
    if model.updates:
        names.append(UPDATES)
        updates = sorted(model.updates, key=lambda update: -update.priority)
        for source, line in zip(sources, cells, strict=True):
            line.append([_describe_update(each) for each in updates if each.source is source])
    processes = [{"name": str(each), "summary": each._evsim_summary()} for each in model.processes]
    return Matrix([family.__name__ for family in sources], names, cells, processes)


def _describe_update(update: Update) -> dict[str, Any]:
    summary = f"priority {float(update.priority):g}, every {float(update.every):g}"
    told = {"interaction": update.name, "priority": update.priority, "every": update.every}
    return told | {"occupancy": "update", "summary": summary}


def _details(row: Row) -> dict[str, Any]:
    patience = row.patience
    return {
        "patience": "" if patience is None else describe_length(patience),
        "interruptible": bool(row.interaction.interruptible),
        "keeps": bool(row.interaction.keeps),
    }


def _summary(row: Row, told: dict[str, Any]) -> str:
    """What a cell says under the interaction's name. Whatever has no bearing is left out."""
    words = [f"rate {told['rate']}" if told["rate"] else f"priority {float(row.priority):g}"]
    if told["occupancy"] == INSTANT:
        return ", ".join(filter(None, [*words, INSTANT, told["reach"]]))
    words.append(f"duration {told['duration']}")
    if row.target is not None:
        words += [told["occupancy"], told["count"], told["reach"]]
        if row.when_busy != SKIP:
            # Only the engine `single` holds a parallel target.
            where = " on the single engine" * (told["occupancy"] == PARALLEL)
            words.append(f"{told['when_busy']}s if busy{where}")
        if row.when_busy in (WAIT, QUEUE) and told["patience"]:
            words.append(f"patience {told['patience']}")
        if row.when_busy in (WAIT, QUEUE) and row.triage is not None:
            words.append("triage")
    words += [flag for flag in ("interruptible", "keeps") if told[flag]]
    words.append(told["queue"])
    return ", ".join(filter(None, words))
