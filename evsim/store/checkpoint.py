"""Checkpoint files: a paused simulation with its model's code, its series and its trace."""

import gc
import io
import json
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from evsim.engine.settings import Settings, check_settings
from evsim.model.errors import EvsimError, ModelError
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.store.formats import check_format, check_writable, replacing, to_json
from evsim.store.revision import revise_rows
from evsim.store.snapshot import Reader, Writer, reseed
from evsim.version import __version__

CHECKPOINT_FORMAT = 1
HEADER, STATE, RECORDS, LIVES = "checkpoint.json", "state.pickle", "records.jsonl", "lives.jsonl"
_PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
_BATCH = 4096  # Rows to a line.


@dataclass(frozen=True)
class Origin:
    """What the command line saves beside a run, to describe it and to build it with changes."""

    setup: Mapping[str, Any]  # As in run.json.
    build: Callable[..., Model]  # The scenario's `model`.


def save_checkpoint(simulation: Simulation, path: str | os.PathLike[str]) -> None:
    """Save a simulation between two calls of `run`, with all that is under way.

    The file is written whole or not at all. It may replace a checkpoint, and no other file.
    """
    write_checkpoint(simulation, Path(path), None)


def load_checkpoint(
    path: str | os.PathLike[str],
    seed: int | None = None,
    model: Model | None = None,
    compiled: bool = False,
) -> Simulation:
    """The saved simulation, ready to go on. Each call gives a copy that shares nothing.

    For a what-if, `seed` gives it other random numbers from here on, and `model`, the same model
    built with other parameters, gives its rows their new values. `compiled` goes on as machine
    code, however the run began. Loading runs the code in the file, so load only what you trust.
    """
    if not (model is None or isinstance(model, Model)):
        raise ModelError(f"model must be a Model, not {model!r}.")
    rebuild = None if model is None else lambda origin: model
    return read_checkpoint(Path(path), seed, rebuild, compiled)[0]


def check_destination(path: Path) -> None:
    """Make sure, before any time is spent, that a checkpoint can be written there."""
    if path.is_dir():
        raise EvsimError(f"{path} is a folder. A checkpoint is one file.")
    check_writable(path, follow_link=True)
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if HEADER.encode() not in file.read(64):  # The name of the archive's first member.
                raise EvsimError(f"{path} is not a checkpoint, so it will not be replaced.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EvsimError(f"Cannot write {path}. {error.strerror}.") from None
    if not os.access(path.parent, os.W_OK):
        raise EvsimError(f"Cannot write {path}. Its folder is read-only.")


def write_checkpoint(simulation: Simulation, path: Path, origin: Origin | None) -> None:
    if not isinstance(simulation, Simulation):
        raise ModelError(f"A checkpoint is made from a Simulation, not {simulation!r}.")
    check_destination(path)
    if simulation._running or simulation._kernel.clock.reading:
        raise ModelError(
            "A simulation cannot be saved in the middle of an event. Save it between two calls "
            "of run."
        )
    header = {
        "format": CHECKPOINT_FORMAT,
        "version": __version__,
        "python": _PYTHON,
        "time": simulation.world.now,
        "settings": asdict(simulation._settings),
    }
    beside = origin and {"setup": dict(origin.setup), "build": origin.build}
    with (
        _without_collector(),
        replacing(path, follow_link=True) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(HEADER, to_json(header, indent=2))
        member: Any = archive.open(STATE, "w", force_zip64=True)
        with io.BufferedWriter(member, 2**16) as file:  # Speed: the pickles are many and small.
            writer = Writer(file, simulation)
            writer.write(beside)
        if simulation._settings.trace:
            _write_rows(archive, RECORDS, writer.source.records())
            _write_rows(archive, LIVES, writer.source.lives())
        del writer  # The first collection then frees its copies, which a later one may not reach.


def read_checkpoint(
    path: Path, seed: int | None, rebuild: Callable[[Origin | None], Model] | None, compiled: bool
) -> tuple[Simulation, Origin | None]:
    def revise(model: Model, rows: list[Any], beside: Any) -> None:
        if rebuild is not None:
            revise_rows(model, rebuild(beside and Origin(**beside)), rows)

    with _open(path) as archive:
        settings = Settings(**_header(path, archive)["settings"])
        if seed is not None:
            check_settings(settings.engine, seed, settings.effects, 1, 1, False)
        simulation = Simulation._empty(settings, compiled)
        member: Any = archive.open(STATE)
        with _without_collector(), io.BufferedReader(member) as file:
            reader = Reader(file, simulation)
            try:
                beside = reader.read(revise)
            except (ImportError, AttributeError) as error:
                raise EvsimError(
                    f"{path} needs code that it does not hold, and that is not here: {error}. "
                    "Load it where the modules that the model imports can be found."
                ) from None
        if settings.trace:
            reader.add_past(_read_rows(archive, RECORDS), _read_rows(archive, LIVES))
    if seed is not None:
        reseed(simulation, seed)
        simulation._settings = replace(settings, seed=seed)
    reader.get_ready()
    return simulation, beside and Origin(**beside)


@contextmanager
def _without_collector() -> Iterator[None]:
    """Speed: Python would search the growing heap for garbage again and again, and find none."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _open(path: Path) -> zipfile.ZipFile:
    """The archive, once every checksum in it has held."""
    if not path.is_file():
        raise EvsimError(f"There is no file {path}.")
    try:
        archive = zipfile.ZipFile(path)
        if archive.testzip() is None and {HEADER, STATE} <= {*archive.namelist()}:
            return archive
    except PermissionError as error:
        raise EvsimError(f"Cannot read {path}. {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        pass
    raise _damaged(path)


def _header(path: Path, archive: zipfile.ZipFile) -> Any:
    try:
        header = json.loads(archive.read(HEADER))
        check_format(path, header, CHECKPOINT_FORMAT)
        python, traced = header["python"], header["settings"]["trace"]
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None
    if traced and not {RECORDS, LIVES} <= {*archive.namelist()}:
        raise _damaged(path)
    if python != _PYTHON:
        raise EvsimError(
            f"{path} was saved by {python} and holds code for it, but this is {_PYTHON}. "
            f"Resume it with {python}."
        )
    return header


def _damaged(path: Path) -> EvsimError:
    return EvsimError(f"{path} is damaged, cut short, or not an evsim checkpoint.")


def _write_rows(archive: zipfile.ZipFile, name: str, rows: Iterator[Any]) -> None:
    with archive.open(name, "w", force_zip64=True) as file:
        while batch := [*islice(rows, _BATCH)]:
            file.write(json.dumps(batch, separators=(",", ":")).encode() + b"\n")


def _read_rows(archive: zipfile.ZipFile, name: str) -> Iterable[Any]:
    with archive.open(name) as file:
        for line in file:
            yield from json.loads(line)
