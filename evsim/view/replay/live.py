"""Live mode: runs that the page starts, and then pulls forward a slice at a time."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.engine.settings import ENGINES
from evsim.engine.time.length import check_length
from evsim.engine.time.ticks import TICKS, to_ticks
from evsim.files.formats import as_text
from evsim.loading.parameters import Parameter, change_settings
from evsim.loading.scenario import Scenario
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError, ModelError, NeedsTrace, suggest
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.compare.ladder import Rung, named_rungs
from evsim.study.failure import explain_error
from evsim.view.replay import document
from evsim.view.replay.frames import Frames
from evsim.view.replay.overlap_count import OverlapCount
from evsim.view.replay.recording import Recording
from evsim.view.replay.shown import NOWHERE, Region

SLICE = 0.25  # Seconds of running for one request.
MOST_WATCHED = 4000  # Agents whose events are recorded, when their region is chosen.
MOST_BODIES = 10_000  # The same in an Environment, where watching is cheap beside the physics.
_SCHEDULED = ("naive:fixed", "naive:by_family", "naive:synchronous", "event:poisson")
_UNSET: Any = object()


@dataclass
class Live:
    """One viewer's runs."""

    scenario: Scenario
    values: dict[str, Any]
    rungs: Sequence[Rung]
    effects: str | None
    seed: int
    step: float
    every: float
    until: float
    region: Region | None
    compiled: bool = False
    token: str = ""
    session: int = field(default=0, init=False)  # Counts the starts.
    _traced: bool = field(default=False, init=False)  # The model has asked about its past.
    _generators: SharedGenerators = field(default_factory=SharedGenerators, init=False)
    _overlaps: list[OverlapCount] = field(default_factory=list, init=False)
    _simulations: list[Simulation] = field(default_factory=list, init=False)
    _recorders: list[Recording] = field(default_factory=list, init=False)
    _frames: list[Frames] = field(default_factory=list, init=False)
    _next_frame: int | None = field(default=None, init=False)  # None while all is recorded.
    _asked: Region | None = field(default=_UNSET, init=False)
    _stride: int = field(default=1, init=False)  # Ticks between two looks at the wall clock.

    def describe(self) -> dict[str, Any]:
        """A document with the controls' values, and the runs, if there are any yet."""
        model = self._simulations[0]._evsim.kernel.matrix.model if self._simulations else None
        title = self.scenario.title(self.values)
        return document.heading(title, self.scenario.summary, model) | {
            "runs": [*map(document.describe_simulation, self._simulations)],
            "session": self.session,
            "live": {
                "token": self.token,
                "until": self.until,
                "parameters": [_control(p, self.values) for p in self.scenario.parameters.values()],
                "engines": [*map(str, self.rungs)],
                "choices": [*ENGINES, "event(start)", *_SCHEDULED],
                "effects": self.effects,
                "seed": self.seed,
                "step": self.step,
                "every": self.every,
                "region": self.region,
            },
        }

    def start(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Begin again. After a mistake, the run before it stands."""
        typed = {
            name: text
            for name, text in request.get("parameters", {}).items()
            if name not in self.values or str(text) != as_text(self.values[name])
        }
        settings = [f"{name}={text}" for name, text in typed.items()]
        values = change_settings(self.scenario.parameters, self.values, settings)
        rungs = (
            named_rungs(request["engines"], self.effects) if "engines" in request else self.rungs
        )
        seed, step = request.get("seed", self.seed), request.get("step", self.step)
        document.check_sides(rungs)
        # So that a restart repeats a model that draws from Python's or numpy's generator.
        generators = SharedGenerators.seeded([abs(seed) if isinstance(seed, int) else 0])
        try:
            with generators.in_use():
                model = self.scenario.build(values)
                runs = [self._simulate(rung, model, seed, step) for rung in rungs]
        except NeedsTrace:
            if self._traced:  # It comes from a simulation of the model's own.
                raise
            self._traced = True
            return self.start(request)
        for run in runs:
            check_length(run._evsim.settings, to_ticks(self.until, "until"))
        recorders = [document.recorder_of(run, self.until) for run in runs]
        self._simulations, self._recorders, self._generators = runs, recorders, generators
        self._overlaps = [*map(OverlapCount, runs)]
        self._frames, self._next_frame = [*map(Frames, recorders)], None
        self.values, self.rungs, self.seed, self.step = values, rungs, seed, step
        self.session, self._asked, self._stride = self.session + 1, _UNSET, TICKS // 100
        return self.describe()

    def advance(self, request: Mapping[str, Any]) -> dict[str, Any]:
        if not self._recorders or request.get("session") != self.session:
            raise EvsimError("This run was replaced, perhaps from another tab. Start it again.")
        until = to_ticks(request.get("until"), "until")
        self._subscribe(request.get("measures"), request.get("region"))
        errors = []
        try:
            with self._generators.in_use():
                self._run(until)
        except Exception as error:
            if isinstance(error, NeedsTrace) and not self._traced:
                self._traced = True
                return {"chunks": [], "notices": [], "stopped": True, "again": True}
            errors.append(explain_error(error))
        scope = (
            f"As of time {self._simulations[0].world.now:.6g}. "  # The page shows each only once.
        )
        parts = zip(self._recorders, self._frames, self._overlaps, strict=True)
        return {
            "chunks": [
                recorder.take()
                | {"frames": frames.take(), "all_overlaps": count.total if count.known else None}
                for recorder, frames, count in parts
            ],
            "notices": [*errors, *document.notices_of(self._simulations, scope)],
            "stopped": bool(errors),
        }

    def _simulate(self, rung: Rung, model: Model, seed: int, step: float) -> Simulation:
        """A compiled run needs a trace for its events, but a crowd's would soon fill the disk."""
        make = partial(rung.simulate, model, seed, step, every=self.every, compiled=self.compiled)
        if self._traced or (self.compiled and model.space is None):
            return make(trace=True)
        run = make()
        return make(trace=True) if self.compiled and run.world.count(Agent) <= MOST_WATCHED else run

    def _subscribe(self, measures: Sequence[str] | None, region: Any) -> None:
        model = self._simulations[0]._evsim.kernel.matrix.model
        for name in measures or ():
            if name not in model.measures:
                raise ModelError(f"There is no measure {name!r}. {suggest(name, model.measures)}")
        region = None if region is None else document.check_region(region, model)
        for recorder in self._recorders:
            recorder.measures = [*(model.measures if measures is None else measures)]
        if model.space is None and region == self._asked:
            return
        most = MOST_WATCHED if self._frames[0].draws or not model.space else MOST_BODIES
        crowded = any(recorder.watched > 2 * most for recorder in self._recorders)
        thinned = self._recorders[0].region is not None and self._all_fits()
        if region != self._asked or crowded or thinned:
            first, self._asked = self._asked is _UNSET, region
            region = self._recorded_part(region, most)
            for recorder in self._recorders:
                if first or region != recorder.region:
                    recorder.watch(region)
            now = self._recorders[0].tick
            self._next_frame = None if region is None else self._next_frame or now + 1

    def _all_fits(self) -> bool:
        return self._frames[0].draws and all(
            document.has_events(run) and run.world.count(Agent) <= MOST_WATCHED
            for run in self._simulations
        )

    def _recorded_part(self, in_view: Region | None, most: int) -> Region | None:
        if self._all_fits():
            return None
        if not all(map(document.has_events, self._simulations)):
            return NOWHERE
        region = in_view
        for simulation in self._simulations:
            region = document.middle(simulation, region, most)
        return NOWHERE if region != in_view and self._frames[0].draws else region

    def _run(self, until: int) -> None:
        deadline = time.monotonic() + SLICE
        tick = max(recorder.tick for recorder in self._recorders)
        every = self._simulations[0]._evsim.settings.every
        if self._next_frame and self._frames[0].draws:  # The page plays only up to a frame.
            until += -until % every + 1
        while True:
            before, stride_end = time.monotonic(), tick + self._stride
            goal = max(min(stride_end, until, self._next_frame or until), tick)
            for recorder in self._recorders:
                recorder.advance(goal)
            if goal == self._next_frame:
                for frames in self._frames:
                    frames.read()
                self._next_frame = goal + -goal % every + 1
            now, tick = time.monotonic(), goal
            if tick >= until:
                return
            if now - before >= SLICE / 8:
                self._stride = max(self._stride // 2, TICKS // 10**6)
            elif goal == stride_end:
                self._stride *= 2
            if now > deadline:
                return


def _control(parameter: Parameter, values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "value": as_text(values[parameter.name]),
        "takes": parameter.describe(),
        "choices": parameter.choices(),
    }
