"""Output folders. What is already there is never overwritten."""

import tempfile
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from evsim.engine.records import COLUMNS
from evsim.engine.result import Result
from evsim.model.errors import EvsimError
from evsim.store.formats import to_json, write_csv
from evsim.version import __version__

RUN_FORMAT = 1
RUN_FILES = ("run.json", "series.csv", "trace.csv", "series.png")


def prepare_folder(folder: Path, names: Iterable[str]) -> None:
    """Make sure, before any time is spent, that files of these names can be written there."""
    if taken := [name for name in names if (folder / name).exists()]:
        raise EvsimError(
            f"{folder} already holds {', '.join(taken)}. Choose another folder, or delete that one."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "It is a file" if folder.is_file() else error.strerror
        raise EvsimError(f"Cannot use {folder} as a folder. {reason}.") from None


def describe_run(setup: Mapping[str, Any], result: Result) -> dict[str, Any]:
    """The contents of run.json: how the run was set up, and how it went."""
    return {
        "format": RUN_FORMAT,
        "version": __version__,
        **setup,
        "partial": result.partial,
        "reached": result.until,
        "interactions": result.interactions,
        "outcomes": result.outcomes,
        "warnings": result.warnings,
    }


def write_run(folder: Path, setup: Mapping[str, Any], result: Result) -> None:
    write_csv(folder / "series.csv", list(result.series), zip(*result.series.values(), strict=True))
    columns = attrgetter(*COLUMNS)
    write_csv(
        folder / "trace.csv",
        COLUMNS,
        (
            [" ".join(map(str, value)) if type(value) is tuple else value for value in columns(r)]
            for r in result.trace
        ),
    )
    # Last, so that a folder with this file is whole.
    text = to_json(describe_run(setup, result), indent=2)
    (folder / "run.json").write_text(text + "\n", encoding="utf-8")
