"""run.json: the scenario and settings that make a run again, and how the run went."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from evsim.engine.output.result import Result
from evsim.engine.output.statistics import TOO_OLD, Statistics
from evsim.engine.settings import EFFECTS, ENGINES, SCHEDULES
from evsim.engine.time.ticks import LAST_TIME
from evsim.files.formats import (
    as_plain,
    check_format,
    from_json,
    to_json,
)
from evsim.files.limits import MB, read_bytes
from evsim.files.privacy import values_without_folders
from evsim.model.errors import EvsimError
from evsim.version import __version__

RUN_FORMAT = 3  # Format 1 has only the random schedule, and 2 has no `resumes` and no duty.
LARGEST_DESCRIPTION = 100 * MB
CUT = "One of them was cut short or edited."


def for_others(description: Mapping[str, Any]) -> dict[str, Any]:
    """A description of a scenario's results, without the names of the modeller's folders."""
    plain: dict[str, Any] = as_plain(description)
    if plain.get("scenario"):
        plain["scenario"] = Path(plain["scenario"]).name
    return dict(values_without_folders(plain))


def describe_run(setup: Mapping[str, Any], result: Result) -> dict[str, Any]:
    """How the run was set up, and how it went."""
    return for_others(
        {
            "format": RUN_FORMAT,
            "version": __version__,
            **setup,
            "partial": result.partial,
            "reached": result.until,
            "interactions": result.interactions,
            "outcomes": result.outcomes,
            "conflicts": result.conflicts,
            "lost_writes": result.lost_writes,
            "warnings": result.warnings,
            **_describe_statistics(result._evsim_statistics),
        }
    )


def _describe_statistics(statistics: Statistics | str) -> dict[str, Any]:
    if isinstance(statistics, str):
        return {"statistics": None}
    return {"warmup": statistics.warmup, "statistics": statistics, "notes": statistics.notes}


def statistics_of(run: Mapping[str, Any]) -> Statistics | str:
    """From the contents of run.json. Or why it has none."""
    if "statistics" not in run:
        return TOO_OLD
    if run["statistics"] is None:
        return (
            "This run has no statistics, as an earlier evsim ran it compiled, or it went on from a "
            "checkpoint that had none. Run the model again from time 0."
        )
    return Statistics(run["statistics"], run["warmup"], run["reached"], run.get("notes", ()))


def is_time(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= LAST_TIME


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _all(kind: Any, test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda v: type(v) is kind and all(map(test, v.values() if kind is dict else v))


_REQUIRED: dict[str, Callable[[Any], bool]] = {
    "reached": is_time,
    "interactions": _is_count,
    "outcomes": _all(dict, _all(dict, _is_count)),
    "warnings": _all(list, lambda value: type(value) is str),
    "conflicts": _is_count,
    "lost_writes": _all(dict, _is_count),
    "partial": lambda value: type(value) is bool,
}
_SETUP: dict[str, Callable[[Any], bool]] = {
    "scenario": lambda value: value is None or type(value) is str,
    "parameters": lambda value: type(value) is dict,
    "seed": _is_count,
    "engine": [*ENGINES].__contains__,
    "schedule": lambda value: (
        value in SCHEDULES or _all(list, lambda name: type(name) is str)(value)
    ),
    "effects": EFFECTS.__contains__,
    "step": lambda value: is_time(value) and value > 0,
    "every": lambda value: is_time(value) and value > 1e-10,
}
_STATISTICS: dict[str, Callable[[Any], bool]] = {
    "warmup": is_time,
    "statistics": lambda value: (
        value is None or _all(dict, lambda each: each is None or type(each) in (int, float))(value)
    ),
    "notes": _REQUIRED["warnings"],
}
_SIZES = dict.fromkeys(
    (
        "records",
        "agent_samples",
        "transitions",
        "series_bytes",
        "agents_bytes",
        "transitions_bytes",
    ),
    _is_count,
)


def read_description(folder: Path, with_setup: bool = False) -> dict[str, Any]:
    """The contents of run.json."""
    path = folder / "run.json"
    if not path.is_file():
        raise EvsimError(f"{folder} is not a run folder: it has no run.json.")
    try:
        run = from_json(read_bytes(path, LARGEST_DESCRIPTION, "a run's description").getvalue())
        if type(run) is not dict or not _is_count(run.get("format")):
            raise ValueError("it lacks 'format', a whole number")
        check_format(path, run, RUN_FORMAT)
        run = {"schedule": "random", "conflicts": 0, "lost_writes": {}} | run
        needed = _REQUIRED | (_SETUP if with_setup else {})
        for key in [*needed, *["warmup"] * (run.get("statistics") is not None)]:
            if key not in run:
                raise ValueError(f"it lacks {key!r}")
        for key, test in (_REQUIRED | _SETUP | _STATISTICS | _SIZES).items():
            if key in run and not test(run[key]):
                raise ValueError(f"{key!r} cannot be {to_json(run[key]):.60}")
    except OSError as error:
        raise EvsimError(f"Cannot read {path}. {error.strerror}.") from None
    except ValueError as error:
        raise EvsimError(f"{path} is damaged: {error}.") from None
    return run


def check_counts(path: Path, run: Mapping[str, Any], records: int, holds: int) -> None:
    """Refuse a trace that has more or fewer records than the run's description says.

    `holds` of them are kept holds and spells off duty, which its outcomes leave out.
    """
    decided = sum(sum(counts.values()) for counts in run["outcomes"].values())
    for found, expected, what in (
        (records - holds, decided, "interactions and waits"),
        (records, run.get("records", records), "records"),
    ):
        if found != expected:
            raise EvsimError(
                f"{path} has {found:,} {what}, but run.json counts {expected:,}. {CUT}"
            )
