import csv
from statistics import fmean

import ciw
import pytest

from evsim import EvsimError, audit, log_timeline, log_utilisation, read_log

SERVERS = {"node 1": 3, "node 2": 2}


def run_ciw(path, **network):
    ciw.seed(1)
    each = ciw.dists.Exponential
    settings = {
        "arrival_distributions": [each(2), None],
        "service_distributions": [each(1), each(1)],
        "routing": [[0.0, 0.8], [0.1, 0.0]],
        "number_of_servers": [3, 2],
    }
    simulation = ciw.Simulation(ciw.create_network(**settings | network))
    simulation.simulate_until_max_time(100)
    records = simulation.get_all_records(include_incomplete=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([records[0]._fields, *records])
    return simulation, records


@pytest.mark.parametrize(
    "network",
    [
        {},
        {"queue_capacities": [2, 0]},
        {"reneging_time_distributions": [ciw.dists.Exponential(1), None]},
    ],
    ids=["plain", "blocking", "reneging"],
)
def test_utilisation_is_ciws_own(network, tmp_path):
    simulation, records = run_ciw(path := tmp_path / "log.csv", **network)
    found = audit(path)
    assert (found.records, found.violations, found.unchecked) == (len(records), 0, ())
    assert [use.utilisation for use in log_utilisation(path).resources.values()] == [None, None]
    use = log_utilisation(read_log(path, capacity=SERVERS), end=100)
    for node, name in zip(simulation.transitive_nodes, SERVERS, strict=True):
        assert use.resources[name].utilisation == pytest.approx(node.server_utilisation)
        own = (r for r in records if r.node == node.id_number)
        waits = [r.waiting_time for r in own if (r.service_start_date or 0) > 0]
        assert use.interactions[name].wait == pytest.approx(fmean(waits))
    assert audit(read_log(path, capacity={"node 1": 2})).violations > 0


def test_ciws_interruptions_and_endless_servers(tmp_path):
    shifts = ciw.Schedule(numbers_of_servers=[4, 0], shift_end_dates=[7, 9], preemption="resume")
    _, records = run_ciw(path := tmp_path / "log.csv", number_of_servers=[shifts, float("inf")])
    assert any(record.record_type == "interrupted service" for record in records)
    found = audit(path)
    assert (found.violations, found.unchecked) == (0, ("node 2",))


def test_a_ciw_server_with_two_customers(save):
    header = "id_number,node,arrival_date,service_start_date,exit_date,server_id\n"
    (overlap,) = audit(save(header + "1,1,0,0,3,1.0\n2,1,0,2,4,1\n3,2,0,0,4,1")).overlaps
    assert (overlap.agent, overlap.start, overlap.end) == ("node 1 server 1", 2, 3)


ARRIVALS = '"","name","start_time","end_time","activity_time","resource","replication"\n'
DESK = ARRIVALS + "1,p0,0,0.3,0.3,desk,1\n2,p1,0.1,0.7,0.4,desk,1\n3,p2,0.2,1,0,desk,1\n"


def test_simmers_start_time_is_the_start_of_the_wait(save):
    with pytest.raises(EvsimError, match="Nothing in .* no capacity for 'desk'"):
        audit(save(DESK))
    log = read_log(save(DESK), capacity=1)
    found, use = audit(log), log_utilisation(log)
    assert (found.violations, found.unchecked, use.interactions["desk"].not_started) == (0, (), 1)
    assert use.resources["desk"].utilisation == pytest.approx(0.7)
    assert use.interactions["desk"].wait == pytest.approx(0.1)


def test_simmer_does_not_say_how_long_a_bed_was_held_during_a_wait(save):
    rows = "1,a,0,2,2,doctor,1\n2,b,0,2,2,bed,1\n3,c,1,3,1,doctor,1\n4,c,0,3,2,bed,1\n"
    log = read_log(save(ARRIVALS + rows), capacity={"bed": 2, "doctor": 1})
    used = log_utilisation(log).resources
    assert (used["bed"].in_use, used["doctor"].in_use, audit(log).unchecked) == (None, 1, ("bed",))


def test_replications_are_not_mixed(save):
    path = save(DESK + "4,p0,0,5,5,desk,2\n")
    with pytest.raises(EvsimError, match="line 5: .*--where replication=1"):
        audit(path)
    assert audit(read_log(path, where={"replication": 2}, capacity=1)).records == 1


def test_simmers_resources_state_their_capacity(save):
    header = "resource,time,server,queue,capacity,queue_size\n"
    counts = [(0, 1, 2), (1, 2, 2), (2, 2, 1), (3, 1, 1), (4, 0, 1), (5, 0, 1)]
    text = header + "".join(f"desk,{time},{busy},0,{most},Inf\n" for time, busy, most in counts)
    assert audit(save(text)).violations == 0
    assert log_utilisation(save(text)).resources["desk"].utilisation == pytest.approx(6 / 8)
    assert audit(save(text + "desk,6,2,0,1,Inf\n")).overlaps[0].start == 6
    assert audit(save(header + "hall,0,5,0,Inf,Inf\n")).violations == 0


def test_simmers_table_of_whole_visits_is_measured_but_cannot_pass(save):
    path = save("name,start_time,end_time,activity_time\na,0,3,3\nb,1,4,3")
    use = log_utilisation(path)
    assert (use.resources, use.interactions["in the system"].running) == ({}, 1.5)
    assert log_timeline(path).axes[0].lines
    with pytest.raises(EvsimError, match="Nothing in .*per_resource = TRUE"):
        audit(path)
