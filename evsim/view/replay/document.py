"""Whole runs as the document that the page is given."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from evsim.engine.settings import Schedule, schedule_text
from evsim.engine.time.length import check_steps
from evsim.engine.time.ticks import show, to_ticks, to_time
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError, ModelError
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.compare.ladder import Rung
from evsim.version import __version__
from evsim.view.replay.network import describe_network
from evsim.view.replay.poller import Poller
from evsim.view.replay.recorder import Recorder
from evsim.view.replay.recording import Recording
from evsim.view.replay.shown import Region

PAGE_FORMAT = 1
MOST_EVENTS = 400_000  # Records and decisions, over all the engines of a page.
MOST_KEYS = 3_000_000  # Of bodies' tracks, likewise.
MOST_AGENTS = 30_000
MOST_SAMPLES = 100_000
COMPILED = (
    "This run is compiled, so the page has no decisions to explain, pending events or "
    "reservations. Without --compiled it has them, and the run is the same."
)
COMPILED_CROWD = (
    "This run is compiled and large, so the page has no ledger, “why?” or pending events. Without "
    "--compiled it has them in a close view, and the run is the same."
)


class TooLarge(EvsimError):
    """More than a browser can show."""


@dataclass(frozen=True)
class Window:
    start: float
    until: float
    region: Region | None = None

    def check(self) -> tuple[int, int]:
        """Its two ends, in ticks."""
        first, last = to_ticks(self.start, "--from"), to_ticks(self.until, "until")
        if first >= last:
            raise ModelError(f"There is nothing to show from {self.start:g} to {self.until:g}.")
        return first, last


def check_sides(rungs: Sequence[Rung]) -> None:
    if not 1 <= len(rungs) <= 2:
        raise ModelError(f"The page shows one engine, or two side by side, not {len(rungs)}.")


def heading(title: str, summary: str, model: Model | None) -> dict[str, Any]:
    """A document with no runs yet."""
    space = model and model.space
    return {
        "format": PAGE_FORMAT,
        "version": __version__,
        "title": title,
        "summary": summary,
        "space": space
        and {"width": space.width, "height": space.height, "wraps": space.wraps}
        | ({"down": True} if space._evsim_y_down else {})
        | _scenery(space),
        "network": model and describe_network(model),
        "measures": [*model.measures] if model else [],
        "notices": [],
        "runs": [],
    }


def _scenery(space: Any) -> dict[str, Any]:
    if "evsim.bodies" not in sys.modules:  # Then it is no Environment, and that is slow to load.
        return {}
    from evsim.bodies import Environment
    from evsim.bodies.pictures import describe_environment

    return {"scenery": describe_environment(space)} if isinstance(space, Environment) else {}


def describe_engine(
    engine: str, effects: str, step: float | None, seed: int, schedule: Schedule
) -> dict[str, Any]:
    rung = Rung(engine, effects, schedule=schedule_text(schedule))
    settings = {"engine": engine, "effects": effects, "step": step, "seed": seed}
    kept = {"compiled": False, "has_events": True, "chunks": []}
    return {"label": str(rung), **settings, "schedule": rung.schedule, **kept}


def describe_simulation(simulation: Simulation) -> dict[str, Any]:
    chosen = simulation._evsim.settings
    step = chosen.step and to_time(chosen.step)
    told = describe_engine(chosen.engine, chosen.effects, step, chosen.seed, chosen.schedule)
    return told | {"compiled": simulation._evsim.compiled, "has_events": has_events(simulation)}


def has_events(simulation: Simulation) -> bool:
    """A compiled run's are read from its trace."""
    return not simulation._evsim.compiled or simulation._evsim.settings.trace


def recorder_of(simulation: Simulation, horizon: float) -> Recording:
    return (Poller if simulation._evsim.compiled else Recorder)(simulation, horizon)


def notices_of(simulations: Sequence[Simulation], scope: str = "") -> list[str]:
    """`scope` goes before each warning."""
    missing = COMPILED if all(map(has_events, simulations)) else COMPILED_CROWD
    return [missing] * simulations[0]._evsim.compiled + [
        scope + f"On {describe_simulation(simulation)['label']}: " * (len(simulations) > 1) + text
        for simulation in simulations
        for text in simulation._evsim.warnings().values()
    ]


