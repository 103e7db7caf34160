from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

from evsim import Simulation
from evsim.scenarios import callcentre, clinic, factory, hospital, theatre


def records(trace, *names, kept=False):
    return [r for r in trace if r.interaction in names and (r.occupancy == "kept") == kept]


def test_the_clinic_is_short():
    code = Path(clinic.__file__).read_text("utf-8").split('"""')[2]
    assert len([line for line in code.splitlines() if line]) <= 35


@pytest.mark.slow
def test_minor_cases_stay_as_long_as_in_an_independent_model():
    runs = [Simulation(clinic.model(), seed=s, every=1140).run(clinic.UNTIL) for s in range(40)]
    # A SimPy model gives 228.6, with a standard deviation of 24. This allows three standard errors.
    stays = [run.statistics["Minor.lifetime.mean"] for run in runs]
    assert fmean(stays) == pytest.approx(228.6, abs=11.4)


@pytest.mark.parametrize("night_nurses", [0, 1])
def test_the_hospitals_care_wait_runs_from_when_each_patient_was_ready(night_nurses):
    model = hospital.model(day_nurses=2, night_nurses=night_nurses)
    result = Simulation(model, trace=True, every=100).run(100)
    ready, waits = {}, []
    for record in records(result.trace, "Admit", "Rest", "Care"):
        if record.interaction != "Care":
            ready[record.source] = record.end
        elif record.start is not None:
            waits.append(record.start - ready[record.source])
    assert result.series["care_wait"][-1] == pytest.approx(fmean(waits)) and fmean(waits) > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "until", "name", "expected", "sd"),
    [
        # From models in SimPy, or with a plain heap, that share no code with evsim.
        (
            hospital.model(day_nurses=2, night_nurses=1),
            hospital.UNTIL,
            "Care.wait.mean",
            2.62,
            0.09,
        ),
        (factory.model(), factory.UNTIL, "Paint.wait.mean", 6.99, 1.5),
        (callcentre.model(), callcentre.UNTIL, "Ask.wait.mean", 0.133, 0.016),
        # Little's law: 9 stays of 3 hours and 3 of 5 in a day, on 4 beds.
        (theatre.model(), theatre.UNTIL, "Bed.utilisation", (9 * 3 + 3 * 5) / 24 / 4, 0.025),
    ],
    ids=["hospital", "factory", "callcentre", "theatre"],
)
def test_a_figure_agrees_with_an_independent_one(model, until, name, expected, sd):
    runs = [Simulation(model, seed=seed, every=until).run(until) for seed in range(3)]
    mean = fmean(run.statistics[name] for run in runs)
    assert mean == pytest.approx(expected, abs=3 * sd / len(runs) ** 0.5)


def test_a_theatre_is_held_until_a_bed_is_had_and_only_preparation_is_cut_short():
    result = Simulation(theatre.model(beds=2), trace=True, every=100).run(200)
    in_bed = {r.source: r.start for r in records(result.trace, "Recover", "Watch")}
    ends = {r.source: r.end for r in records(result.trace, "Rescue", kept=True)}
    assert len(ends) > 10 and all(end == in_bed[source] for source, end in ends.items())
    assert result.statistics["Watch.wait.max"] > 0
    assert [name for name, ended in result.outcomes.items() if ended["interrupted"]] == ["Prepare"]


def test_the_factory_loses_no_part_and_its_buffers_bound_the_work_in_the_line():
    model = factory.model(orders=20, buffer=2, painters=1, uptime=30, batch=4)
    result = Simulation(model, trace=True, every=100).run(600)
    cuts = [r for r in records(result.trace, "Cut") if r.start is not None]
    painted = {r.source: r.start for r in records(result.trace, "Paint") if r.start is not None}
    between = [sum(r.start <= t.start < painted.get(r.source, 600) for r in cuts) for t in cuts]
    assert max(between) == 6  # The saw, the mill and two buffers of two.
    assert result.outcomes["Machine"]["interrupted"] > 0
    loads = Counter(len(r.targets) for r in records(result.trace, "Bake") if r.outcome == "done")
    assert max(loads) == 4
    assert result.series["shipped"][-1] == sum(size * n for size, n in loads.items())
    assert result.series["shipped"][-1] + result.series["parts"][-1] == len(
        records(result.trace, "Cut")
    )


def test_calls_go_only_to_agents_with_the_skill():
    simulation = Simulation(callcentre.model(agents=10), trace=True, every=100)
    trace, world = simulation.run(180).trace, simulation.world
    teams = {agent.id: type(agent).__name__ for agent in world.agents(callcentre.Staff)}
    for name, team in (("Buy", "Seller"), ("Ask", "Helper")):
        found = {teams[target] for r in records(trace, name) for target in r.targets}
        assert found == {team, "AllRounder"}
