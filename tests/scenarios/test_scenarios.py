from statistics import fmean

import pytest

from evsim import Simulation
from evsim.loading.scenario import bundled
from evsim.scenarios import (
    airport,
    ants,
    atm,
    boxes,
    callcentre,
    clinic,
    cooperation,
    ecosystem,
    emergency,
    empires,
    epidemic,
    factory,
    festival,
    genes,
    hospital,
    life,
    movers,
    philosophers,
    predators,
    sheep,
    sir,
    theatre,
    traffic,
    wolf,
)
from tests.oracles.overlaps import forbidden_overlaps
from tests.tiny import small

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
SHORT = {
    airport: 15,
    ants: 100,
    atm: 200,
    boxes: 4,
    callcentre: 120,
    clinic: 900,
    cooperation: 3,
    ecosystem: 12,
    emergency: 70,
    empires: 20,
    epidemic: 8,
    factory: 700,
    festival: 20,
    genes: 500,
    hospital: 100,
    life: 3,
    movers: 100,
    philosophers: 600,
    predators: 15,
    sheep: 20,
    sir: 30,
    theatre: 300,
    traffic: 20,
    wolf: 20,
}


def test_every_bundled_scenario_is_tested_here():
    assert bundled() == [module.__name__.rpartition(".")[2] for module in SHORT]


HOLD_NO_TARGET = (boxes, cooperation, festival, life, sir)


@pytest.mark.parametrize("scenario", [each for each in SHORT if each not in HOLD_NO_TARGET])
@pytest.mark.parametrize("engine", ["event", "parallel", "single", "naive"])
def test_only_the_naive_engine_breaks_the_occupancy_table(scenario, engine):
    result = Simulation(small(scenario), engine, trace=True).run(SHORT[scenario])
    assert result.interactions > (50 if scenario in (airport, traffic) else 300)
    assert bool(forbidden_overlaps(result.trace)) == (engine == "naive")


@pytest.mark.parametrize(("engine", "clashes"), [("naive", True), ("event", False)])
def test_atm_counts_shared_machines(engine, clashes):
    assert bool(Simulation(atm.model(), engine).run(200).series["clashes"][-1]) == clashes


def test_hospital_patients_keep_a_bed_through_all_their_care():
    simulation = Simulation(hospital.model(beds=8), trace=True)
    result = simulation.run(200)
    stays = {r.source: r for r in result.trace if r.occupancy == "kept"}
    cares = [r for r in result.trace if r.interaction == "Care" and r.outcome == "done"]
    assert len(cares) > 200
    for care in cares:
        assert stays[care.source].start <= care.start
        assert care.end <= (stays[care.source].end or 200)
    assert max(result.series["inpatients"]) == 8
    assert result.series["turned_away"][-1] > 0
    assert simulation.world.ledger.waits(hospital.Admit).longest <= 6
    assert result.outcomes["TakeBreak"]["done"] > 0 and result.outcomes["GoHome"]["done"] > 0
    assert result.outcomes["Care"]["aborted"] == result.outcomes["Care"]["failed"] == 0


def test_epidemic_recovery_keeps_its_own_time():
    series = Simulation(epidemic.model(people=200, infected=200, risk=0, illness=3)).run(15).series
    assert series["susceptible"] == [0] * 16
    # The area under the curve is the mean illness; samples at whole times add a half.
    assert sum(series["infected"]) / 200 == pytest.approx(3.5, abs=0.35)


def test_a_coarse_step_speeds_the_epidemic_up():
    def spared(engine):
        model = epidemic.model(people=100, side=14, infected=10)
        return fmean(
            Simulation(model, engine, s).run(30).series["susceptible"][-1] for s in range(4)
        )

    assert spared("naive") < spared("event") - 10


def test_predators_near_the_classic_pace_only_in_continuous_time():
    def moves(engine, **params):
        model = predators.model(
            side=20, sheep=30, wolves=0, sheep_fertility=0, regrowth=1, **params
        )
        outcomes = Simulation(model, engine).run(30).outcomes
        return outcomes["Tick" if params.get("classic") else "Move"]["done"]

    classic = moves("naive", classic=True)
    assert moves("event", handling=0.001) > 0.95 * classic
    assert moves("parallel", handling=0.001) < 0.6 * classic


def test_extinction_leaves_counts_at_zero_and_means_missing():
    series = Simulation(sheep.model(eat_gain=0, sheep=5)).run(120).series
    assert (series["sheep"][-1], series["energy"][-1]) == (0, None)
    series = Simulation(wolf.model(eat_gain=0, sheep=5)).run(120).series
    assert (series["sheep"][-1], series["halo"][-1]) == (0, None)
