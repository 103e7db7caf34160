"""What limits a sweep's findings."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from evsim.study.measuring.means import MUCH_MISSING
from evsim.study.sweep.folder import FAILED, OK, Key, Run
from evsim.study.sweep.plan import Plan
from evsim.study.words import quoted

_SHOWN = 3  # Failed runs.


def troubles(plan: Plan, runs: Mapping[Key, Run]) -> Iterator[str]:
    for column, verb, most in (("warnings", "warned", 1), ("error", "failed", _SHOWN)):
        keys = sorted(key for key, run in runs.items() if run.get(column))
        yield from (f"{plan.title(key)} {verb}: {runs[key][column]}" for key in keys[:most])
        if len(keys) > most:
            yield f"{len(keys) - most:,} more {verb}: see the column {plan.column(column)}."
    if {run["status"] for run in runs.values()} == {OK, FAILED} and plan.replications > 1:
        yield "A summary leaves out the runs that failed, and the others may not be typical."


def on_measures(plan: Plan, runs: Mapping[Key, Run]) -> Iterator[str]:
    done = [runs[key] for key in sorted(runs) if runs[key]["status"] == OK]
    yield from {
        name: text for run in done for name, text in run.get("sampled", {}).items()
    }.values()
    for name in dict.fromkeys(name for run in done for name in run.get("missing", ())):
        shares = [run.get("missing", {}).get(name, 0) for run in done]
        if max(shares) > MUCH_MISSING:
            yield (
                f"'{name}' has no value for {fmean(shares):.0%} of the window on average, and for "
                f"{max(shares):.0%} in one run. Its means are of the rest: see the column "
                f"{plan.column(f'{name}_missing')}."
            )
    for name in plan.statistics:
        if lacking := sum(run.get("statistics", {}).get(name) is None for run in done):
            yield f"'{name}' has no value in {lacking:,} of {len(done):,} runs."
    if names := totals(runs):
        yield (
            f"{quoted(names)} never fell, like a total since time 0. For such a measure the "
            "findings give the last value, which includes any warm-up."
        )


def totals(runs: Mapping[Key, Run]) -> list[str]:
    """The measures that rose in some run, and fell in none."""
    rose = {name for run in runs.values() for name in run.get("rising", ())}
    return sorted(rose - {name for run in runs.values() for name in run.get("falling", ())})
