import json
import random
from statistics import fmean

import mesa
import mesa.examples as examples
import pytest
from click.testing import CliRunner

from evsim import ModelError, compare
from evsim.cli import main
from evsim.study.mesa.model import arguments_of
from tests.study.mesa.models import Field, stepping

pytestmark = pytest.mark.filterwarnings("ignore:Random number generator not specified")
QUICK = {"replications": 2, "schedules": ["fixed"]}


def row(result, measure, rung="mesa"):
    return next(each for each in result.rows if (each.measure, each.rung) == (measure, rung))


def course(result, measure):
    return [*next(iter(result.experiment.runs.values()))[0].curves[measure]]


def wolf_sheep_by_hand(seed, until):
    if "simulator" in arguments_of(examples.WolfSheep):
        simulator = mesa.experimental.devs.ABMSimulator()
        model = examples.WolfSheep(seed=seed, simulator=simulator, grass_regrowth_time=3)
        simulator.run_for(until)
    else:
        scenario = type(examples.WolfSheep().scenario)(rng=seed, grass_regrowth_time=3)
        model = examples.WolfSheep(scenario=scenario)
        model.run_for(until)
    return model.datacollector.model_vars


def test_the_first_rung_is_the_model_run_by_hand():
    result = compare(examples.WolfSheep, 6, seed=7, parameters={"grass_regrowth_time": 3}, **QUICK)
    by_hand = [wolf_sheep_by_hand(seed, 6) for seed in (7, 8)]
    for name in ("Sheep", "Wolves", "Grass"):
        assert row(result, name).runs == pytest.approx([fmean(run[name]) for run in by_hand])


@pytest.mark.slow
def test_wolf_sheep_depends_on_all_sheep_going_first():
    result = compare(examples.WolfSheep, 20)
    mixed = row(result, "Sheep", "mesa:mixed")
    assert (mixed.baseline, mixed.verdict) == ("mesa", "differs")
    assert mixed.extinct > row(result, "Sheep").extinct
    assert any("'Sheep' falls" in text and "mixed in one" in text for text in result.findings)
    assert [each.rung for each in result.not_tested] == ["mesa:shuffled"]


def test_a_relay_runs_as_far_as_theory_says():
    # In one shuffle, a message passes k more agents with probability 1/k!, so e - 1 on average.
    def relay(agent):
        agent.model.reached += agent.unique_id == agent.model.reached + 1

    def step(self):
        self.reached = 0
        self.agents.do(relay)

    class Line(stepping(step)):
        reached = 0

    result = compare(Line, 60, measures=["reached"], replications=8, schedules="shuffled", warmup=1)
    shuffled = row(result, "reached", "mesa:shuffled")
    assert row(result, "reached").mean == 20
    assert shuffled.low < 1.71828 < shuffled.high < 2


def collects_first(self):
    self.datacollector.collect(self)
    self.agents.shuffle_do("step")


def collects_twice(self):
    collects_first(self)
    self.datacollector.collect(self)


@pytest.mark.parametrize(
    "step", [Field.step, collects_first, collects_twice, lambda m: m.agents.shuffle_do("step")]
)
def test_a_sample_has_the_time_of_the_state_that_it_shows(step):
    result = compare(stepping(step), 5, **QUICK)
    assert course(result, "turns")[1:] == [20, 40, 60, 80, 100]


def collects_first_and_at_the_end(self):
    collects_first(self)
    if self.steps == 2:
        self.datacollector.collect(self)


@pytest.mark.parametrize("inner", [Field.step, collects_first, collects_first_and_at_the_end])
def test_a_model_that_stops_keeps_its_last_values(inner):
    def step(self):
        inner(self)
        self.running = self.steps < 2

    result = compare(stepping(step), 5, measures={"a": "turns", "b": lambda m: len(m.log)}, **QUICK)
    assert course(result, "a")[1:] == course(result, "b")[1:] == [20, 40, 40, 40, 40]
    assert "2 of 2 runs warned. A run stopped itself" in result.warnings[0]


