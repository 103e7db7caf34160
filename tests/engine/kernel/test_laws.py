"""The two laws that tie the stepped engines to the event engine."""

from statistics import fmean

import pytest
from scipy.stats import ks_2samp

from evsim import INTERRUPT, SKIP, WAIT, Row, Simulation, Weighted, World
from evsim.scenarios import wolf
from tests.oracles import chaos, ioda_chaos
from tests.tiny import A, B, act, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize("step", [1, 0.5, 1 / 3])
def test_on_whole_steps_event_and_parallel_give_the_same_trace(effects, step):
    records = 0
    for seed in range(24):
        model = (chaos if seed % 2 else ioda_chaos).random_model(
            seed, grain=step, scarce=seed >= 18
        )
        event, parallel = (
            Simulation(model, engine, seed, effects, step, every=5, trace=True).run(30)
            for engine in ("event", "parallel")
        )
        assert event == parallel, seed
        records += len(event.trace)
    assert records > 1500


@pytest.mark.parametrize("effects", ["start", "end"])
def test_the_first_law_holds_on_the_papers_model(effects):
    event, parallel = (
        Simulation(wolf.model(when_busy="wait"), engine, 1, effects, trace=True).run(30)
        for engine in ("event", "parallel")
    )
    assert event == parallel


@pytest.mark.parametrize(("effects", "team"), [("start", False), ("end", False), ("end", True)])
@pytest.mark.slow
def test_without_ties_parallel_converges_to_event(effects, team):
    def lasting(mean):
        return lambda s, t, w: w.random.exponential(mean)

    def set_n(value):
        return lambda s, t, w: setattr(s, "n", value)

    def keen(s, t, w):
        return w.random.random() < 0.1

    use = act("Use", lasting(0.6), trigger=lambda s, t, w: s.n, effect=set_n(0))
    matrix = [
        Row(A, use, B, priority=2, when_busy=WAIT, patience=lasting(1.5)),
        Row(A, act("Chat", lasting(0.3), trigger=keen), A, priority=1, when_busy=INTERRUPT),
        Row(A, act("Work", lasting(1.0), interruptible=True, effect=set_n(1))),
    ]

    start = [A, A, A, B]
    if team:  # Two of three tools, by weight, and no more chat after a random time.
        heavy = Weighted(lambda s, t, w: t.id)
        matrix[0] = Row(A, use, B, priority=2, when_busy=WAIT, count=2, choose=heavy)
        start += [B, B, lambda w: w.after(w.random.uniform(0, 9), World.remove_row, "Chat")]

    def work_done(seeds, **options):
        runs = (simulate(matrix, *start, seed=s, effects=effects, **options) for s in seeds)
        return [run.run(10).outcomes["Work"]["done"] for run in runs]

    truth = work_done(range(300), every=10)
    stepped = [
        work_done(range(300, 600), engine="parallel", step=step, every=10)
        for step in (1, 0.25, 0.002)
    ]
    gaps = [abs(fmean(sample) - fmean(truth)) for sample in stepped]
    assert gaps[0] > gaps[1] > gaps[2]
    assert ks_2samp(truth, stepped[0]).pvalue < 1e-9
    assert ks_2samp(truth, stepped[2]).pvalue > 0.05


def test_with_ties_it_need_not():
    def meetings(**options):
        matrix = [
            Row(A, act("Third", 1 / 3)),
            Row(
                B, act("Meet", 1, trigger=lambda s, t, w: w.now > 0), A, priority=1, when_busy=SKIP
            ),
            Row(B, act("Whole", 1)),
        ]
        runs = (simulate(matrix, A, B, seed=seed, **options).run(2.5) for seed in range(20))
        return sum(run.outcomes["Meet"]["done"] for run in runs)

    assert meetings() > 0
    assert meetings(engine="parallel", step=0.001) == 0
