import json
import random
from math import inf

import pytest
from click.testing import CliRunner

from evsim import ModelError, Simulation, first_divergence
from evsim.cli import main
from evsim.scenarios import atm, sheep, wolf
from tests.oracles.chaos import random_model

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
RUNGS = [("naive", "start"), ("single", "start"), ("parallel", "start"), ("parallel", "end")]
RUNGS += [("event", "start"), ("event", "end")]


def known_before(trace, time):
    """All that a trace says of the times before `time`."""

    def seen(moment):
        return (inf if moment is None else moment) < time

    return [
        (
            (r.interaction, r.source, r.decided),
            seen(r.start) and (r.start, r.targets),
            seen(r.end) and (r.end, r.outcome),
        )
        for r in trace
        if r.decided < time
    ]


@pytest.mark.parametrize("seed", range(50))
def test_the_traces_agree_before_the_time_found_and_not_after(seed):
    rng = random.Random(seed)
    model, rungs = random_model(seed, grain=rng.choice([0.0, 0.5, 0.5])), rng.sample(RUNGS, 2)
    found = first_divergence(model, 20, [f"{e}({x})" for e, x in rungs], seed=seed, step=0.5)
    a, b = (Simulation(model, e, seed, x, 0.5, 20, trace=True).run(20).trace for e, x in rungs)
    if found is None:
        assert known_before(a, 20) == known_before(b, 20)
        return
    assert known_before(a, found.time) == known_before(b, found.time)
    assert known_before(a, found.time + 1e-10) != known_before(b, found.time + 1e-10)
    assert len(found.why) >= 2
    for record, told in zip(found.records, found.decisions, strict=True):
        if told is not None and record is not None:
            assert (told.record, told.agent, told.time) == (
                record.id,
                record.source,
                record.decided,
            )


def test_a_mate_that_acts_twice_is_the_first_difference_in_sheep():
    found = first_divergence(sheep.model(), 5, "naive,single")
    assert "On single it is not asked, as it is the target of Sheep" in found.why[0]
    assert found.why[-1] == "What changes from naive to single: every target is held."


def test_a_held_wolf_is_the_first_difference_in_wolf():
    (held, _) = first_divergence(wolf.model(), 5, "single,parallel").why
    assert "Wolf 1159 decides on parallel. On single it is not asked, as it is the target" in held
    found = first_divergence(wolf.model(), 5, "single,parallel", seed=1)
    assert "Flee -> Wolf is busy" in found.why[0] and "possible on parallel" in found.why[0]
    assert found.records[1].interaction == "Flee" != found.records[0].interaction


def test_a_cause_that_left_no_mark_on_the_trace_is_found():
    why = " ".join(first_divergence(atm.model(), 50, "naive,parallel").why)
    assert "Machine 2 in the row Client: Withdraw -> Machine is possible on naive, but busy" in why


def test_engines_that_agree_and_bad_pairs():
    assert first_divergence(sheep.model(side=10), 9, "parallel,event", effects="start") is None
    for engines in ("event", "event,event(end)", "naive,evnt", "naive,event(middle)"):
        with pytest.raises(ModelError):
            first_divergence(sheep.model(), 1, engines)


def test_the_command():
    words = ["diverge", "wolf", "--engines", "single,parallel", "--seed", "1"]
    assert "Wolf 1159: the target of" in CliRunner().invoke(main, words).stdout
    found = json.loads(CliRunner().invoke(main, [*words, "--json"]).stdout)["divergence"]
    assert found["time"] == 0 and found["decisions"][1]["targets"] == [1159]