def test_a_simulator_that_the_model_makes_drives_it():
    class Timed(Field):
        def __init__(self, seed=None):
            super().__init__(seed=seed)
            self.clock, self.rung = mesa.experimental.devs.ABMSimulator(), 0
            self.clock.setup(self)
            self.clock.schedule_event_absolute(self.ring, 2)

        def ring(self):
            self.rung = 1

    assert course(compare(Timed, 3, measures="rung", **QUICK), "rung") == [0, 0, 1, 1]


def test_poisson_warns_of_a_selection():
    step = stepping(lambda model: model.agents.select(at_most=3).shuffle_do("step"))
    assert "only some agents" in compare(step, 2, replications=2).warnings[0]
    assert not compare(Field, 2, replications=2).warnings


class Drawing(Field):
    def step(self):
        self.agents.shuffle_do("step")
        self.own, self.shared = self.random.random(), random.random()

    own = shared = 0


def test_a_model_that_drops_its_seed_is_seeded():
    class Careless(Drawing):
        def __init__(self):
            super().__init__()

    first, again = (compare(Careless, 2, measures=["own", "shared"], **QUICK) for _ in range(2))
    assert first.rows == again.rows
    assert len({*row(first, "own").runs, *row(first, "shared").runs}) == 4
    assert row(first, "own").runs == row(compare(Drawing, 2, measures="own", **QUICK), "own").runs


def test_a_model_with_a_seed_of_its_own_is_refused():
    class Stubborn(Drawing):
        def __init__(self, seed=None):
            super().__init__(seed=42)

    with pytest.raises(ModelError, match="seeds self.random in the same way"):
        compare(Stubborn, 2)


def test_stages_and_tallies_keep_poisson_out():
    life = {"alive": lambda model: sum(cell.state for cell in model.agents)}
    small = {"width": 8, "height": 8}
    result = compare(examples.ConwaysGameOfLife, 3, measures=life, parameters=small, replications=5)
    assert row(result, "alive", "mesa:shuffled").runs == row(result, "alive").runs
    assert "in stages (determine_state and assume_state)" in result.not_tested[-1].reason

    def count(agent):
        agent.model.content += agent.unique_id % 2

    def step(self):
        self.content = 0
        self.agents.shuffle_do(count)
        self.running = self.content < 20

    with pytest.raises(ModelError, match="may stop by 'content'"):
        compare(stepping(step), 3, schedules="poisson")


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (stepping(lambda m: [a.step() for a in m.agents.shuffle()]), {}, "activates no agent set"),
        (Field(), {}, r"give it the class: compare\(Field"),
        (Field, {"until": 2.5}, "until must be a whole number"),
        (Field, {"engines": ["naive"]}, "leave out engines"),
        (Field, {"schedules": ["synchronous"]}, "synchronous"),
        (Field, {"parameters": {"m": 1}}, "no parameter 'm'"),
        (Field, {"parameters": {"seed": 1}}, "seed cannot be a parameter"),
        (Field, {"measures": ["turn"]}, "Did you mean 'turns'"),
        (Field, {"measures": ["log"]}, "no model reporter or measure that is a number"),
    ],
)
def test_mistakes_are_named(model, given, message):
    with pytest.raises(ModelError, match=message):
        compare(model, **{"until": 3} | given)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "parameters", "refusal"),
    [
        ("BoidFlockers", {"population_size": 10}, "no model reporter"),
        ("BoltzmannWealth", {}, None),
        ("ConwaysGameOfLife", {"width": 5, "height": 5}, "no model reporter"),
        ("EpsteinCivilViolence", {"width": 8, "height": 8, "citizen_vision": 1}, None),
        ("MultiLevelAllianceModel", {"n": 8}, "activates no agent set"),
        ("PdGrid", {"width": 6, "height": 6}, None),
        ("Schelling", {"width": 8, "height": 8}, None),
        ("SugarscapeG1mt", {"initial_population": 5}, "activates no agent set"),
        ("VirusOnNetwork", {}, None),
    ],
)
def test_mesas_examples_run_or_say_why_not(name, parameters, refusal):
    if refusal:
        with pytest.raises(ModelError, match=refusal):
            compare(getattr(examples, name), 2, parameters=parameters, replications=2)
    else:
        result = compare(getattr(examples, name), 2, parameters=parameters, replications=2)
        assert any(each.pairs == 2 for each in result.rows)
        assert not any("the run stops" in each.reason for each in result.not_tested)


