"""Frames: a whole live run at one moment, for when only some of its events can be recorded."""

import json
from typing import Any

import numpy as np

from evsim.view.replay.columns import Column, Members, everybody
from evsim.view.replay.recording import Recording
from evsim.view.replay.shown import shown_heading


class Frames:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._kernel = kernel = recording.simulation._evsim.kernel
        # Whether a frame has the agents, and not only the counts.
        self.draws = kernel.matrix.model.space is not None and kernel.population.motion is None
        self._frames: list[dict[str, Any]] = []
        self._sent: dict[tuple[int, str], Column] = {}  # In the last frame.

    def read(self) -> None:
        """Call it one tick after the frame's moment, so that its decisions have been taken."""
        kernel, sent = self._kernel, dict[tuple[int, str], Column]()
        totals = map(kernel.ledger.row_totals, kernel.matrix.rules)
        frame = {
            "at": self._recording.time(kernel.clock.tick - 1),
            "counts": [[each.running, each.waiting] for each in totals],
            "groups": [self._group(m, sent) for m in everybody(kernel)] if self.draws else None,
        }
        self._frames.append(frame)
        self._sent = sent

    def take(self) -> list[dict[str, Any]]:
        frames, self._frames = self._frames, []
        return frames

    def _group(self, members: Members, sent: dict[tuple[int, str], Column]) -> dict[str, Any]:
        catalog = self._recording.catalog
        family = catalog.family(members.family)

        def if_changed(name: str, column: Column) -> Column | None:
            sent[family, name] = column
            before = self._sent.get((family, name))
            return None if before is not None and np.array_equal(before, column) else column

        fields = []
        for name in members.fields:
            if name != "idle":  # Speed: a compiled run gives it only one agent at a time.
                column, values = _coded(members.shown(name))
                fields.append([name, if_changed(f".{name}", column), values])
        looks, heading = members.looks(catalog), members["heading"]
        if heading.dtype == object:
            heading = np.array([*map(shown_heading, heading)])
        columns = {
            "id": _narrow(members["id"]),
            "x": members["x"].astype(np.float32),
            "y": members["y"].astype(np.float32),
            "heading": heading.astype(np.float32),
            "look": _narrow(looks),
        }
        return {
            "family": family,
            "looks": np.flatnonzero(np.bincount(looks)).tolist(),
            "columns": {name: if_changed(name, column) for name, column in columns.items()},
            "fields": fields,
        }


def pack(reply: dict[str, Any]) -> bytes:
    """JSON, and if it has columns, a zero byte and then their bytes, each at a multiple of 8."""
    data = bytearray()

    def put(column: Column) -> list[Any]:
        data.extend(bytes(-len(data) % 8))
        place = [column.dtype.name, len(data), len(column)]
        data.extend(column.tobytes())
        return place

    text = json.dumps(reply, separators=(",", ":"), default=put).encode()
    return b"".join([text, bytes(8 - len(text) % 8), data]) if data else text


def _coded(column: Column) -> tuple[Column, list[Any] | None]:
    """Numbers, or else each value's place in a list."""
    if column.dtype == bool:
        return column.astype(np.uint8), [False, True]
    if column.dtype != object:
        return _narrow(column), None
    places: dict[tuple[type, Any], int] = {}  # With the type, as True == 1.
    codes = [places.setdefault((type(value), value), len(places)) for value in column]
    return _narrow(np.array(codes)), [value for _, value in places]


def _narrow(column: Column) -> Column:
    """In the smallest type that loses nothing."""
    with np.errstate(all="ignore"):
        for kind in (np.uint8, np.int16, np.int32, np.float32):
            if all((part.astype(kind) == part).all() for part in (column[-50:], column)):
                return column.astype(kind)
    return column.astype(np.float64)
