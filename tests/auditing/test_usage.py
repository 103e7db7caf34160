import random

import pytest

from evsim import Agent, EvsimError, Simulation, audit, log_timeline, log_utilisation, read_log
from evsim.results.folder import write_run
from evsim.scenarios import atm


@pytest.mark.parametrize("seed", range(30))
def test_capacities_against_a_count_at_each_time(seed, save):
    rng = random.Random(seed)
    capacity = {name: rng.randint(1, 4) for name in "abc"}
    uses = [(name, t := rng.randrange(20), t + rng.randint(1, 7)) for name in "abc" * 9]
    rows = "".join(f"{name},{start},{end},{capacity[name]}\n" for name, start, end in uses)
    log = read_log(save("resource,start,end,capacity\n" + rows))
    overlaps, used = audit(log).overlaps, log_utilisation(log, 5, 15).resources
    for name, units in capacity.items():
        counts = [sum(n == name and a <= t < b for n, a, b in uses) for t in range(30)]
        marked = {t for o in overlaps if o.agent == name for t in range(int(o.start), int(o.end))}
        assert marked == {t for t, count in enumerate(counts) if count > units}
        busy = sum(min(count, units) for count in counts[5:15])
        assert used[name].utilisation == pytest.approx(busy / 10 / units)
        assert used[name].in_use == pytest.approx(sum(counts[5:15]) / 10)
        assert used[name].peak == max(counts[5:15])


def test_a_run_gives_the_ledgers_figures(tmp_path):
    simulation = Simulation(atm.model(), trace=True, warmup=10)
    result = simulation.run(60)
    used = log_utilisation(result).resources
    agents = {agent.id: agent for agent in simulation.world.agents(Agent)}
    assert used
    for id, use in used.items():
        assert use.utilisation == pytest.approx(simulation.world.ledger.utilisation(agents[id], 10))
    write_run(tmp_path, {}, result)
    assert log_utilisation(tmp_path / "trace.csv", 10, 60).resources == used


def test_time_off_duty_does_not_count(save):
    text = "interaction,occupancy,source,targets,start,end\n"
    text += "Use,exclusive,1,m,0,2\nBreak,off duty,m,,4,10"
    assert log_utilisation(save(text)).resources["m"].utilisation == 0.5


def test_a_lost_row_leaves_the_figure_out(save):
    rows = "1,a,start,0\n2,a,start,1\n2,a,complete,2\n3,b,complete,3\n4,b,start,4\n4,b,complete,8"
    log = read_log(save("source,resource,lifecycle,time\n" + rows), capacity=1)
    assert len(log.warnings) == 2
    assert [use.utilisation for use in log_utilisation(log).resources.values()] == [None, None]
    assert log_utilisation(log, 4).resources["b"].utilisation == 1


def test_a_timeline_beside_a_run(save):
    rows = "desk,2024-03-01 09:00,2024-03-01 09:20\ndesk,2024-03-01 09:10,2024-03-01 09:30"
    path, result = save("resource,start,end\n" + rows), Simulation(atm.model(), trace=True).run(60)
    with pytest.raises(EvsimError, match="--unit"):
        log_timeline(path, beside=result)
    figure = log_timeline(read_log(path, unit="minutes"), beside=result, beside_start=5)
    _, real, _, simulated = figure.axes
    assert simulated.get_xlim() == (5, 35)
    assert [label.get_text() for label in real.get_yticklabels()] == ["desk"]
    bars, (overlap,) = (drawn.get_paths() for drawn in real.collections)
    assert len(bars) == 2 and overlap.get_extents().width == pytest.approx(10 / 1440)


def test_a_stay_that_began_before_the_log_is_not_an_empty_bed(save):
    rows = "1,a,complete,9\n2,b,start,0\n2,b,complete,7\n3,b,start,10\n4,c,start,12"
    path = save("source,resource,lifecycle,time\n" + rows)
    use = log_utilisation(path, end=7)
    assert (use.resources["a"].utilisation, use.resources["b"].utilisation) == (None, 1)
    assert use.interactions["activity"].started == 1
    assert log_utilisation(path, 10).notes[0].endswith("under way to the period's end: 1.")
    assert audit(path).unchecked == ("a",)
    assert audit(read_log(path, capacity={"a": float("inf")})).unchecked == ()


def test_hours_beside_minutes(save):
    hours = read_log(save("resource,start,end\na,0,2"), unit="hours")
    minutes = read_log(save("resource,start,end\na,0,500"), unit="minutes")
    assert log_timeline(hours, beside=minutes).axes[3].get_xlim() == (0, 120)