FILE = """
import mesa

class Walker(mesa.Agent):
    def step(self):
        self.model.distance += self.model.stride

class Walk(mesa.Model):
    def __init__(self, stride=1, rng=None):
        super().__init__(rng=rng)
        self.stride, self.distance = stride, 0
        Walker.create_agents(self, 3)

    def step(self):
        self.agents.shuffle_do("step")
"""


@pytest.mark.parametrize("source", ["walking.py:Walk", "walking:Walk"])
def test_the_command_takes_a_file_or_a_module(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "walking.py").write_text(FILE)
    options = "--until 2 --warmup 2 --set stride=2.5 --measure distance --replications 2 --json"
    done = CliRunner().invoke(main, ["compare", source, *options.split()])
    summary = json.loads(done.stdout)
    assert summary["parameters"] == {"stride": 2.5}
    assert summary["estimates"][0]["runs"] == [15, 15]
    assert "Did you mean 'Walk'" in CliRunner().invoke(main, ["compare", f"{source}er"]).output
    assert "file.py:Class" in CliRunner().invoke(main, ["compare", "walking.py"]).output


@pytest.mark.parametrize(("lifetime", "until"), [(15, 15), (2, 10), (500, 100)])
def test_the_command_ends_where_a_type_dies_out(lifetime, until, tmp_path):
    dying = f"        if self.steps == {lifetime}:\n            self.remove_all_agents()\n"
    (file := tmp_path / "walking.py").write_text(FILE + dying)
    options = "--measure distance --replications 2 --schedules none --json"
    done = CliRunner().invoke(main, ["compare", f"{file}:Walk", *options.split()])
    assert json.loads(done.stdout)["until"] == until


@pytest.mark.slow
def test_workers_give_the_same_runs(monkeypatch):
    monkeypatch.setattr("evsim.study.compare.experiment._WORTH_A_POOL", -1)

    def step(self):
        self.hares.shuffle_do("step")
        self.foxes.shuffle_do("step")

    given = {"measures": {"last": lambda model: sum(model.log[-3:])}, "replications": 2}
    here, there = (compare(stepping(step), 4, workers=n, **given) for n in (1, 2))
    assert here.rows == there.rows
    assert row(there, "last", "mesa:mixed").n == 2


def test_each_warning_is_given_with_the_number_of_runs_that_gave_it():
    class Stopping(Field):
        def __init__(self, seed=None):
            super().__init__(seed=seed)
            self.stops = seed == 2

        def step(self):
            self.hares.select(at_most=5).shuffle_do("step")
            self.datacollector.collect(self)
            self.running = not self.stops

    result = compare(Stopping, 3, schedules=["poisson"], replications=3)
    said = [text for text in result.warnings if text.startswith("On mesa:poisson")]
    assert len(said) == 2
    assert "3 of 3 runs warned. A call activates only some" in said[0]
    assert "1 of 3 runs warned. A run stopped itself" in said[1]


@pytest.mark.parametrize("call", ["do", "map"])
def test_an_all_clear_says_that_calls_made_by_agents_were_not_tested(call):
    def lead(fox):
        if call == "do":
            fox.model.hares.do("step")
        else:
            fox.model.log += fox.model.hares.map(lambda hare: hare.unique_id)

    def step(self):
        self.foxes.shuffle_do(lead)
        self.datacollector.collect(self)

    headline = compare(stepping(step), 3, warmup=1, schedules=["fixed"]).headline
    assert headline.startswith("No measure changes")
    assert ("Not tested: the activations that agents" in headline) == (call == "do")