def record(
    document: dict[str, Any],
    simulations: Sequence[Simulation],
    window: Window,
    on_sample: Callable[[dict[str, Any]], None] | None = None,
) -> None:
    """Add a run of each simulation to the document.

    After an error in the model or Ctrl-C, the document has the runs as far as they went.
    """
    first, last = window.check()
    if (last - first) // simulations[0]._evsim.settings.every > MOST_SAMPLES:
        every = to_time(last - first) / 1000
        raise TooLarge(f"That is too many samples for a page. Add --every {every:.3g}.")
    for simulation in simulations:
        check_steps(simulation._evsim.settings, last)
    recorders: list[Recording] = []
    try:
        for simulation in simulations:
            with simulation._evsim.pausing_on_ctrl_c():
                simulation._evsim.advance(first)
            _check_crowd(simulation, window.region)
            recorders.append(recorder_of(simulation, window.until))
            recorders[-1].on_sample = on_sample
            recorders[-1].watch(window.region)
        _run(recorders, first, last)
        for recorder in recorders if last % simulations[0]._evsim.settings.every else ():
            recorder.sample()  # As a run's series has one at its end.
    finally:
        for simulation, recorder in zip(simulations, recorders, strict=False):
            run = describe_simulation(simulation) | {"chunks": [recorder.take()]}
            document["runs"].append(run)
        document["notices"] += notices_of(simulations)
    for simulation in simulations:
        simulation._evsim.kernel.errors.raise_first()


def note_early_stop(document: dict[str, Any], why: str) -> None:
    document["notices"].insert(0, f"The run stopped early. {why}")


def _run(recorders: list[Recording], first: int, last: int) -> None:
    for recorder in recorders:
        recorder.limit = MOST_EVENTS // len(recorders)
        recorder.key_limit = MOST_KEYS // len(recorders)
    # Side by side, so that runs that are cut short end together.
    for goal in (first + (last - first) * n // 100 for n in range(101)):
        for recorder in recorders:
            if not recorder.advance(goal):
                reached = to_time(recorder.tick)
                fits = to_time(first) + 0.8 * (reached - to_time(first))
                shorter = f"a shorter window, such as --from {show(first)} --until {fits:.3g}; "
                shorter *= recorder.tick > first
                most = f"{MOST_EVENTS:,} records and decisions"
                if recorder.full_of_keys:
                    most = f"{MOST_KEYS:,} points of bodies' paths"
                raise TooLarge(
                    f"By time {reached:.6g} the run is too large for one page, which holds "
                    f"{most}. Show {shorter}"
                    "a part of the space, with --region X0,Y0,X1,Y1; or follow it with --live."
                )


def middle(simulation: Simulation, region: Region | None, most: int) -> Region | None:
    """The region, or if it holds more than `most` agents, a part round its centre that does not."""
    world, space = simulation.world, simulation._evsim.kernel.matrix.model.space
    if world.count(Agent) <= most or space is None:
        return region
    x0, y0, x1, y1 = region or (0, 0, space.width, space.height)
    x, y, width, height = (x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2
    across, up = abs(world.values(Agent, "x") - x), abs(world.values(Agent, "y") - y)
    share = float(np.partition(np.maximum(across / width, up / height), most)[most])
    if share > 1:
        return region
    share = max(0.95 * share, 1e-6)
    return x - share * width, y - share * height, x + share * width, y + share * height


def check_region(region: Any, model: Model) -> Region:
    """From "x0,y0,x1,y1" or four numbers."""
    if model.space is None:
        raise ModelError("The model has no space, so it has no region to show.")
    try:
        x0, y0, x1, y1 = map(float, region.split(",") if isinstance(region, str) else region)
    except (TypeError, ValueError, OverflowError):
        x0 = y0 = x1 = y1 = 0
    if not (0 < x1 - x0 < inf and 0 < y1 - y0 < inf):
        raise ModelError(f"A region is X0,Y0,X1,Y1, from lower left to upper right, not {region}.")
    return x0, y0, x1, y1


def _check_crowd(simulation: Simulation, region: Region | None) -> None:
    space = simulation._evsim.kernel.matrix.model.space
    if space is None and simulation.world.count(Agent) > MOST_AGENTS:
        raise TooLarge(f"One page shows at most {MOST_AGENTS:,} agents. Use fewer, with --set.")
    if middle(simulation, region, MOST_AGENTS) != region:
        part = ",".join(f"{edge:.4g}" for edge in middle(simulation, region, 3000) or ())
        raise TooLarge(
            f"One page shows at most {MOST_AGENTS:,} agents. Show a part of the space, such as "
            f"--region {part}, or follow the run with --live."
        )
