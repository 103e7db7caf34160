"""`evsim compare`."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import click

from evsim.cli import shared
from evsim.cli.mesa import load_class
from evsim.cli.options import Options, run_options
from evsim.files.folders import claiming
from evsim.files.formats import to_json
from evsim.files.writing import new_files, write_text
from evsim.loading.parameters import parse_settings
from evsim.loading.scenario import BuiltScenario, load_scenario
from evsim.model.errors import EvsimError
from evsim.study.compare.comparison import NO_MESA_SET_UPS, judge_engines, judge_set_ups
from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.convergence import against_event, judge_steps
from evsim.study.compare.experiment import (
    MARGIN,
    MAX_REPLICATIONS,
    REPLICATIONS,
    Experiment,
    Method,
)
from evsim.study.compare.ladder import choose_rungs
from evsim.study.compare.ranking import directions
from evsim.study.compare.rung import Ladder
from evsim.study.compare.set_ups import against_first, one_rung, varied
from evsim.study.compare.summary import summarise
from evsim.study.compare.tolerance import by_measure
from evsim.study.mesa.scenario import names_a_class
from evsim.study.pool.workers import usable_cores
from evsim.study.sweep.axes import Value
from evsim.view.terminal.comparison import show_comparison, title_of

FILES = ("compare.json", "compare.png", "report.html")
_AMOUNT = "[NAME=]X[%]"


@click.command()
@click.option(
    "--vary",
    multiple=True,
    metavar="K=A,B,...",
    help="Compare these values of a parameter, each with the first. May be repeated.",
)
@click.option(
    "--better",
    multiple=True,
    metavar="[NAME=]lower|higher",
    help="Which way a measure is better, to name the best set-up.",
)
@click.option(
    "--statistic",
    "statistics",
    multiple=True,
    metavar="NAME",
    help="Compare this too, such as Serve.wait.mean. May be repeated.",
)
@click.option(
    "--engines", metavar="A,B,...", help="Which engines.  [default: all; with --vary, event]"
)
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
    help=f"Seeds per rung or set-up.  [default: {REPLICATIONS}]",
)
@click.option(
    "--warmup",
    metavar="T|auto",
    help="Leave out what comes before this time.  [default: the scenario's, or none]",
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
    vary: Sequence[str],
    better: Sequence[str],
    statistics: Sequence[str],
    warmup: str | None,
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

    With --vary, run it with each of the values instead, and say which set-up is best.

    SCENARIO may be a Mesa model, as file.py:Class or package.module:Class.

    The plot and the HTML report go in the --out folder, or else in new files in the current one.
    """
    built = None
    if better and not vary:
        raise EvsimError("--better is for set-ups, so add --vary NAME=A,B.")
    if names_a_class(options.scenario):
        if vary:
            raise EvsimError(NO_MESA_SET_UPS)
        if statistics:
            raise EvsimError("A Mesa model has no statistics. Name what to compare with --measure.")
        built, baselines = load_class(options, engines, schedules, steps, measures, warmup)
    elif measures:
        raise EvsimError("--measure is for a Mesa model. A scenario's Model has its own measures.")
    elif vary and steps is not None:
        raise EvsimError("--vary compares set-ups on one engine, so leave out --steps.")
    elif vary:
        built, baselines = _load_set_ups(options, vary, engines, schedules)
    elif steps is None:
        baselines = choose_rungs(engines, schedules, options.effects)
    elif engines is not None or schedules is not None or options.step != Options.step:
        raise EvsimError(
            "--steps runs parallel against event, so leave out --engines, --schedules and --step."
        )
    else:
        baselines = against_event(_read_steps(steps), options.effects)
    built = built or options.load()
    names = [*statistics, *(baselines.measures or built.model.measures)]
    preferred = directions(_by_name(better, names), names)
    judge: Callable[[Experiment], Conclusion] = judge_steps if steps else judge_engines
    if vary:
        judge = partial(judge_set_ups, better=preferred)
    method = Method(
        warmup=_usual_warmup(built) if warmup is None else warmup,
        margin=by_measure(margin, names, "margin"),
        precision=by_measure(precision, names, "precision"),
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
        statistics=statistics,
    )
    with claiming(options.out, FILES):
        try:
            with shared.running_model_code(
                options.as_json, built.scenario.name, experiment.share_done
            ):
                experiment.run()
        finally:
            if experiment.share_done():
                _report(built, options, judge(experiment))


def _load_set_ups(
    options: Options, vary: Sequence[str], engines: str | None, schedules: str | None
) -> tuple[BuiltScenario, Ladder]:
    """The scenario with the values that all set-ups share, and the first one's model."""
    axes = shared.named_values("--vary", vary)
    for name in axes.keys() & shared.named_values("--set", options.settings):
        raise EvsimError(f"{name} is both set and varied. Choose one.")
    rung = one_rung(engines, schedules, options.effects)
    with shared.running_model_code(options.as_json):
        scenario = load_scenario(options.scenario)
        others = {name: each for name, each in scenario.parameters.items() if name not in axes}
        values = parse_settings(others, options.settings)
        changed = {n: Value(v) for n, v in values.items() if v is not others[n].default}
        model, ladder = against_first(varied(scenario.module.model, axes, changed), rung)
    until = scenario.until if options.until is None else options.until
    return BuiltScenario(scenario, values, model, until), ladder


def _by_name(texts: Sequence[str], measures: Sequence[str]) -> dict[str, str]:
    """From texts such as "lower" and "served=higher". One with a name overrides one without."""
    parts = [text.rpartition("=") for text in texts]
    general = {measure: word for _, equals, word in parts if not equals for measure in measures}
    return general | {name.strip(): word.strip() for name, equals, word in parts if equals}


def _usual_warmup(built: BuiltScenario) -> float:
    return 0.0 if names_a_class(built.scenario.source) else built.scenario.warmup


def _read_steps(text: str) -> list[float]:
    try:
        return [float(size.strip().removeprefix("step")) for size in text.split(",")]
    except ValueError:
        raise EvsimError(f"--steps takes numbers, such as 1,0.5,0.1, not {text!r}.") from None


def _report(built: BuiltScenario, options: Options, result: Conclusion) -> None:
    out, summary = options.out, summarise(built.scenario.source, built.values, result)
    title = title_of(built.title, result)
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
