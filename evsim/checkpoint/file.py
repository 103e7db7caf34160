"""Checkpoint files: a paused simulation with its model's code, its series and its trace."""

import gc
import io
import json
import os
import sys
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

from evsim.checkpoint import old_junctions, old_rows
from evsim.checkpoint import trust as signatures
from evsim.checkpoint.agent_tables import read_tables, write_tables
from evsim.checkpoint.fork import Fork, revise
from evsim.checkpoint.loading import Reader
from evsim.checkpoint.merging import Merge
from evsim.checkpoint.saving import Writer
from evsim.engine.output.summary import await_warmup
from evsim.engine.settings import Settings, check_settings, schedule_name
from evsim.engine.time.ticks import show, to_ticks
from evsim.files.formats import check_format, to_json
from evsim.files.writing import check_writable, replacing
from evsim.model.errors import EvsimError, ModelError
from evsim.model.model import Model
from evsim.pickling.originals import constant_classes
from evsim.pickling.unpickler import Loaded
from evsim.simulation import Simulation, new_run
from evsim.version import __version__

CHECKPOINT_FORMAT = 4
HEADER, STATE, CODE = "checkpoint.json", "state.pickle", "code.json"
RECORDS, LIVES = "records.jsonl", "lives.jsonl"
MOST_HEADER_BYTES = 2**16
_SETTINGS = ("engine", "seed", "effects", "step", "every", "trace")
_PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
_BATCH = 4096  # Rows to a line.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, KeyError)


@dataclass(frozen=True)
class Origin:
    """What the command line saves beside a run, to describe it and to build it with changes."""

    setup: Mapping[str, Any]  # As in run.json.
    build: Callable[..., Model]  # The scenario's `model`.


def save_checkpoint(simulation: Simulation, path: str | os.PathLike[str]) -> None:
    """Save a simulation between two calls of `run`, with all that is under way.

    The file is written whole or not at all. It may replace a checkpoint, and no other file. One
    that is further on in time is kept under another name.
    """
    path = Path(path)
    if not isinstance(simulation, Simulation):
        raise ModelError(f"A checkpoint is made from a Simulation, not {simulation!r}.")
    check_destination(path)
    further_on = (time := saved_time(path)) is not None and time > simulation._evsim.world.now
    if kept := write_checkpoint(simulation, path, None, keep_old=further_on):
        warnings.warn(f"{path} held a longer run, which is now in {kept}.", stacklevel=2)


def load_checkpoint(
    path: str | os.PathLike[str],
    seed: int | None = None,
    model: Model | None = None,
    compiled: bool = False,
    *,
    trust: bool = False,
    warmup: float | None = None,
) -> Simulation:
    """The saved simulation, ready to go on. Each call gives a copy that shares no state.

    For a what-if, `seed` gives it other random numbers from here on, and `model`, the same model
    built with other parameters, gives its rows and updates their new values. `compiled` goes on as
    machine code, however the run began. Loading runs the code in the file, so one that you did
    not save yourself needs `trust=True`. A new `warmup` must end after the saved time.
    """
    if not (model is None or isinstance(model, Model)):
        raise ModelError(f"model must be a Model, not {model!r}.")
    fork = None if model is None else lambda origin, loaded: Fork(model)
    simulation = read_checkpoint(Path(path), seed, fork, compiled, trust)[0]
    if warmup is not None:
        change_warmup(simulation, warmup)
    return simulation


def change_warmup(simulation: Simulation, warmup: float) -> None:
    run, tick = simulation._evsim, to_ticks(warmup, "warmup")
    if tick == run.settings.warmup:
        return
    if run.no_statistics:
        raise ModelError(f"A new warmup would have no effect. {run.no_statistics}")
    if tick <= (now := run.kernel.clock.tick):
        raise ModelError(
            f"A new warmup must end after time {show(now)}, when the run was saved: its statistics "
            f"cannot be split at {show(tick)}. Give a later one, or run again from time 0."
        )
    run.settings = run.kernel.settings = replace(run.settings, warmup=tick)
    await_warmup(run.kernel)


def reduce_simulation(simulation: Simulation) -> tuple[Any, ...]:
    return from_bytes, (type(simulation), to_bytes(simulation), simulation._evsim.compiled)


def to_bytes(simulation: Simulation) -> bytes:
    _write(simulation, file := io.BytesIO(), None)
    return file.getvalue()


