"""A sweep's folder: what the sweep is, each run as it finishes, and the table."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Self

from evsim.files.folders import prepare_folder
from evsim.files.formats import check_format, from_json, write_csv
from evsim.files.privacy import with_short_paths
from evsim.files.writing import check_writable, replacing, write_text
from evsim.model.errors import EvsimError
from evsim.study.sweep.inputs import Inputs, digest
from evsim.version import __version__

SWEEP_FORMAT = 4
# Before this format a seed gave other numbers, and a mean was that of the samples.
SAME_RUNS_SINCE = 4
SETUP, JOURNAL, TABLE, LOCK = "sweep.json", "runs.jsonl", "results.csv", "sweep.lock"
SUMMARY = "summary.csv"
OK, FAILED, PENDING = "ok", "failed", "pending"
MOST_BYTES = 64 << 20  # In sweep.json, and in one line of runs.jsonl.

Key = tuple[int, int]  # A run's combination and its replication.
Run = dict[str, Any]
# What a run may have besides, and what each holds.
_PARTS: dict[str, tuple[type, Any]] = {
    "statistics": (dict, float | None),
    "missing": (dict, float),
    **dict.fromkeys(("unknown", "sampled"), (dict, str)),
    **dict.fromkeys(("rising", "falling", "own_generators"), (list, str)),
}


class SweepFolder:
    """Nothing is made before `begin`, so a command with a mistake in it claims no folder."""

    def __init__(self, path: Path, setup: Mapping[str, Any], names_warmup: bool = True) -> None:
        self.path = path
        self.inputs: Inputs = {}  # Those of its finished runs.
        self.begun_with = __version__  # Format 1 has no version for each run.
        self.doubtful = False  # Whether the code differs in a way that evsim's version may explain.
        self.saved = False
        self.set_aside: list[Path] = []  # Tables that somebody may have edited.
        self.stored: dict[str, Any] = {}  # What sweep.json held.
        self.earlier: Path | None = None  # Where the files of an outdated sweep are now.
        self.setup = dict(setup)
        self._names_warmup = names_warmup
        self._digests: dict[str, str | None] = {}  # Of each table as it was last written.
        self._held = ExitStack()
        self._locked = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()

    @property
    def outdated(self) -> bool:
        """Whether its runs cannot go in one table with new ones."""
        return bool(self.stored.get("format", SWEEP_FORMAT) < SAME_RUNS_SINCE)

    def finished_runs(self) -> dict[Key, Run]:
        """The runs that an earlier start of the same sweep finished, oldest first."""
        for name in (SETUP, JOURNAL, TABLE, SUMMARY, LOCK):
            check_writable(self.path / name)
        if not (self.path / SETUP).exists():
            if self.path.exists():
                prepare_folder(self.path, (JOURNAL, TABLE))
            return {}
        self._claim()
        found = {}
        with suppress(FileNotFoundError), (self.path / JOURNAL).open("rb") as file:
            for line in _lines(file):
                with suppress(ValueError):  # Cut short or damaged: that run is done again.
                    key, run, inputs = _entry(line)
                    found[key] = run
                    self.inputs |= inputs
        return found

    def begin(self) -> None:
        prepare_folder(self.path, ())
        self._claim()
        if self.outdated:
            self._keep_earlier()
        self._write_setup(partial=True)
        with _naming(self.path / JOURNAL), (self.path / JOURNAL).open("a+b") as journal:
            if journal.tell():
                journal.seek(-1, os.SEEK_END)
                if journal.read() != b"\n":
                    journal.write(b"\n")

    def record(self, key: Key, run: Run, inputs: Inputs) -> None:
        entry = {"combination": key[0], "replication": key[1], "run": run}
        if new := {name: now for name, now in inputs.items() if self.inputs.get(name) != now}:
            entry["inputs"] = dict(sorted(new.items()))
            self.inputs |= new
        with _naming(self.path / JOURNAL), (self.path / JOURNAL).open("ab") as journal:
            journal.write(json.dumps(entry).encode() + b"\n")

    def finish(self, tables: Mapping[str, Sequence[Mapping[str, Any]]], partial: bool) -> None:
        """`tables` has the rows of each, by the name of its file."""
        for name, rows in tables.items():
            self._write_table(self.path / name, rows)
        self.saved = True
        self._write_setup(partial)

    def _write_table(self, table: Path, rows: Sequence[Mapping[str, Any]]) -> None:
        check_writable(table)
        before, aside = digest(str(table)), None
        if table.exists() and (before is None or before != self._digests.get(table.name)):
            aside = _unused(table.with_stem(f"{table.stem}-earlier-{n}") for n in count(1))
            with replacing(aside, new=True) as copy:
                shutil.copy(table, copy)
        write_csv(table, [*rows[0]], (row.values() for row in rows))
        self._digests[table.name] = after = digest(str(table))
        if aside and after == before:
            aside.unlink()
        elif aside:
            self.set_aside.append(aside)

    def _keep_earlier(self) -> None:
        """As a folder that the evsim which made it can go on with."""
        self.earlier = _unused(self.path / f"earlier-{n}" for n in count(1))
        with _naming(self.earlier):
            self.earlier.mkdir()
            for name in (SETUP, JOURNAL, TABLE):
                if (self.path / name).exists():
                    with replacing(self.earlier / name, new=True) as copy:
                        shutil.copy(self.path / name, copy)
            # Before sweep.json changes, so that no stop can leave these runs under the new format.
            for name in (JOURNAL, TABLE):
                (self.path / name).unlink(missing_ok=True)
        self.stored, self.inputs, self.begun_with = {}, {}, __version__

    def _claim(self) -> None:
        from filelock import FileLock, Timeout

        if self._locked:
            return
        try:
            # The system releases it when the process ends, however it ends.
            self._held.enter_context(FileLock(self.path / LOCK, timeout=0))
        except Timeout:
            raise EvsimError(
                f"A sweep is running in {self.path} now. Wait for it, or choose another folder."
            ) from None
        except OSError as error:
            raise EvsimError(f"Cannot lock {self.path / LOCK}. {error.strerror}.") from None
        self._locked = True
        if (self.path / SETUP).exists():
            self._refuse_another()

    def _refuse_another(self) -> None:
        path, setup = self.path / SETUP, json.loads(json.dumps(self.setup))
        try:
            if path.stat().st_size > MOST_BYTES:
                raise ValueError(f"it is larger than {MOST_BYTES >> 20} MB")
            stored = dict(from_json(path.read_bytes()))
            check_format(path, stored, SWEEP_FORMAT)
            self.begun_with = str(stored.get("begun_with", stored["version"]))
            self._digests = {TABLE: stored.get("table"), SUMMARY: stored.get("summary")}
            for name, before in (("design", []), ("statistics", []), ("auto_warmup", False)):
                stored.setdefault(name, before)
            self.stored = stored
            by_default = self.outdated and not self._names_warmup  # It was a third of the run.
            if (by_default and stored["warmup"] == stored["until"] / 3) or (
                stored["auto_warmup"] or setup["auto_warmup"]
            ):
                setup["warmup"] = float(stored["warmup"])
            setup.pop("warmup_notes", None)
            stored.setdefault("schedule", "random")  # Before format 3 there was no other.
            if (stored["format"], stored["version"]) != (SWEEP_FORMAT, __version__):
                self._allow_for_version(stored, setup["code"])
            found = list(_differences(stored, setup))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            reason = f" ({error})" if isinstance(error, ValueError) else ""
            raise EvsimError(
                f"{path} is damaged, or is not a sweep's{reason}. Choose another folder."
            ) from None
        if found:
            raise EvsimError(
                f"{self.path} holds another sweep: {'; '.join(found)}. "
                "Choose another folder, or delete that one."
            )

    def _allow_for_version(self, stored: dict[str, Any], code: dict[str, str]) -> None:
        """Only a file's digest is the same in every version: the others take in evsim's code."""
        comparable = {name: found for name, found in code.items() if not name.endswith(".py")}
        # A file that only unreachable code imports may be among the stored ones.
        comparable |= {n: v for n, v in stored["code"].items() if n.endswith(".py") and n in code}
        self.doubtful, stored["code"] = comparable != stored["code"], comparable
        if stored["format"] == 1:
            for group in ("vary", "parameters"):
                stored[group] = {
                    name: with_short_paths(value) for name, value in stored[group].items()
                }

    def _write_setup(self, partial: bool) -> None:
        about = {"format": SWEEP_FORMAT, "version": __version__, "begun_with": self.begun_with}
        contents = about | self.setup | {"partial": partial}
        contents |= {"table": self._digests.get(TABLE), "summary": self._digests.get(SUMMARY)}
        text = json.dumps(contents, indent=2) + "\n"
        if len(text) > MOST_BYTES:
            raise EvsimError(
                f"The values of a sweep can take up to {MOST_BYTES >> 20} MB as text. "
                "Give the model a file's name in place of its contents."
            )
        write_text(self.path / SETUP, text)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EvsimError(f"Cannot write {path}. {error.strerror}.") from None


def _unused(paths: Iterable[Path]) -> Path:
    return next(path for path in paths if not os.path.lexists(path))


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    """A line that is too long comes in pieces, which are no entries."""
    return iter(lambda: file.readline(MOST_BYTES), b"")


def _entry(line: bytes) -> tuple[Key, Run, Inputs]:
    match entry := from_json(line):
        case {"combination": int(combination), "replication": int(replication), "run": dict(run)}:
            measures, inputs = run.get("measures", {}), entry.get("inputs", {})
            if (
                run.get("status") in (OK, FAILED)
                and isinstance(run.get("version", ""), str)
                and type(measures) is type(inputs) is dict
                and all(type(pair) is list and len(pair) == 2 for pair in measures.values())
                and all(type(found) is str for found in inputs.values())
                and all(
                    _holds(run.get(key, kind()), kind, of) for key, (kind, of) in _PARTS.items()
                )
            ):
                return (combination, replication), run, inputs
    raise ValueError


def _holds(part: Any, kind: type, of: Any) -> bool:
    items = part.values() if type(part) is dict else part
    return type(part) is kind and all(isinstance(item, of) for item in items)


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    if old["scenario"] != new["scenario"]:
        yield f"its scenario is {old['scenario']}, not {new['scenario']}"
        return
    for name in new["code"] | old["code"]:
        if old["code"].get(name) != new["code"].get(name):
            yield f"{name} has changed"
    if old["replications"] > new["replications"]:
        yield f"it has {old['replications']} replications, which can be raised but not lowered"
    pairs = {name: (old[name], new[name]) for name in new}
    if list(old["vary"]) != list(new["vary"]):
        before, now = (", ".join(setup["vary"]) or "nothing" for setup in (old, new))
        yield f"it varies {before}, not {now}"
    for group in ("vary", "parameters"):
        for name in new[group]:
            if name in old[group]:
                pairs[f"{name} "] = old[group][name], new[group][name]  # Apart from the options.
    for name, (was, wanted) in pairs.items():
        if was != wanted and name not in ("code", "replications", "vary", "parameters"):
            yield f"its {name.strip()} is {_brief(was)}, not {_brief(wanted)}"


def _brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:50]} ... {text[-25:]}"
