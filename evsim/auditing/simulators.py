"""Makes records of the rows that Ciw and simmer write."""

import numpy as np

from evsim.auditing.rows import Bools, Floats, Rows, Texts, option
from evsim.model.errors import EvsimError, brief

_MOST_UNITS = 5_000_000  # Records made from simmer's counts.
_CURE = "The table of get_mon_resources() does say."


def from_ciw(rows: Rows) -> Rows:
    """A server is held until its customer leaves, which is after any time blocked."""
    customer, node = rows.texts["source"], rows.texts["resource"]
    decided, end = rows.numbers["decided"], rows.numbers["end"]
    # A service that goes on after an interruption has the first arrival's date again.
    order = np.lexsort((end, decided, node.codes, customer.codes))
    before, after = order[:-1], order[1:]
    again = (customer.codes[before] == customer.codes[after]) & (decided[before] == decided[after])
    again &= node.codes[before] == node.codes[after]
    again &= ~(rows.numbers["start"][after] < end[before])
    decided[after[again]] = end[before[again]]

    rows.texts["source"] = customer.renamed("customer {}".format)
    rows.texts["resource"] = node.renamed("node {}".format)
    rows.texts.setdefault("interaction", rows.texts["resource"])
    if server := rows.texts.get("server"):
        size = len(server.values)
        pairs, codes = np.unique(node.codes * size + server.codes, return_inverse=True)
        names = ((node.values[pair // size], server.values[pair % size]) for pair in pairs.tolist())
        rows.texts["server"] = Texts([*names], codes).renamed(_server)
    return rows


def _server(ids: tuple[str, str]) -> str:
    """Ciw counts from 1, and its False for no server may have been saved as 0."""
    node, server = ids
    return "" if server in ("", "0") else f"node {node} server {server}"


def from_simmer_arrivals(rows: Rows) -> Rows:
    """`start_time` is when an arrival joined the queue. Its service began `activity_time` before
    the end, unless it paused meanwhile.
    """
    _check_one_replication(rows)
    rows = rows.take(np.flatnonzero(rows.numbers["decided"] != -1))  # Yet to arrive.
    decided, end = rows.numbers["decided"], rows.numbers["end"]
    active = rows.numbers.pop("duration")
    rows.fill("occupancy", "kept")  # An arrival may hold several resources.
    if "resource" not in rows.texts:
        rows.fill("interaction", "in the system")
        rows.numbers["start"] = rows.numbers.pop("decided")
        rows.warnings.append(
            "This table has no resources to check. Save get_mon_resources(), or "
            "get_mon_arrivals(per_resource = TRUE)."
        )
        return rows
    resource = rows.texts["resource"]
    rows.texts.setdefault("interaction", resource)
    slack = 1e-8 + 1e-12 * end  # monitor_csv writes few digits.
    rows.refuse(
        end - active < decided - slack, "activity_time is more than the time from the start."
    )
    at_once = end - active <= decided + slack
    start = np.where(at_once, decided, np.where(active > 0, end - active, np.nan))
    paused = _waits_while_holding(rows, ~at_once & ~np.isnan(end))
    unknown = np.zeros(len(rows), np.bool_)
    for code, name in enumerate(resource.values):
        own = resource.codes == code
        waited = own & ~at_once & ~np.isnan(start)
        # Whoever waited and never paused began just as another left.
        ends = np.sort(end[own])
        freed = ends[np.searchsorted(ends, (start - slack)[waited])]
        if paused[waited].any() or (freed > (start + slack)[waited]).any():
            unknown |= own
            rows.warnings.append(
                f"This table does not say when {brief(name)} was in use, as some arrivals paused "
                f"while they held it, or its capacity changed. {_CURE}"
            )
        start[waited] = freed
    rows.numbers["start"] = np.where(unknown, np.nan, start)
    rows.start_unknown = unknown
    rows.warn(np.isnan(end), "Rows with no end_time may or may not have started, and hold nobody")
    return rows


def from_simmer_resources(rows: Rows) -> Rows:
    """A record for each unit that is taken, and one off duty for each that the capacity lacks."""
    _check_one_replication(rows)
    time, busy, capacity = (rows.numbers[role] for role in ("time", "busy", "capacity"))
    rows.refuse(np.isnan(time + capacity) | ~(busy >= 0), "time, server or capacity is missing.")
    capacity = np.where(capacity == -1, np.inf, capacity)
    source = rows.texts["source"]
    made: list[tuple[int, bool, float, float]] = []  # A row, whether off duty, start and end.
    for code in range(len(source.values)):
        own = np.flatnonzero(source.codes == code)
        own = own[np.argsort(time[own], kind="stable")]
        most = allowed = max(float(capacity[own].max()), 1)
        taken: dict[bool, list[tuple[int, float]]] = {False: [], True: []}
        # A first row that nobody caused is a change of capacity, from one that is not stated.
        if most < np.inf and busy[own[0]] + rows.numbers["queue"][own[0]] == 0:
            _check_units(rows, len(made) + most)
            taken[True] = [(int(own[0]), 0.0)] * int(most)
        last = own[np.append(np.diff(time[own]) > 0, True)]
        for row, now, count, stated in zip(
            last.tolist(),
            *(column[last].tolist() for column in (time, busy, capacity)),
            strict=True,
        ):
            allowed = max(stated, min(count, allowed))  # Work may go on after the capacity falls.
            for off, wanted in ((False, count), (True, most - allowed if most < np.inf else 0)):
                _check_units(rows, len(made) + wanted)
                units = taken[off]
                made += [(first, off, since, now) for first, since in units[int(wanted) :]]
                units[int(wanted) :] = [(row, now)] * (int(wanted) - len(units))
        made += [(row, off, since, np.nan) for off in taken for row, since in taken[off]]
        capacity[own] = most
    table: Floats = np.array(made, np.float64).reshape(-1, 4)
    which = table[:, 0].astype(np.int64)
    records = rows.take(which)
    records.numbers = {"start": table[:, 2], "end": table[:, 3], "capacity": capacity[which]}
    records.texts["occupancy"] = Texts(["exclusive", "off duty"], table[:, 1].astype(np.int64))
    records.texts["interaction"] = records.texts["source"]
    return records


def _waits_while_holding(rows: Rows, waited: Bools) -> Bools:
    """The rows during which the same arrival queued for something else."""
    source, decided, end = rows.texts["source"].codes, rows.numbers["decided"], rows.numbers["end"]
    order = np.lexsort((decided, source))
    order = order[waited[order]]
    outer, inner = order[:-1], order[1:]
    nested = (source[outer] == source[inner]) & (decided[inner] < end[outer])
    found = np.zeros(len(rows), np.bool_)
    found[outer[nested]] = True
    found[inner[nested & (decided[outer] == decided[inner])]] = True
    return found


def _check_one_replication(rows: Rows) -> None:
    if (runs := rows.texts.get("replication")) and len(runs.values) > 1:
        first = runs.values[0] if runs.values[0].isdecimal() else "N"
        raise rows.error(
            runs.codes > 0,
            f"another replication begins, of {len(runs.values):,}, and each has its own clock. "
            f"Pick one with {option(f'where replication={first}')}.",
        )


def _check_units(rows: Rows, units: float) -> None:
    if units > _MOST_UNITS:
        raise EvsimError(f"{rows.file} takes more than {_MOST_UNITS:,} units, which is the limit.")
