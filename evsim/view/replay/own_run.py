"""A simulation's own replay: recorded as it goes on, or repeated and checked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.engine.run import Run
from evsim.engine.settings import Settings
from evsim.engine.time.ticks import show, to_ticks, to_time
from evsim.inspection.parts import without_addresses
from evsim.model.errors import ModelError
from evsim.simulation import Simulation, new_run
from evsim.study.failure import error_for_others
from evsim.view.replay import document
from evsim.view.replay.catalog import plain
from evsim.view.replay.columns import everybody
from evsim.view.replay.document import TooLarge, Window
from evsim.view.replay.notebook import Replay, naming_arguments, window_of

_RECORD_INSTEAD = (
    "To record a run as it happens, call simulation.replay(until) in place of "
    "simulation.run(until)."
)


def simulation_replay(
    simulation: Simulation,
    until: float | None,
    start: float | None,
    region: Sequence[float] | None,
    title: str,
) -> Replay:
    run = simulation._evsim
    model, now = run.kernel.matrix.model, run.kernel.clock.tick
    if run.in_event:
        raise ModelError("This simulation is in the middle of an event, so it has no replay.")
    if until is None and not now:
        raise ModelError("This simulation has not run yet. Say how far: simulation.replay(100).")
    until = to_time(now) if until is None else until
    goes_on = to_ticks(until, "until") > now
    if start is None:
        start = to_time(now) if goes_on else 0
    made = document.heading(str(title), "", model)
    with naming_arguments():
        window = window_of(model, start, until, region)
        first, last = window.check()
        if first >= now:
            _record_onward(made, simulation, window, ", where the simulation now stands,")
        else:
            _check_untouched(simulation, last)
            if goes_on:
                run.run(until)
            _record_again(made, run, window)
    return Replay(made)


@contextmanager
def recorded_briefly(simulation: Simulation) -> Iterator[None]:
    """A recorder that is made in here follows the simulation no further."""
    run, world_taken = simulation._evsim, simulation._evsim_world_taken
    followers: list[list[Any]] = [] if run.compiled else [run.kernel.observers]
    if run.kernel.population.motion is not None:
        from evsim.bodies.motion.physics import physics_of

        followers.append(physics_of(run.world).on_reaction)
    before = [[*each] for each in followers]
    try:
        yield
    finally:
        simulation._evsim_world_taken = world_taken
        for each, earlier in zip(followers, before, strict=True):
            each[:] = earlier


def _record_onward(
    made: dict[str, Any], simulation: Simulation, window: Window, stands: str = ""
) -> None:
    """The run takes its own samples, as it must be left just as `run` would leave it."""
    run, (first, last) = simulation._evsim, window.check()
    if not document.has_events(simulation):
        raise ModelError(
            "A compiled run is recorded from its trace, and this one keeps none. Make it with "
            "trace=True, or call simulation.run(until) and then simulation.replay()."
        )
    if (last - first) // run.settings.every > document.MOST_SAMPLES:
        raise TooLarge(f"A page holds {document.MOST_SAMPLES:,} samples. Give a later start.")
    if first > run.kernel.clock.tick:
        run.run(window.start)
    with recorded_briefly(simulation):
        recorder = document.recorder_of(simulation, window.until)
        recorder.measures = []
        recorder.limit, recorder.key_limit = document.MOST_EVENTS, document.MOST_KEYS
        recorder.watch(window.region)

        def follow(tick: int) -> None:
            if recorder.watched > document.MOST_AGENTS or not recorder.advance(tick):
                raise TooLarge(
                    f"At time {show(recorder.tick)}{stands} the run is too large for one page. "
                    "Record a shorter time, or a part of the space, with region=(x0, y0, x1, y1)."
                )

        try:
            run.run(window.until, follow)
        finally:  # A repeat shows a run up to the error that stopped it.
            chunk = recorder.take() | {"series": _series_from(run, first)}
            made["runs"].append(document.describe_simulation(simulation) | {"chunks": [chunk]})
            made["notices"] += document.notices_of([simulation])
    run.kernel.errors.raise_first()


def _series_from(run: Run, tick: int) -> dict[str, list[Any]]:
    shown = slice(-(-tick // run.settings.every), None)
    return {
        name: values[shown] if name == "time" else [*map(plain, values[shown])]
        for name, values in run.result({}).series.items()
    }


def _check_untouched(simulation: Simulation, end: int) -> None:
    """Before the tick `end`. A change from outside may leave no mark for a comparison to find.

    Nor can reading be told from changing: a world hands out agents, whose fields anyone may set.
    """
    if simulation._evsim_loaded:
        raise ModelError(
            "This simulation was loaded or copied, so its past cannot be run again. To record it "
            "from here on, call simulation.replay(until) with a later time."
        )
    if (taken := simulation._evsim_world_taken) is not None and taken < end:
        raise ModelError(
            f"simulation.world was used at time {show(taken)}, so the run may have been changed "
            f"from then on, and a repeat might show another. {_RECORD_INSTEAD} If nothing was "
            "changed, evsim.replay(model, until, ...) with the same settings shows it."
        )


def _record_again(made: dict[str, Any], run: Run, window: Window) -> None:
    """The repeat that is shown is the one that is checked, as a second might differ from it."""
    now, stopped = run.kernel.clock.tick, None
    with SharedGenerators().in_use():  # It leaves the shared generators where they are.
        again = _afresh(run, replace(run.settings, trace=run.settings.trace or run.compiled))
        try:
            _record_onward(made, again, window)
            again._evsim.run(to_time(now + run.partial))
        except TooLarge:
            raise
        except Exception as error:
            stopped = error
    outcomes = (_outcome(each, run.settings.trace) for each in (run, again._evsim))
    for (what, original), (_, repeated) in zip(*outcomes, strict=True):
        if original != repeated:
            cause = "it was stopped in the middle of an instant, or " * run.partial
            raise ModelError(
                f"A repeat of this run ends with other {what}, so it is not shown. Perhaps {cause}"
                "the world, the model or a variable that it reads has been changed, or the model "
                f"draws from a generator other than world.random. {_RECORD_INSTEAD}"
            ) from stopped
    if stopped is not None:
        if not (run.partial and made["runs"]):
            raise stopped
        document.note_early_stop(made, error_for_others(stopped))


def _afresh(run: Run, settings: Settings) -> Simulation:
    simulation = Simulation.__new__(Simulation)
    simulation._evsim = new_run(settings, run.compiled)
    simulation._evsim.set_up(run.kernel.matrix.model)
    return simulation


def _outcome(run: Run, traced: bool) -> Iterator[tuple[str, Any]]:
    """All by which two runs can be told apart. Some is text, as they share no objects."""
    result = run.result({})
    yield "outcomes", (result.until, result.outcomes)
    yield "records", traced and result.trace
    yield "measures", without_addresses(repr(run.series | {"time": []}))
    statistics = result._evsim_statistics
    yield "statistics", isinstance(statistics, str) or repr(dict(statistics))
    agents = [
        (members.family.cls.__name__, name, members.shown(name).tolist())
        for members in everybody(run.kernel)
        for name in ("id", "x", "y", "heading", *members.fields)
    ]
    yield "agents", without_addresses(repr(sorted(agents, key=lambda column: column[:2])))
