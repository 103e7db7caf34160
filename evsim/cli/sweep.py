"""`evsim sweep`."""

import sys
from pathlib import Path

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
from evsim.view.report.saving import check_report
from evsim.view.terminal.sweep import show_summary

SOME_FAILED = 1


@click.command()
@run_options()
@click.option(
    "--vary",
    multiple=True,
    metavar="K=A,B|K=LO:HI:BY",
    help="The values of a parameter, or of engine, schedule, effects or step. May be repeated.",
)
@click.option(
    "--design", type=Path, metavar="FILE", help="A CSV file with a row for each combination."
)
@click.option(
    "--replications", default=1, metavar="N", show_default=True, help="Seeds per combination."
)
@click.option(
    "--warmup",
    metavar="T|auto",
    help="Leave out what comes before this time.  [default: the scenario's, or none]",
)
@click.option(
    "--statistic",
    "statistics",
    multiple=True,
    metavar="NAME",
    help="A column for this too, such as Serve.wait.mean. May be repeated.",
)
@click.option("--summary", is_flag=True, help="Print each combination's means, with intervals.")
@click.option("--report", type=Path, metavar="FILE", help="Save findings and plots as HTML.")
@click.option("--workers", type=int, metavar="N", help="Local processes.  [default: one per core]")
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster instead.")
def sweep(
    options: Options,
    vary: tuple[str, ...],
    design: Path | None,
    replications: int,
    warmup: str | None,
    statistics: tuple[str, ...],
    summary: bool,
    report: Path | None,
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
            for name, text in shared.named_values("--set", options.settings).items()
        }
        passed = ("engine", "schedule", "effects", "step", "seed", "every", "compiled")
        chosen = {name: getattr(options, name) for name in passed}
        axes = shared.named_values("--vary", vary)
        plan = Plan(
            scenario, axes, fixed, replications, options.until, warmup, chosen, design, statistics
        )
    if options.out is None and not (options.as_json or summary or report):
        raise EvsimError("A sweep needs a folder for its results: add --out DIR, or --summary.")
    if report is not None:
        check_report(report := report.expanduser(), may_be_made=options.out)
    study = Sweep(plan)
    try:
        with shared.running_model_code(options.as_json, scenario.name, study.share_done):
            result = study.run(workers, scheduler, options.out)
    except (KeyboardInterrupt, EvsimError):
        if study.begun:
            _report(study, options, summary, None)
        raise
    _report(study, options, summary, report)
    if result.failed:
        sys.exit(SOME_FAILED)


def _report(study: Sweep, options: Options, summary: bool, report: Path | None) -> None:
    result, folder = study.result(), study.folder
    if options.as_json:
        click.echo(to_json(study.describe() | ({"summary": result.summary} if summary else {})))
    click.echo(result.headline, err=options.as_json)
    if summary and not options.as_json:
        show_summary(shared.console(), result)
    lines = [*result.notes]
    for path in folder.set_aside if folder else ():
        lines.append(f"The earlier table, which may hold edits, is now {path}")
    if folder and folder.saved:
        rest = ". Run the command again to finish it." if study.partial else ""
        lines.append(f"Saved the table in {folder.path / TABLE}{rest}")
    for line in lines:
        click.echo(line, err=options.as_json)
    if report is not None:
        result.save_report(report)
        click.echo(f"Saved the report as {report}", err=options.as_json)
    elif folder and folder.saved and result.layout.chosen:
        from evsim.view.plots.sweep import save_warmup  # Matplotlib is slow to load.

        click.echo(f"Saved the plot as {save_warmup(folder.path, result)}", err=options.as_json)
