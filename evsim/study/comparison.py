"""One model on several engines, over several seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from evsim.engine.result import Result
from evsim.engine.settings import EFFECTS, ENGINES, check_settings
from evsim.engine.ticks import to_ticks
from evsim.model import checks
from evsim.model.errors import ModelError, add_context
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.statistics import Estimate, estimate, mean_from, numeric


@dataclass(frozen=True)
class Rung:
    engine: str
    effects: str

    def __str__(self) -> str:
        usual = self.engine != "event" and self.effects == "start"
        return self.engine if usual else f"{self.engine}({self.effects})"


# Each rung changes one assumption of the rung before.
LADDER = (
    Rung("naive", "start"),
    Rung("single", "start"),
    Rung("parallel", "start"),
    Rung("event", "start"),
    Rung("event", "end"),
)


def choose_rungs(engines: Iterable[str] | None, effects: str | None) -> list[Rung]:
    """The ladder's rungs on the given engines, in their order, with `effects` if it is given."""
    rungs = list(LADDER)
    effects = effects and checks.one_of(effects, EFFECTS, "effects")
    if engines is not None:
        names = [checks.one_of(name.strip(), ENGINES, "An engine") for name in engines]
        rungs = [rung for name in names for rung in LADDER if rung.engine == name]
    return list(dict.fromkeys(Rung(rung.engine, effects or rung.effects) for rung in rungs))


@dataclass
class Comparison:
    """Runs, as they finish, and what they estimate. Every rung gets the same seeds."""

    model: Model
    rungs: Sequence[Rung]
    seeds: Sequence[int]
    until: float
    warmup: float
    step: float = 1.0
    every: float = 1.0
    compiled: bool = False
    runs: dict[Rung, dict[int, Result]] = field(default_factory=dict, init=False)
    _running: tuple[int, Simulation] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not self.model.measures:
            raise ModelError("The model has no measures, so there is nothing to compare.")
        for rung in self.rungs:
            check_settings(rung.engine, min(self.seeds), rung.effects, self.step, self.every, False)
        to_ticks(self.until, "until")
        if checks.non_negative(self.warmup, "The warm-up") > self.until:
            raise ModelError(f"The warm-up, {self.warmup:g}, ends after the run, {self.until:g}.")

    def run(self) -> None:
        # Seed by seed, so that a comparison that is cut short still covers every rung.
        for seed in self.seeds:
            for rung in self.rungs:
                try:
                    simulation = Simulation(
                        self.model,
                        rung.engine,
                        seed,
                        rung.effects,
                        self.step,
                        self.every,
                        compiled=self.compiled,
                    )
                    self._running = (self._finished(), simulation)
                    result = simulation.run(self.until)
                except Exception as error:
                    add_context(error, f"on {rung} with seed {seed}")
                    raise
                self.runs.setdefault(rung, {})[seed] = result

    def share_done(self) -> float:
        """From 0 to 1. Another thread may ask."""
        if self._running is None:
            return 0.0
        before, simulation = self._running
        return (before + simulation.world.now / (self.until or 1)) / self._planned()

    def _finished(self) -> int:
        return sum(map(len, self.runs.values()))

    def _planned(self) -> int:
        return len(self.rungs) * len(self.seeds)

    @property
    def partial(self) -> bool:
        return self._finished() < self._planned()

    @property
    def measures(self) -> list[str]:
        """The measures that can be averaged."""
        results = [result for runs in self.runs.values() for result in runs.values()]
        return [
            name for name in self.model.measures if all(numeric(r.series[name]) for r in results)
        ]

    def means(self, measure: str, rung: Rung) -> dict[int, float | None]:
        """By seed, the measure's mean after the warm-up."""
        return {
            seed: mean_from(self.warmup, result.series["time"], result.series[measure])
            for seed, result in self.runs[rung].items()
        }

    def estimates(self, measure: str) -> dict[Rung, Estimate]:
        return {rung: estimate(self.means(measure, rung).values()) for rung in self.runs}

    def warnings(self) -> list[str]:
        """For each rung whose runs warned: how many did, and what the first one said."""
        found = []
        for rung, runs in self.runs.items():
            warned = [result.warnings for result in runs.values() if result.warnings]
            for text in warned[0] if warned else ():
                found.append(f"On {rung}, {len(warned)} of {len(runs)} runs warned. {text}")
        return found
