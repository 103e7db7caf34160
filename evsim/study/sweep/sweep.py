"""Sweeps: one run for each combination of values and each replication."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from evsim.engine.settings import Schedule
from evsim.files.formats import write_csv
from evsim.model.errors import ModelError, add_context
from evsim.study.failure import Failure
from evsim.study.measuring.generators import check_independent
from evsim.study.measuring.warmup import WarmUp
from evsim.study.pool.cluster import Cluster
from evsim.study.pool.workers import Workers, usable_cores
from evsim.study.sweep.consistency import ConsistentPool
from evsim.study.sweep.design import Design
from evsim.study.sweep.folder import (
    FAILED,
    OK,
    SUMMARY,
    SWEEP_FORMAT,
    TABLE,
    Key,
    Run,
    SweepFolder,
)
from evsim.study.sweep.inputs import Inputs
from evsim.study.sweep.job import Job, failed
from evsim.study.sweep.notes import on_measures, troubles
from evsim.study.sweep.plan import Plan, Subject
from evsim.study.sweep.result import SweepResult
from evsim.study.sweep.table import tabulate
from evsim.study.sweep.trials import pilot_warmup, try_statistics
from evsim.study.words import listed
from evsim.version import __version__

_DRIFTED = "Something that the model reads changed during the sweep."


def sweep(
    scenario: Subject,
    vary: Mapping[str, Any] | Design = None,
    *,
    fixed: Mapping[str, Any] | None = None,
    replications: int = 1,
    until: float | None = None,
    warmup: float | str | None = None,
    statistics: Iterable[str] = (),
    seed: int = 0,
    engine: str = "event",
    schedule: Schedule = "random",
    effects: str | None = None,
    step: float = 1.0,
    every: float = 1.0,
    compiled: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> SweepResult:
    """Run every combination of the values in `vary`, on seeds that count up from `seed`.

    `scenario` is a bundled name, a path, or a function of parameters that returns a Model. `vary`
    maps a parameter, "engine", "schedule", "effects" or "step" to its values. Or else it lists
    the combinations, as mappings, a DataFrame or the path of a CSV file. `fixed` sets parameters.

    Means are over the time from `warmup`: by default 0, or the scenario's WARMUP; "auto" chooses
    it by MSER-5. `statistics` are names in `result.statistics`, each of which gets a column.

    The runs go to `workers` local processes, or to the Dask cluster at the address `scheduler`.
    With `out`, they are saved in that folder as they finish, and a second call does what is left.
    """
    options = {"engine": engine, "schedule": schedule, "effects": effects, "step": step}
    options |= {"seed": seed, "every": every, "compiled": compiled}
    grid, design = (vary, None) if isinstance(vary, Mapping) else ({}, vary)
    plan = Plan(
        scenario, grid, fixed or {}, replications, until, warmup, options, design, statistics
    )
    return Sweep(plan).run(workers, scheduler, None if out is None else Path(out))


class Sweep:
    """A plan, and its runs as they finish."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.runs: dict[Key, Run] = {}
        self.folder: SweepFolder | None = None
        self.recalled = 0
        self.begun = False
        self._left: set[Key] = set(plan.keys)
        self._planned = len(self._left)
        self._warmup_notes: list[str] = []
        self._chosen: WarmUp | None = None
        self._pilots: tuple[dict[str, Any], ...] = ()

    @property
    def partial(self) -> bool:
        return bool(self._left)

    def share_done(self) -> float:
        """From 0 to 1. Another thread may ask."""
        return 1 - len(self._left) / self._planned

    def run(self, workers: int | None, scheduler: str | None, out: Path | None) -> SweepResult:
        plan, first = self.plan, self.plan.first_task
        count = usable_cores() if workers is None else workers
        local = Workers(count, isolated=True, first_task=first)
        with ExitStack() as stack:
            if out is not None:
                folder = SweepFolder(out.expanduser(), plan.describe(), plan.names_warmup)
                self._recall(stack.enter_context(folder))
            finished = {key: run for key, run in self.runs.items() if run["status"] == OK}
            self._left -= finished.keys()
            self.recalled = len(finished)
            chosen = local if scheduler is None or not self._left else Cluster(scheduler, first)
            stack.enter_context(chosen)
            pool = ConsistentPool(chosen, plan)
            if self.folder:
                pool.check_folder(self.folder, finished, resuming=self.partial)
                if self.folder.outdated and not self._left:
                    return self._as_it_was(self.folder)
            # Replication by replication, so that a sweep cut short still covers its grid.
            keys = sorted(self._left, key=lambda key: key[::-1])
            self._check(pool, sorted({combination for combination, _ in keys}))
            if plan.auto_warmup and not self._warmup_notes:
                self._chosen, self._pilots = pilot_warmup(plan, pool)
                self._use_warmup(self._chosen.time, self._chosen.notes)
            tried = [] if finished or not plan.statistics else try_statistics(pool, keys)
            if self.folder:
                self.folder.begin()
                stack.callback(self._save, self.folder)
            self.begun = True
            done = {key for key, _, _ in tried}
            rest = [key for key in keys if key not in done]
            for key, outcome, inputs in chain(tried, pool.map(Job.run, rest)):
                run = failed(outcome.text) if isinstance(outcome, Failure) else outcome
                self._check_independent(key, run)
                self._record(key, run, inputs)
            made = {key: self.runs[key] for key in keys if self.runs[key]["status"] == OK}
            if pool.drifted(made):
                for key in made:
                    self._record(key, failed(_DRIFTED), {})
        return self.result()

    @property
    def versions(self) -> dict[Key, str]:
        """The version of evsim that made each run."""
        first = self.folder.begun_with if self.folder else __version__
        return {key: run.get("version", first) for key, run in self.runs.items()}

    def result(self) -> SweepResult:
        plan = self.plan
        rows, layout = tabulate(plan, self.runs, self.versions)
        statuses = Counter(row[plan.column("status")] for row in rows)
        counts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
        before = f" ({self.recalled:,} done before)" if self.recalled else ""
        return SweepResult(
            list(rows[0]),
            rows,
            statuses[FAILED],
            plan.warmup,
            float(plan.until),
            headline=f"{plan.name}{' (PARTIAL)' if self.partial else ''}: {counts}{before}. "
            f"Means are over times {plan.warmup:g} to {plan.until:g}.",
            notes=(*self._notes(),),
            layout=replace(layout, chosen=self._chosen, pilots=self._pilots),
        )

    def describe(self) -> dict[str, Any]:
        """The plan and the table, as other programs read them."""
        old = self.folder.stored if self.folder and self.folder.outdated else {}
        about = {"format": old.get("format", SWEEP_FORMAT), "version": __version__}
        result = self.result()
        about |= self.plan.describe() | {"partial": self.partial, "failed": result.failed}
        return about | {"notes": result.notes, "rows": result.rows}

    def _notes(self) -> Iterator[str]:
        yield from troubles(self.plan, self.runs)
        if len(versions := sorted(set(self.versions.values()))) > 1:
            column = self.plan.column("version")
            yield f"The runs are from evsim {listed(versions)}: see the column {column}."
        if self.folder and self.folder.outdated:
            yield (
                "These runs are from an earlier evsim, in which a seed gave other numbers and a "
                "mean was that of the samples. Use another folder to make them anew."
            )
        if self.folder and self.folder.earlier:
            yield (
                "The folder's runs were from an earlier evsim, in which a seed gave other numbers, "
                f"so all are made anew. The earlier ones are in {self.folder.earlier.name} there."
            )
        yield from self._warmup_notes
        yield from on_measures(self.plan, self.runs)

    def _recall(self, folder: SweepFolder) -> None:
        self.folder = folder
        self.runs = {key: run for key, run in folder.finished_runs().items() if key in self._left}
        if folder.outdated:
            done = sum(run["status"] == OK for run in self.runs.values())
            if done < self._planned or (folder.doubtful and not self.plan.is_bundled):
                self.runs = {}
        elif self.plan.auto_warmup and folder.stored:
            self._use_warmup(folder.stored["warmup"], folder.stored.get("warmup_notes", ()))

    def _as_it_was(self, folder: SweepFolder) -> SweepResult:
        """A finished sweep from an earlier evsim. Only a table that is gone is written."""
        self.plan.warmup = float(folder.stored["warmup"])
        result = self.result()
        if not (folder.path / TABLE).exists():
            rows = (row.values() for row in self._stored(result).rows)
            write_csv(folder.path / TABLE, result.columns, rows)
        return result

    def _use_warmup(self, time: float, notes: Iterable[str]) -> None:
        self.plan.warmup, self._warmup_notes = float(time), [*map(str, notes)]
        if self.folder:
            self.folder.setup |= {"warmup": float(time), "warmup_notes": self._warmup_notes}

    def _check_independent(self, key: Key, run: Run) -> None:
        if drawn := run.get("own_generators"):
            others = (
                self.runs.get((key[0], r), {}) for r in (0, key[1] - 1, key[1] + 1) if r != key[1]
            )
            for other in others:
                check_independent([drawn, other.get("own_generators", ())])

    def _check(self, pool: ConsistentPool, combinations: list[int]) -> None:
        """Stop at values that the model refuses. Any other error only fails its runs."""
        for key, outcome, _ in pool.map(Job.check, [(each, 0) for each in combinations]):
            if isinstance(outcome, Failure) and isinstance(outcome.error, ModelError):
                label = self.plan.label(key[0])
                raise add_context(outcome.error, f"with {label}") if label else outcome.error

    def _record(self, key: Key, run: Run, inputs: Inputs) -> None:
        run = {**run, "version": __version__}
        if self.folder:
            # A failed run is done again, so the file that it failed on may be put right.
            self.folder.record(key, run, inputs if run["status"] == OK else {})
        self.runs[key] = run
        self._left.discard(key)

    def _stored(self, result: SweepResult) -> SweepResult:
        """With no whole paths."""
        cells, pairs = list(self.plan.stored_cells()), zip(self.plan.keys, result.rows, strict=True)
        return replace(result, rows=[row | cells[combination] for (combination, _), row in pairs])

    def _save(self, folder: SweepFolder) -> None:
        result = self._stored(self.result())
        summary = {SUMMARY: result.summary} if self.plan.replications > 1 else {}
        folder.finish({TABLE: result.rows, **summary}, self.partial)
