"""`evsim compare`."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import click

from evsim.cli import shared
from evsim.cli.mesa import load_class
from evsim.cli.options import Options, run_options
from evsim.files.folders import claiming
from evsim.files.formats import to_json
from evsim.files.writing import new_files, write_text
from evsim.loading.scenario import BuiltScenario
from evsim.model.errors import EvsimError
from evsim.study.compare.comparison import judge_engines
from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.convergence import Convergence, against_event, judge_steps
from evsim.study.compare.experiment import MARGIN, MAX_REPLICATIONS, Experiment, Method
from evsim.study.compare.ladder import choose_rungs
from evsim.study.compare.summary import summarise
from evsim.study.compare.tolerance import by_measure
from evsim.study.mesa.scenario import names_a_class
from evsim.study.pool.workers import usable_cores
from evsim.view.terminal.comparison import show_comparison

FILES = ("compare.json", "compare.png", "report.html")
_AMOUNT = "[NAME=]X[%]"


@click.command()
@click.option("--engines", metavar="A,B,...", help="Which engines.  [default: all]")
@click.option(
    "--schedules",
    metavar="A,B,...",
    help="Of fixed, by_family, synchronous and poisson, or none.  [default: all, unless --engines]",
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="NAME",
    help="A Mesa model's reporter or attribute.  [default: its numeric reporters]",
)
@click.option("--steps", metavar="S,S,...", help="Compare these step sizes with the event engine.")
@click.option(
    "--replications",
    type=click.IntRange(min=2),
    metavar="N",
    help="Seeds per rung.  [default: enough to find a bias of two standard deviations]",
)
@click.option(
    "--warmup",
    type=float,
    metavar="T",
    help="Left out of means.  [default: none, or the scenario's WARMUP]",
)
@click.option(
    "--margin",
    multiple=True,
    metavar=_AMOUNT,
    help=f"A change too small to matter, such as 2% or queue=0.5.  [default: {MARGIN}]",
)
@click.option(
    "--precision",
    multiple=True,
    metavar=_AMOUNT,
    help="Add replications until each change is known to within this.",
)
@click.option(
    "--max-replications",
    type=click.IntRange(min=2),
    default=MAX_REPLICATIONS,
    metavar="N",
    show_default=True,
    help="Where --precision gives up.",
)
@click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Processes.  [default: all cores]"
)
@run_options(without=["engine", "schedule"])
def compare(
    options: Options,
    engines: str | None,
    schedules: str | None,
    steps: str | None,
    measures: Sequence[str],
    margin: Sequence[str],
    precision: Sequence[str],
    workers: int | None,
    **given: Any,
) -> None:
    """Run SCENARIO on each engine and schedule, and say which assumption changes what.

    SCENARIO may be a Mesa model, as file.py:Class or package.module:Class.

    The plot and the HTML report go in the --out folder, or else in new files in the current one.
    """
    built = None
    if names_a_class(options.scenario):
        built, baselines = load_class(options, engines, schedules, steps, measures, given["warmup"])
    elif measures:
        raise EvsimError("--measure is for a Mesa model. A scenario's Model has its own measures.")
    elif steps is None:
        baselines = choose_rungs(engines, schedules, options.effects)
    elif engines is not None or schedules is not None or options.step != Options.step:
        raise EvsimError(
            "--steps runs parallel against event, so leave out --engines, --schedules and --step."
        )
    else:
        baselines = against_event(_read_steps(steps), options.effects)
    if built is None:
        built = options.load()
        given["warmup"] = built.scenario.warmup if given["warmup"] is None else given["warmup"]
    method = Method(
        margin=by_measure(margin, built.model.measures, "margin"),
        precision=by_measure(precision, built.model.measures, "precision"),
        seed=options.seed,
        workers=workers or usable_cores(),
        **given,
    )
    experiment = Experiment(
        built.model,
        built.until,
        baselines,
        method,
        step=options.step,
        every=options.every,
        compiled=options.compiled,
    )
    with claiming(options.out, FILES):
        try:
            with shared.running_model_code(
                options.as_json, built.scenario.name, experiment.share_done
            ):
                experiment.run()
        finally:
            if experiment.share_done():
                _report(built, options, (judge_steps if steps else judge_engines)(experiment))


def _read_steps(text: str) -> list[float]:
    try:
        return [float(size) for size in text.split(",")]
    except ValueError:
        raise EvsimError(f"--steps takes numbers, such as 1,0.5,0.1, not {text!r}.") from None


def _report(built: BuiltScenario, options: Options, result: Conclusion) -> None:
    out, summary = options.out, summarise(built, result)
    title = f"{built.title}: seeds {result.seeds[0]} to {result.seeds[-1]}"
    title += "" if isinstance(result, Convergence) else f", step {options.step:g}"
    title += " (PARTIAL)" if summary["partial"] else ""
    if out is not None:
        write_text(out / "compare.json", to_json(summary, indent=2) + "\n", new=True)
    if options.as_json:
        click.echo(to_json(summary))
    else:
        show_comparison(shared.console(), title, result)
    if out is not None or not options.as_json:
        # Matplotlib is slow to load.
        from evsim.view.plots.comparison import plot_comparison
        from evsim.view.report.comparison import write_report

        with (
            nullcontext([out / name for name in FILES[1:]])
            if out
            else new_files(f"{built.scenario.name}-compare", ".png", ".html")
        ) as (plot, page):
            plot_comparison(plot, title, result)
            click.echo(f"Saved the plot as {plot}", err=options.as_json)
            write_report(page, title, built.values, result)
            click.echo(f"Saved the report as {page}", err=options.as_json)
