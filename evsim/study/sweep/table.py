"""A sweep's runs as the rows of one table."""

from collections.abc import Iterable, Mapping
from typing import Any

from evsim.study.statistics import numeric
from evsim.study.sweep.folder import PENDING, Key, Run
from evsim.study.sweep.notes import totals
from evsim.study.sweep.plan import Plan
from evsim.study.sweep.result import Layout


def tabulate(
    plan: Plan, done: Mapping[Key, Run], versions: Mapping[Key, str]
) -> tuple[list[dict[str, Any]], Layout]:
    runs = {key: done.get(key, {"status": PENDING}) for key in plan.keys}
    # Which measures a model has may depend on its parameters.
    measures = dict.fromkeys(name for run in runs.values() for name in run.get("measures", ()))
    with_gaps = {name for run in runs.values() for name in run.get("missing", ())}
    cells = [plan.cells(combination) for combination in range(len(plan.combinations))]
    rows = []
    mixed = len(set(versions.values())) > 1
    for (combination, replication), run in runs.items():
        own: dict[str, Any] = {"replication": replication, "seed": plan.seed(replication)}
        own["status"] = run["status"]
        for name in measures:
            last, mean = run.get("measures", {}).get(name, (None, None))
            own |= {f"{name}_last": last, f"{name}_mean": mean}
            if name in with_gaps:
                usual = 0.0 if name in run.get("measures", ()) else None
                own[f"{name}_missing"] = run.get("missing", {}).get(name, usual)
        own |= {name: run.get("statistics", {}).get(name) for name in plan.statistics}
        own |= {name: run.get(name) for name in ("interactions", "warnings", "error")}
        if mixed:
            own["version"] = versions.get((combination, replication))
        rows.append(cells[combination] | {plan.column(name): v for name, v in own.items()})
    return rows, _layout(plan, totals(done), rows, measures)


def _layout(
    plan: Plan, rising: list[str], rows: list[dict[str, Any]], measures: Iterable[str]
) -> Layout:
    names = [n for n in measures if numeric(row[plan.column(f"{n}_last")] for row in rows)]
    outputs = [f"{name}_{part}" for name in names for part in ("mean", "last")]
    main = [f"{name}_{'last' if name in rising else 'mean'}" for name in names]
    return Layout(
        name=plan.name,
        varied=(*plan.varied,),
        parameters=(*plan.parameters,),
        replications=plan.replications,
        outputs=(*map(plan.column, [*plan.statistics, *outputs, "interactions"]),),
        main=(*map(plan.column, [*plan.statistics, *main] or ["interactions"]),),
    )
