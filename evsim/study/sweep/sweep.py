"""Sweeps: one run for each combination of values and each replication."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evsim.engine.settings import Schedule
from evsim.model.errors import ModelError, add_context
from evsim.model.frames import data_frame
from evsim.study.failure import Failure
from evsim.study.pool.cluster import Cluster
from evsim.study.pool.workers import Workers, usable_cores
from evsim.study.sweep.consistency import ConsistentPool
from evsim.study.sweep.folder import FAILED, OK, PENDING, SWEEP_FORMAT, Key, Run, SweepFolder
from evsim.study.sweep.inputs import Inputs
from evsim.study.sweep.job import Job, failed
from evsim.study.sweep.plan import Plan, Subject
from evsim.version import __version__

_DRIFTED = "Something that the model reads changed during the sweep."


@dataclass(frozen=True, repr=False)
class SweepResult:
    """One row for each run. A row maps every one of `columns` to a value, or to None."""

    columns: list[str]
    rows: list[dict[str, Any]]
    failed: int  # How many runs did.

    def to_pandas(self) -> Any:
        return data_frame(self.rows, columns=self.columns)

    def __repr__(self) -> str:
        return f"<SweepResult: {len(self.rows):,} runs, {self.failed:,} failed>"


def sweep(
    scenario: Subject,
    vary: Mapping[str, Any] | None = None,
    *,
    fixed: Mapping[str, Any] | None = None,
    replications: int = 1,
    until: float | None = None,
    warmup: float | None = None,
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
    maps a parameter, "engine", "schedule", "effects" or "step" to its values, and `fixed` sets
    parameters.

    The runs go to `workers` local processes, or to the Dask cluster at the address `scheduler`.
    With `out`, they are saved in that folder as they finish, and a second call does what is left.
    """
    options = {"engine": engine, "schedule": schedule, "effects": effects, "step": step}
    options |= {"seed": seed, "every": every, "compiled": compiled}
    plan = Plan(scenario, vary or {}, fixed or {}, replications, until, warmup, options)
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

    @property
    def partial(self) -> bool:
        return bool(self._left)

    def share_done(self) -> float:
        """From 0 to 1. Another thread may ask."""
        return 1 - len(self._left) / self._planned

    def run(self, workers: int | None, scheduler: str | None, out: Path | None) -> SweepResult:
        first = self.plan.first_task
        count = usable_cores() if workers is None else workers
        local = Workers(count, isolated=True, first_task=first)
        with ExitStack() as stack:
            if out is not None:
                self.folder = SweepFolder(out.expanduser(), self.plan.describe())
                recalled = stack.enter_context(self.folder).finished_runs()
                self.runs = {key: run for key, run in recalled.items() if key in self._left}
            finished = {key: run for key, run in self.runs.items() if run["status"] == OK}
            self._left -= finished.keys()
            self.recalled = len(finished)
            chosen = local if scheduler is None or not self._left else Cluster(scheduler, first)
            stack.enter_context(chosen)
            pool = ConsistentPool(chosen, self.plan)
            if self.folder:
                pool.check_folder(self.folder, finished, resuming=self.partial)
            # Replication by replication, so that a sweep cut short still covers its grid.
            keys = sorted(self._left, key=lambda key: key[::-1])
            self._check(pool, sorted({combination for combination, _ in keys}))
            if self.folder:
                self.folder.begin()
                stack.callback(self._save, self.folder)
            self.begun = True
            for key, outcome, inputs in pool.map(Job.run, keys):
                run = failed(outcome.text) if isinstance(outcome, Failure) else outcome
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
        runs = {key: self.runs.get(key, {"status": PENDING}) for key in plan.keys}
        # Which measures a model has may depend on its parameters.
        measures = dict.fromkeys(name for run in runs.values() for name in run.get("measures", ()))
        cells = [plan.cells(combination) for combination in range(len(plan.combinations))]
        versions, rows = self.versions, []
        mixed = len(set(versions.values())) > 1
        for (combination, replication), run in runs.items():
            own: dict[str, Any] = {"replication": replication, "seed": plan.seed(replication)}
            own["status"] = run["status"]
            for name in measures:
                last, mean = run.get("measures", {}).get(name, (None, None))
                own |= {f"{name}_last": last, f"{name}_mean": mean}
            own |= {name: run.get(name) for name in ("interactions", "warnings", "error")}
            if mixed:
                own["version"] = versions.get((combination, replication))
            rows.append(cells[combination] | {plan.column(name): v for name, v in own.items()})
        failures = sum(run["status"] == FAILED for run in runs.values())
        return SweepResult(list(rows[0]), rows, failures)

    def describe(self) -> dict[str, Any]:
        """The plan and the table, as other programs read them."""
        about = {"format": SWEEP_FORMAT, "version": __version__, **self.plan.describe()}
        result = self.result()
        return about | {"partial": self.partial, "failed": result.failed, "rows": result.rows}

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

    def _save(self, folder: SweepFolder) -> None:
        result, cells = self.result(), list(self.plan.stored_cells())
        pairs = zip(self.plan.keys, result.rows, strict=True)
        rows = ((row | cells[combination]).values() for (combination, _), row in pairs)
        folder.finish(result.columns, rows, self.partial)
