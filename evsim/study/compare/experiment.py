"""The runs of a comparison: every rung on the same seeds, until there are enough."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from evsim.model.errors import ModelError, NeedsTrace
from evsim.study.arguments import MOST_RUNS, read_warmup, statistic_names, warm_up, whole
from evsim.study.compare.removal import Removal, early_removals
from evsim.study.compare.replication import Design, Replication, Runaway
from evsim.study.compare.rung import AnyRung, Ladder, NotTested, replicate
from evsim.study.compare.tolerance import Amounts, tolerances
from evsim.study.failure import Failure, attempt, error_for_others
from evsim.study.measuring.generators import check_independent
from evsim.study.measuring.spelling import check_statistics
from evsim.study.measuring.warmup import AUTO, PILOTS, WarmUp, choose_warmup
from evsim.study.pool.packing import pack
from evsim.study.pool.workers import Workers
from evsim.study.statistics import estimate, numbers, paired_difference

MARGIN = "5%"
# Fewer would often miss what happens in one run of ten, and with it the skew of a measure.
REPLICATIONS = 30
MAX_REPLICATIONS = 200
_WORTH_A_POOL = 3.0  # Seconds of work. Less is done sooner than processes can start.
# A rung that nobody asked for may have this many times the first run's agents, or else this many.
_MOST_GROWTH, _FEW_AGENTS = 10, 5000


class Method(NamedTuple):
    """How a comparison is carried out and judged, whichever rungs it has."""

    replications: int | None
    warmup: float | str | None
    margin: Amounts | None
    precision: Amounts | None
    max_replications: int
    seed: int
    workers: int


class Experiment:
    """`baselines` has the rungs that are run, in order, each with its baseline, if any.

    They change as runs show which of the ladder's rungs can differ, and which are refused.
    """

    def __init__(
        self,
        model: Any,
        until: float,
        ladder: Ladder,
        method: Method,
        *,
        step: float,
        every: float,
        compiled: bool,
        statistics: Iterable[str] = (),
    ) -> None:
        replications, warmup, margin, precision, max_replications, seed, workers = method
        warmup = read_warmup(warmup) if isinstance(warmup, str) else warmup
        self._choosing = warmup == AUTO
        self.chosen_warmup: WarmUp | None = None
        self.design = Design(
            model=model,
            until=until,
            warmup=warm_up(None if isinstance(warmup, str) else warmup, until),
            step=step,
            every=every,
            compiled=compiled,
            statistics=statistic_names(statistics),
        )
        for rung in ladder.baselines:
            rung.check(self.design, seed)
        own = model.measures if ladder.measures is None else ladder.measures
        self.names = names = [*dict.fromkeys([*self.design.statistics, *own])]
        if not names:
            raise ModelError(
                "There is nothing to compare. Give the model measures, or name a statistic."
            )
        self.margins = tolerances(MARGIN, names, "margin") | tolerances(margin, names, "margin")
        self.precisions = tolerances(precision, names, "precision")
        room = MOST_RUNS // len(ladder.baselines)
        self.most = min(whole(max_replications, "max_replications", 2), room)
        self.workers = whole(workers, "workers", 1)
        if replications is not None and whole(replications, "replications", 2) > room:
            raise ModelError(
                f"A comparison can have up to {MOST_RUNS:,} runs, so this one can have up to "
                f"{room:,} replications, not {replications:,}."
            )
        count = replications or min(REPLICATIONS, room, self.most if self.precisions else room)
        self.ladder, self._first_seeds = ladder, range(seed, seed + count)
        self.removals: list[Removal] = []
        self.stopped: str | None = None  # Why it ended early, as a sentence.
        self._traits: set[str] = set()
        self._refusals: dict[AnyRung, str] = {}
        self.runaway: AnyRung | None = None  # One of those, that was stopped for its growth.
        self.runs: dict[AnyRung, dict[int, Replication]] = {}
        self._plan()

    def _plan(self) -> None:
        """The seeds depend only on the rungs, and not on which run showed that they are needed."""
        self.baselines = self.ladder.without(self._left_out())
        self.spans = self.ladder.spans(self.baselines)
        self.seeds = self._first_seeds
        self.runs = {
            rung: {seed: run for seed, run in self.runs.get(rung, {}).items() if seed in self.seeds}
            for rung in self.baselines
        }

    def _left_out(self) -> dict[AnyRung, str]:
        needs = self.ladder.needs.items()
        return {r: trait for r, trait in needs if trait not in self._traits} | self._refusals

    @property
    def not_tested(self) -> tuple[NotTested, ...]:
        reasons = self._left_out()
        return tuple(NotTested(str(r), reasons[r]) for r in self.ladder.baselines if r in reasons)

    def assumptions(self, rung: AnyRung) -> list[str]:
        """What the rung changes, apart from what cannot matter in this model."""
        declared = self.ladder.baselines[rung]
        baseline = self.baselines[rung] if declared in self._refusals else declared
        return rung.assumptions(baseline, self.design.step)

    def run(self) -> None:
        try:
            with Workers(1) as here, Workers(self.workers) as pool:
                try:
                    self._run_all(here, pool)
                except NeedsTrace:
                    # Not within the run, which has by then changed its copy of the model.
                    self.design = replace(self.design, trace=True)
                    self._run_all(here, pool)
        except Exception as error:
            self.stopped = error_for_others(error)
            raise
        except BaseException:
            self.stopped = "It was interrupted."
            raise

    def _run_all(self, here: Workers, pool: Workers) -> None:
        if self.design.statistics:
            self._check_statistics(here)
        if self._choosing and not self.chosen_warmup:
            self._choose_warmup(here, pool)
        self._run_enough(here, pool)
        self._look_for_removals(here)

    def _stop_for_a_trace(self, failure: Failure) -> None:
        if isinstance(failure.error, NeedsTrace) and not self.design.trace:
            raise failure.error

    def _check_statistics(self, here: Workers) -> None:
        def unknown_in(tasks: list[tuple[AnyRung, int]]) -> Iterator[dict[str, str]]:
            for _, outcome in here.map(partial(replicate, self.design), tasks):
                if isinstance(outcome, Failure):
                    self._stop_for_a_trace(outcome)
                else:
                    yield outcome.unknown

        check_statistics([(rung, seed) for seed in self.seeds for rung in self.runs], unknown_in)

    def _choose_warmup(self, here: Workers, pool: Workers) -> None:
        """The runs are then made again, as a statistic needs its warm-up from the start."""
        self.seeds = self._first_seeds[:PILOTS]
        while not self._run_missing(here, pool):
            self._plan()
            self.seeds = self._first_seeds[:PILOTS]
        pilots = [[runs[seed] for seed in self.seeds] for runs in self.runs.values()]
        kept, self.runs = self.runs, {rung: {} for rung in self.runs}
        self.seeds, self.chosen_warmup = self._first_seeds, choose_warmup(pilots)
        if self.chosen_warmup.time:
            self.design = replace(self.design, warmup=self.chosen_warmup.time)
        else:
            self.runs = kept

    def _run_enough(self, here: Workers, pool: Workers) -> None:
        while True:
            if not self._run_missing(here, pool):
                self._plan()
                continue
            count = len(self.seeds)
            worst = max(self.shortfalls().values(), default=0.0)
            if worst <= 1 or count >= self.most:
                return
            # Width falls with the root of the count. Its estimate is rough, so at most double.
            wanted = max(math.ceil(count * min(worst * worst, 2)), count + 1)
            self.seeds = range(self.seeds.start, self.seeds.start + min(wanted, self.most))

    def _look_for_removals(self, here: Workers) -> None:
        early = [rung for rung in self.runs if rung.effects == "start"]
        tasks = [(rung, self.seeds.start) for rung in early[-1:]]
        for _, found in here.map(partial(early_removals, self.design), tasks):
            self.removals = [] if isinstance(found, Failure) else found

    def _run_missing(self, here: Workers, pool: Workers) -> bool:
        """False if it stopped because the rungs have changed."""
        before = self._left_out()
        for (rung, seed), outcome in self._outcomes(here, pool):
            if not isinstance(outcome, Failure):
                self.runs[rung][seed] = outcome
                self._traits |= outcome.traits
                if outcome.own_generators:
                    self._check_independent(rung)
            elif rung in self.ladder.optional:
                self._stop_for_a_trace(outcome)
                self._refusals[rung] = f"the run stops: {outcome.text.removesuffix('.')}"
                if isinstance(outcome.error, Runaway):
                    self.runaway = rung
            else:
                raise outcome.error
            if self._left_out() != before:
                return False
        return True

    def _check_independent(self, rung: AnyRung) -> None:
        """If the runs are not, those so far are worth no report."""
        try:
            check_independent(each.own_generators for each in self.runs[rung].values())
        except ModelError:
            self.runs = {rung: {} for rung in self.runs}
            raise

    def _outcomes(self, here: Workers, pool: Workers) -> Iterator[tuple[tuple[AnyRung, int], Any]]:
        # Seed by seed, so that a comparison that is cut short still covers every rung.
        tasks = [(r, seed) for seed in self.seeds for r in self.runs if seed not in self.runs[r]]
        if self.ladder.optional and self.design.most_agents is None and tasks:
            [(_, first)] = here.map(partial(replicate, self.design), tasks[:1])
            if not isinstance(first, Failure):
                most = max(_MOST_GROWTH * first.most_agents, _FEW_AGENTS)
                self.design = replace(self.design, most_agents=most)
            yield tasks.pop(0), first
        function = partial(replicate, self.design)
        # A model that cannot be sent to a process, such as one with an open file, stays here.
        movable = self.workers > 1 and isinstance(attempt(partial(pack, function, None)), bytes)
        started, done = time.perf_counter(), 0
        for index, outcome in here.map(function, tasks):
            yield tasks[index], outcome
            done += 1
            ahead = (time.perf_counter() - started) / done * (len(tasks) - done)
            if movable and ahead > _WORTH_A_POOL:
                break
        for index, outcome in pool.map(function, tasks[done:]):
            yield tasks[done + index], outcome

    def shortfalls(self) -> dict[str, float]:
        """For each measure with a precision, its widest interval over the width asked for."""
        found: dict[str, float] = {}
        for name in filter(self.precisions.__contains__, self.measures):
            for rung, baseline in self.baselines.items():
                if baseline is not None:
                    pairs = self.pairs(name, baseline, rung)
                    interval = paired_difference(pairs, self.comparisons)
                    level = estimate(first for first, _ in pairs).mean
                elif len(self.baselines) == 1:
                    interval = estimate(self.means(name, rung).values())
                    level = interval.mean
                else:
                    continue
                if interval.mean is None or level is None:
                    continue
                reach = math.inf
                if interval.low is not None and interval.high is not None:
                    reach = max(interval.high - interval.mean, interval.mean - interval.low)
                # From a baseline of zero, a percentage of the other rung's mean still makes sense.
                other = level if baseline is None else level + interval.mean
                asked = self.precisions[name].at(max(level, other, key=abs))
                ratio = reach / asked if asked else math.inf if reach else 0.0
                found[name] = max(found.get(name, 0.0), ratio)
        return found

    def share_done(self) -> float:
        """From 0 to 1. Another thread may ask."""
        return sum(map(len, self.runs.values())) / (len(self.runs) * len(self.seeds))

    @property
    def measures(self) -> list[str]:
        """The measures that can be averaged."""
        runs = [run for runs in self.runs.values() for run in runs.values()]
        return [name for name in self.names if all(name in r.means for r in runs)]

    @property
    def comparisons(self) -> int:
        changes = sum(baseline is not None for baseline in self.baselines.values())
        return len(self.measures) * (changes + len(self.spans))

    @property
    def finished_seeds(self) -> list[int]:
        """Those that ran on every rung that has a run."""
        return sorted(set(self.seeds).intersection(*filter(None, self.runs.values())))

    @property
    def window(self) -> str:
        """The times that a run's number covers, as a phrase."""
        start, end = self.design.warmup, self.design.until
        return f"at time {end:.12g}" if start == end else f"over times {start:.12g} to {end:.12g}"

    def means(self, measure: str, rung: AnyRung) -> dict[int, float | None]:
        """In order of seed, each run's mean after the warm-up."""
        return {seed: self.runs[rung][seed].means[measure] for seed in sorted(self.runs[rung])}

    def pairs(self, measure: str, baseline: AnyRung, rung: AnyRung) -> list[tuple[float, float]]:
        """The two means of each seed that has a value on both rungs."""
        later = self.means(measure, rung)
        both = (numbers([a, later.get(seed)]) for seed, a in self.means(measure, baseline).items())
        return [(pair[0], pair[1]) for pair in both if len(pair) == 2]
