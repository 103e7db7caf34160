"""`evsim sweep`."""

import sys
from collections import Counter
from collections.abc import Iterable

import click

from evsim.cli import shared
from evsim.cli.options import Options, run_options
from evsim.files.formats import to_json
from evsim.loading.scenario import load_scenario
from evsim.model.errors import EvsimError
from evsim.study.sweep.axes import read_value
from evsim.study.sweep.folder import TABLE
from evsim.study.sweep.plan import Plan
from evsim.study.sweep.sweep import Sweep
from evsim.study.words import listed

SOME_FAILED = 1
_SHOWN = 3  # Failed runs.


@click.command()
@run_options()
@click.option(
    "--vary",
    multiple=True,
    metavar="K=A,B|K=LO:HI:BY",
    help="The values of a parameter, or of engine, schedule, effects or step. May be repeated.",
)
@click.option(
    "--replications", default=1, metavar="N", show_default=True, help="Seeds per combination."
)
@click.option(
    "--warmup", type=float, metavar="T", help="Left out of means.  [default: a third of --until]"
)
@click.option("--workers", type=int, metavar="N", help="Local processes.  [default: one per core]")
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster instead.")
def sweep(
    options: Options,
    vary: tuple[str, ...],
    replications: int,
    warmup: float | None,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Run SCENARIO for every combination of values, into one table.

    Run the same command again to finish what is missing.
    """
    with shared.running_model_code(options.as_json):
        scenario = load_scenario(options.scenario)
        known = scenario.parameters
        fixed = {
            name: read_value(known[name], text) if name in known else text
            for name, text in _pairs("--set", options.settings).items()
        }
        passed = ("engine", "schedule", "effects", "step", "seed", "every", "compiled")
        chosen = {name: getattr(options, name) for name in passed}
        axes = _pairs("--vary", vary)
        study = Sweep(Plan(scenario, axes, fixed, replications, options.until, warmup, chosen))
    if options.out is None and not options.as_json:
        raise EvsimError("A sweep needs a folder for its results: add --out DIR.")
    try:
        with shared.running_model_code(options.as_json, scenario.name, study.share_done):
            result = study.run(workers, scheduler, options.out)
    except (KeyboardInterrupt, EvsimError):
        if study.begun:
            _report(study, options)
        raise
    _report(study, options)
    if result.failed:
        sys.exit(SOME_FAILED)


def _pairs(flag: str, settings: Iterable[str]) -> dict[str, str]:
    found = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise EvsimError(f"{flag} {name} needs a value: write {flag} {name}=VALUE.")
        if name in found and flag == "--vary":
            raise EvsimError(f"{name} is varied twice. Put its values together: {name}=A,B.")
        found[name] = text
    return found


def _report(study: Sweep, options: Options) -> None:
    plan, result = study.plan, study.result()
    if options.as_json:
        click.echo(to_json(study.describe()))
    statuses = Counter(row[plan.column("status")] for row in result.rows)
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    before = f" ({study.recalled:,} done before)" if study.recalled else ""
    lines = [f"{plan.name}{' (PARTIAL)' if study.partial else ''}: {counts}{before}"]
    for column, verb, most in (("warnings", "warned", 1), ("error", "failed", _SHOWN)):
        keys = sorted(key for key, run in study.runs.items() if run.get(column))
        lines += [f"{plan.title(key)} {verb}: {study.runs[key][column]}" for key in keys[:most]]
        if len(keys) > most:
            lines.append(f"{len(keys) - most:,} more {verb}: see the column {plan.column(column)}.")
    if len(versions := sorted(set(study.versions.values()))) > 1:
        column = plan.column("version")
        lines.append(f"The runs are from evsim {listed(versions)}: see the column {column}.")
    folder = study.folder
    if folder and folder.set_aside:
        lines.append(f"The earlier table, which may hold edits, is now {folder.set_aside}")
    if folder and folder.saved:
        rest = ". Run the command again to finish it." if study.partial else ""
        lines.append(f"Saved the table in {folder.path / TABLE}{rest}")
    click.echo("\n".join(lines), err=options.as_json)