def from_bytes(kind: type[Simulation], checkpoint: bytes, compiled: bool) -> Simulation:
    """What a pickled simulation calls. Whoever loads a pickle has already trusted it."""
    name = Path("The pickled simulation")
    with zipfile.ZipFile(io.BytesIO(checkpoint)) as archive:
        return _read(name, archive, _header(name, archive), kind, None, None, compiled)[0]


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


def saved_time(path: Path) -> float | None:
    """None unless it is a checkpoint that can be read. None of its code runs."""
    with suppress(*_DAMAGE, TypeError), zipfile.ZipFile(path) as archive:
        return float(_json(archive, HEADER)["time"])
    return None


def write_checkpoint(
    simulation: Simulation, path: Path, origin: Origin | None, keep_old: bool
) -> Path | None:
    """With `keep_old`, a checkpoint that is there gets another name, which is returned."""
    check_destination(path)
    with replacing(path, follow_link=True) as temporary:
        with temporary.open("rb+") as file:
            _write(simulation, file, origin)
            signatures.sign(file)
        return _keep(path) if keep_old and saved_time(path) is not None else None


def _keep(path: Path) -> Path:
    stem = f"{path.stem}-at-{saved_time(path):g}"
    names = (path.with_name(f"{stem}{f'-{n}' * (n > 1)}{path.suffix}") for n in count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    with replacing(kept, private=not path.stat().st_mode & 0o044, new=True) as temporary:
        temporary.write_bytes(path.read_bytes())
    return kept


def _write(simulation: Simulation, file: IO[bytes], origin: Origin | None) -> None:
    if simulation._evsim.in_event or simulation._evsim.kernel.clock.reading:
        raise ModelError(
            "A simulation cannot be saved or copied in the middle of an event. Do that between "
            "two calls of run."
        )
    settings = {name: getattr(simulation._evsim.settings, name) for name in _SETTINGS}
    if (schedule := simulation._evsim.settings.schedule) != "random":
        settings["schedule"] = schedule_name(schedule)  # Its families are with the model.
    if warmup := simulation._evsim.settings.warmup:
        settings["warmup"] = warmup
    if not simulation._evsim.settings.shared_is_use:
        settings["shared_is_use"] = False
    header = {
        "format": CHECKPOINT_FORMAT,
        "version": __version__,
        "time": simulation._evsim.world.now,
        "settings": settings,
    }
    with (
        _without_collector(),
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(HEADER, to_json(header, indent=2))
        member: Any = archive.open(STATE, "w", force_zip64=True)
        with io.BufferedWriter(member, 2**16) as stream:  # Speed: the pickles are many and small.
            writer = Writer(stream, simulation)
            writer.write(origin and {"setup": dict(origin.setup), "build": origin.build})
        code = {
            "python": _PYTHON if writer.needs_this_python else None,
            "digests": constant_classes(writer.classes, writer.functions),
        }
        archive.writestr(CODE, to_json(code))
        if simulation._evsim.settings.trace:
            _write_rows(archive, RECORDS, writer.source.records())
            _write_rows(archive, LIVES, writer.source.lives())
        write_tables(archive, simulation._evsim)
        archive.comment = signatures.UNSIGNED
        del writer  # The first collection then frees its copies, which a later one may not reach.


def read_checkpoint(
    path: Path,
    seed: int | None,
    fork: Callable[[Origin | None, Loaded], Fork] | None,
    compiled: bool,
    trust: bool,
) -> tuple[Simulation, Origin | None]:
    if not path.is_file():
        raise EvsimError(f"There is no file {path}.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise EvsimError(f"Cannot read {path}. {error.strerror}.") from None
    with file:
        try:
            archive = zipfile.ZipFile(file)
            # Each other method has an error of its own, and evsim writes none of them.
            methods = {member.compress_type for member in archive.infolist()}
            if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise _damaged(path)
            header = _header(path, archive)
            # Nothing else of a stranger's file is unpacked.
            if not signatures.is_signed(file):
                if trust is not True:
                    raise _untrusted(path, header)
                if archive.testzip() is not None:
                    raise _damaged(path)
        except _DAMAGE:
            raise _damaged(path) from None
        return _read(path, archive, header, Simulation, seed, fork, compiled)


def _read(
    path: Path,
    archive: zipfile.ZipFile,
    header: Mapping[str, Any],
    kind: type[Simulation],
    seed: int | None,
    fork: Callable[[Origin | None, Loaded], Fork] | None,
    compiled: bool,
) -> tuple[Simulation, Origin | None]:
    def migrate(loaded: Loaded) -> None:
        if header["format"] <= old_rows.LAST_FORMAT:
            old_rows.mark_as_old(loaded)

    def change(model: Model, origin: Any, loaded: Loaded) -> Merge:
        assert fork is not None
        migrate(loaded)
        if header["format"] <= old_junctions.LAST_FORMAT:
            old_junctions.replace_rows(model)
        return revise(model, fork(origin and Origin(**origin), loaded), loaded)

    new_reader = Reader
    code: dict[str, Any]
    if header["format"] == 1:
        from evsim.checkpoint import format_1

        new_reader, code = format_1.Reader, {"python": header.get("python"), "digests": []}
    else:
        code = json.loads(archive.read(CODE))
    if code["python"] not in (None, _PYTHON):
        raise EvsimError(
            f"{path} holds code that only {code['python']} can run, but this is {_PYTHON}. "
            f"Resume it with {code['python']}."
        )
    settings = Settings(**{"shared_is_use": header["format"] > 2, **header["settings"]})
    if seed is not None:
        check_settings(settings.engine, seed, settings.effects, 1, 1, False)
    simulation = kind.__new__(kind)
    simulation._evsim = new_run(settings, compiled)
    member: Any = archive.open(STATE)
    with _without_collector(), io.BufferedReader(member) as stream:
        reader = new_reader(stream, simulation, code["digests"], fork and change, seed)
        try:
            origin = reader.read()
        except (ImportError, AttributeError) as error:
            raise EvsimError(
                f"{path} needs code that it does not hold, and that is not here: {error}. "
                "Install the packages that the model imports."
            ) from error
    migrate(reader.loaded)
    if settings.trace:
        reader.add_past(_read_rows(archive, RECORDS), _read_rows(archive, LIVES))
    read_tables(archive, simulation._evsim)
    if header["format"] <= old_junctions.LAST_FORMAT:
        old_junctions.migrate(simulation._evsim.kernel)
    if seed is not None:
        simulation._evsim.settings = replace(simulation._evsim.settings, seed=seed)
    await_warmup(simulation._evsim.kernel)
    reader.get_ready()
    return simulation, origin and Origin(**origin)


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


def _json(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        text = member.read(MOST_HEADER_BYTES + 1)
    if len(text) > MOST_HEADER_BYTES or text.count(b"{") + text.count(b"[") > 100:
        raise ValueError(name)
    return json.loads(text)


def _header(path: Path, archive: zipfile.ZipFile) -> Any:
    try:
        header = _json(archive, HEADER)
        check_format(path, header, CHECKPOINT_FORMAT)
        members = {STATE, *[CODE] * (header["format"] > 1)}
        members |= {RECORDS, LIVES} if header["settings"]["trace"] else set()
        names = {*header["settings"]} - {"schedule", "warmup", "shared_is_use"}
        if names == {*_SETTINGS} and members <= {*archive.namelist()}:
            return header
    except (ValueError, KeyError, TypeError):
        pass
    raise _damaged(path)


def _damaged(path: Path) -> EvsimError:
    return EvsimError(f"{path} is damaged, cut short, or not an evsim checkpoint.")


def _untrusted(path: Path, header: Mapping[str, Any]) -> EvsimError:
    why = "is damaged, or was not saved by you on this machine"
    if header["format"] == 1:
        why = "is from evsim 0.1, which did not sign its files"
    return EvsimError(
        f"{path} {why}. A checkpoint holds code, and loading runs it. If you trust where this one "
        "came from, add --trust, or trust=True in Python."
    )


def _write_rows(archive: zipfile.ZipFile, name: str, rows: Iterator[Any]) -> None:
    with archive.open(name, "w", force_zip64=True) as file:
        while batch := [*islice(rows, _BATCH)]:
            file.write(json.dumps(batch, separators=(",", ":")).encode() + b"\n")


def _read_rows(archive: zipfile.ZipFile, name: str) -> Iterable[Any]:
    with archive.open(name) as file:
        for line in file:
            yield from json.loads(line)
