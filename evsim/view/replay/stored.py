"""A run folder as a document of its ledger and measures, with no code run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from evsim.engine.history.records import KEPT, Record
from evsim.engine.output.result import Result
from evsim.engine.settings import ENGINES
from evsim.model.interaction import EXCLUSIVE, INSTANT, OFF_DUTY
from evsim.view.replay import document
from evsim.view.replay.catalog import PALETTE, plain
from evsim.view.replay.document import MOST_EVENTS, MOST_SAMPLES, TooLarge, Window
from evsim.view.replay.records import overlaps, page_record


def from_trace(run: Mapping[str, Any], stored: Result, window: Window, why: str) -> dict[str, Any]:
    """A document of what the folder itself holds."""
    records = [*_within(stored, window)]
    kinds = {_kind(r): r.occupancy for r in records if r.occupancy != KEPT}
    kinds |= {_kind(r): str(EXCLUSIVE) for r in records if _kind(r) not in kinds}
    index = {kind: number for number, kind in enumerate(kinds)}
    targeted = {_kind(r) for r in records if r.targets}
    holding = ENGINES[run["engine"]]
    first_seen: dict[int, float] = {}
    for r in records:
        for agent in (r.source, *r.targets):
            first_seen.setdefault(agent, max(r.decided, window.start))
    sampled = [window.start <= time <= window.until for time in stored.series["time"]]
    if sum(sampled) > MOST_SAMPLES + 1:
        raise TooLarge(
            f"One page holds {MOST_SAMPLES:,} samples. Show a shorter window, with --from and "
            "--until."
        )
    unknown = dict.fromkeys(("reach", "count", "when_busy", "duration", "queue"), "")
    chunk = {
        **{
            name: []
            for name in ("gone", "parts", "moves", "changes", "look_changes", "decisions", "queue")
        },
        "from": window.start,
        "to": window.until,
        "region": None,
        "families": [{"name": "Agent", "parents": [], "defaults": {}, "look": 0}],
        "looks": [{"colour": PALETTE["blue"], "shape": "circle", "size": None, "label": None}],
        "rows": [
            {
                **unknown,
                "index": index[kind],
                "source": 0,
                "interaction": kind[0],
                "targets": [0] if kind in targeted else [],
                "priority": None,
                "occupancy": occupancy,
                "holds": occupancy != INSTANT
                and (occupancy == EXCLUSIVE if holding is None else holding),
                "spans": [] if occupancy == OFF_DUTY else [[0, None]],
            }
            for kind, occupancy in kinds.items()
        ],
        "agents": [[agent, 0, time] for agent, time in first_seen.items()],
        "records": [page_record(r, index[_kind(r)], due=r.end) for r in records],
        **overlaps(records),
        "series": {
            name: [plain(value) for value, shown in zip(values, sampled, strict=True) if shown]
            for name, values in stored.series.items()
        },
    }
    step = None if run["engine"] == "event" else run["step"]
    engine = document.describe_engine(
        run["engine"], run["effects"], step, run["seed"], run["schedule"]
    )
    notice = f"Only the trace and the measures are shown. The run was not repeated: {why}."
    return document.heading(Path(run["scenario"] or "run").stem, "", None) | {
        "measures": [name for name in stored.series if name != "time"],
        "notices": [notice, *stored.warnings],
        "runs": [engine | {"trace_only": True, "chunks": [chunk]}],
    }


def _kind(record: Record) -> tuple[str, bool]:
    """A reason for being off duty may have an interaction's name."""
    return record.interaction, record.occupancy == OFF_DUTY


def _within(stored: Result, window: Window) -> Iterator[Record]:
    found = 0
    for record in stored.trace:
        if record.decided > window.until:
            return
        if record.end is None or record.end >= window.start:
            if (found := found + 1) > MOST_EVENTS:
                raise TooLarge(
                    f"One page holds {MOST_EVENTS:,} records. Show a shorter window, such as "
                    f"--from {window.start:g} --until {(window.start + record.decided) / 2:.3g}."
                )
            yield record
