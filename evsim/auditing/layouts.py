"""Which column of a log plays which role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from evsim.auditing.rows import option
from evsim.files.sheets import NoHeader
from evsim.model.errors import EvsimError, brief, shortened, suggest

REQUIRED = ("interaction", "occupancy", "source", "targets", "start", "end")
ROLES: tuple[str, ...] = (*REQUIRED, "decided", "id", "resource", "capacity", "duration")
ROLES += ("time", "lifecycle", "instance")
WHERE = "where "  # Before the name of a column that picks rows, to make a role of it.


@dataclass(frozen=True)
class Layout:
    """Each role has its column's names, parted by |. A header is known by those that it `needs`."""

    name: str
    needs: dict[str, str]
    others: dict[str, str] = field(default_factory=dict)


OWN = Layout("evsim", {role: role for role in REQUIRED}, {"id": "id", "decided": "decided"})
CIW = Layout(
    "Ciw",
    {"source": "id_number", "resource": "node", "decided": "arrival_date"}
    | {"start": "service_start_date", "end": "exit_date"},
    {"server": "server_id"},
)
SIMMER_ARRIVALS = Layout(
    "simmer's arrivals",
    {"source": "name", "decided": "start_time", "end": "end_time", "duration": "activity_time"},
    {"resource": "resource", "replication": "replication"},
)
SIMMER_RESOURCES = Layout(
    "simmer's resources",
    {"source": "resource", "time": "time", "busy": "server", "queue": "queue"}
    | {"capacity": "capacity"},
    {"replication": "replication"},
)
SIMULATORS = (CIW, SIMMER_ARRIVALS, SIMMER_RESOURCES)
_XES = {"resource": "org:resource|resource", "lifecycle": "lifecycle:transition"}
_XES |= {"instance": "concept:instance"}
_DISCO = Layout(
    "Disco",
    {"source": "Case ID", "interaction": "Activity", "time": "Complete Timestamp"},
    _XES | {"start": "Start Timestamp", "resource": "Resource|org:resource"},
)
MAPPED = Layout("named columns", {}, {role: role for role in ROLES})
LAYOUTS = (
    OWN,
    *SIMULATORS,
    Layout(
        "XES",
        {"interaction": "concept:name", "time": "time:timestamp"},
        _XES | {"source": "case:concept:name", "start": "start_timestamp"},
    ),
    _DISCO,
    Layout(
        "bupaR",
        {"source": "case_id|CASE_concept_name", "interaction": "activity_id|activity"}
        | {"time": "timestamp|complete"},
        {"start": "start", "decided": "schedule", "resource": "resource_id|resource"}
        | {"lifecycle": "lifecycle_id|lifecycle", "instance": "activity_instance_id"},
    ),
    Layout(
        "bupaR",
        {"source": "patient", "interaction": "handling", "time": "time"}
        | {"lifecycle": "registration_type"},
        {"resource": "employee", "instance": "handling_id"},
    ),
    MAPPED,
)
ONE_TIME = (
    "gives only one time for each activity, so it cannot say what overlaps or what is in use. If "
    "a column has the starts, or says which rows are starts, name it with --column start=NAME or "
    f"{option('column lifecycle=NAME', 'columns')}."
)
_MOST_QUOTED = 40
_CONVERT = {
    ".xes": "It is XES: convert it with pm4py.read_xes(path).to_csv('log.csv').",
    ".xlsx": "It is a workbook: save its sheet as CSV in UTF-8.",
    ".gz": "It is compressed: unpack it.",
    ".zip": "It is compressed: unpack it.",
}


def choose(
    layout: Layout, given: Mapping[str, str], header: list[str]
) -> dict[str, list[int]] | None:
    """The positions of each role's columns, if the header has this layout and all that is given."""
    loosely = layout not in (OWN, MAPPED)
    known = {
        role: next(filter(None, (_named(header, n, loosely) for n in names.split("|"))), [])
        for role, names in (layout.needs | layout.others).items()
    }
    mapped = {role: _given(header, name) for role, name in given.items() if name}
    if not all(known[role] for role in layout.needs) or not all(mapped.values()):
        return None
    found = {role: [places] for role, places in known.items() if places and role not in given}
    found |= mapped
    if layout in SIMULATORS:
        if not found.keys() >= layout.needs.keys():
            return None
    else:
        found = _one_form(found, given)
        if _missing(found, given, layout):
            return None
    for places in (places for parts in found.values() for places in parts):
        # Disco repeats some of its columns among the attributes that follow.
        if len(places) > 1 and layout is not _DISCO:
            raise ValueError(f"two columns are named {header[places[0]].lower()!r}. Rename one.")
    return {role: [places[0] for places in parts] for role, parts in found.items()}


def no_layout(file: str, header: NoHeader, given: Mapping[str, str]) -> EvsimError:
    if advice := _CONVERT.get(PurePath(file).suffix.lower()):
        return EvsimError(f"{file} is not CSV. {advice}")
    if not header.cells:
        return EvsimError(f"{file} needs a header row, and must be saved as CSV in UTF-8.")
    place = f"{file}, line {header.line}: there is no column"
    among = f"among {quoted(header.cells)}."
    for name in given.values():
        if name and not _given(header.cells, name):
            close = suggest(name, filter(None, header.cells))
            close = close if close.startswith("Did") else "Give one of those."
            return EvsimError(f"{place} {brief(name)} {among} {close}")
    found = {role: [places] for role in ROLES if (places := _named(header.cells, role, False))}
    found |= {role: _given(header.cells, name) for role, name in given.items()}
    found = _one_form({role: p for role, p in found.items() if p}, given)
    missing = _missing(found, given, MAPPED)
    flags = " ".join(f"--column {role}=NAME" for role in missing)
    spare = [role for role in ("interaction", "resource") if role not in (*found, *missing)]
    return EvsimError(
        f"{place} {' or '.join(map(repr, missing))} {among} Say which is which with {flags} "
        "(columns= in read_log)."
        + (f" Name the {' and the '.join(spare)} in the same way, if there is one." * bool(spare))
        + (
            " If the start and the end are on separate rows, name the time and the lifecycle "
            "instead of those two." * ("start" in missing)
        )
    )


def quoted(header: list[str]) -> str:
    """Only so much, as the wrong file may have been named."""
    names = [name for name in header if name]
    more = f" and {len(names) - _MOST_QUOTED:,} more" * (len(names) > _MOST_QUOTED)
    return shortened(", ".join(map(brief, names[:_MOST_QUOTED])), 1200) + more


def _one_form(
    found: dict[str, list[list[int]]], given: Mapping[str, str]
) -> dict[str, list[list[int]]]:
    """A row is an event with a time, or else an activity with a start and an end."""
    unused = set() if "resource" in found or "capacity" in given else {"capacity"}
    if "lifecycle" in found and (given.get("lifecycle") or "start" not in found):
        unused |= {"start", "end", "duration", "decided"}
    else:
        unused |= {"lifecycle", "instance", "time"}
        if given.get("duration") and not given.get("end"):
            unused.add("end")
        elif "end" in found:
            unused.add("duration")
        elif "time" in found and "duration" not in found:
            found = found | {"end": found["time"]}
    return {role: parts for role, parts in found.items() if role not in unused}


def _missing(found: Mapping[str, object], given: Mapping[str, str], layout: Layout) -> list[str]:
    alone = "resource" in found and (layout is MAPPED or "source" in given)
    needed = [] if alone else ["source"]
    if "lifecycle" in found:
        needed.append("time")
    elif layout in (OWN, MAPPED):
        needed += ["start", "duration" if "duration" in found else "end"]
    # A misspelt column of targets must not pass for a log that has none.
    unmapped = given.keys().isdisjoint(ROLES) and found.keys() >= {*needed}
    excused = "resource" in found or "targets" in given
    if layout is MAPPED and (unmapped or "occupancy" in found) and not excused:
        needed.append("targets")
    return [role for role in needed if role not in found]


def _given(header: list[str], name: str) -> list[list[int]]:
    """For each part of a name such as date+time, the columns that have it."""

    def find(name: str) -> list[int]:
        exact = [place for place, cell in enumerate(header) if cell == name.strip()]
        return exact or _named(header, name, False) or _named(header, name, True)

    parts = [whole] if (whole := find(name)) else [find(part) for part in name.split("+")]
    return parts if all(parts) else []


def _named(header: list[str], name: str, loosely: bool) -> list[int]:
    """R and databases turn the spaces and colons of a name into dots or underscores."""

    def plain(text: str) -> str:
        return re.sub(r"[\s_.:-]+", "", text.lower()) if loosely else text.strip().lower()

    wanted = plain(name)
    return [place for place, cell in enumerate(header) if wanted and plain(cell) == wanted]
