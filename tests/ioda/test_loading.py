"""Running what the two files say."""

from collections import Counter

import pytest

from evsim import (
    INTERRUPT,
    WAIT,
    Agent,
    Model,
    ModelError,
    Simulation,
    Torus,
    load_checkpoint,
    load_ioda,
    save_checkpoint,
)
from evsim.ioda.names import python_names
from evsim.scenarios import ecosystem

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
VISIT = "interaction Visit|end"


class Bee(Agent):
    log: list = []

    def note(self, other):
        self.log.append(other)

    def odd(self, flowers):
        return [flower for flower in flowers if flower.nectar % 2]


class Flower(Agent):
    nectar: float = 1.0

    def drain(self, bee, world):
        bee.log.append((self.id, world.now))


class Daisy(Agent):
    nectar: float = 9.0


@pytest.fixture
def load(tmp_path):
    def loaded(blocks, rows, families=(Bee, Flower, Daisy), **options):
        (tmp_path / "i.txt").write_text(blocks.replace("|", "\n"))
        (tmp_path / "m.txt").write_text(rows.replace("|", "\n"))
        return load_ioda(tmp_path / "i.txt", tmp_path / "m.txt", families, **options)

    return loaded


def garden(loaded, nectars=(1,), places=None, bees=(Bee,), more=None, **options):
    """The bees come first, at (5, 5)."""

    def setup(world):
        for family in bees:
            world.spawn(family, (5, 5))
        for nectar, at in zip(nectars, places or [(5, 5)] * len(nectars), strict=True):
            world.spawn(Flower, at, nectar=nectar)
        if more:
            more(world)

    model = Model(loaded.rows, setup, Torus(10, 10), updates=loaded.updates)
    return Simulation(model, trace=True, **options)


def chosen(simulation, until):
    return Counter(record.targets for record in simulation.run(until).trace)


@pytest.mark.parametrize(
    ("primitive", "names"),
    [
        ("not-carrying?", ["is_not_carrying", "not_carrying"]),
        ("pass", ["pass_"]),
        ("alive?", ["is_alive", "alive_"]),
        ("x", ["x_"]),
        ("2-steps", ["p_2_steps"]),
        ("_evsim", ["p__evsim"]),
    ],
)
def test_the_naming_rule(primitive, names):
    assert python_names(primitive) == names


def test_tests_go_line_by_line_with_the_sources_first(load):
    asked = []

    def test(name, answer):
        return lambda self: asked.append(name) or answer

    class Wasp(Agent):
        a, b, c = test("a", True), test("b", False), test("c", True)

    class Fig(Agent):
        t, u = test("t", True), test("u", False)

    blocks = (
        "interaction Go|trigger target:t a b c|trigger not:target:u not:b|trigger a|condition c|end"
    )
    loaded = load(blocks, "wasps Go 0 figs 1", [Wasp, Fig])
    simulation = garden(loaded, (), bees=[Wasp, Fig])
    assert chosen(simulation, 0.5) == {(1,): 1}
    assert asked == [*"abbuc"]
    simulation.run(1)
    assert asked == [*"abbucc"]  # The condition alone is asked again at the end.


def test_a_primitive_takes_the_arguments_that_it_names(load):
    class Wasp(Agent):
        log: list = []
        keen: bool = True
        open = False
        is_open = property(lambda self: True)

        def a(self):
            self.log.append("a")

        def b(self, world):
            self.log.append(world.now)

        def c(self, prey):
            self.log.append(prey.id)

    blocks = "interaction Go|condition keen? open?|actions a target:drain b c|end"
    simulation = garden(load(blocks, "wasps Go 0 flowers", [Wasp, Flower]), bees=[Wasp])
    simulation.run(1)
    assert simulation.world.agents(Wasp)[0].log == ["a", (1, 1), 1, 1]


@pytest.mark.parametrize("tail", ["", "nobody 3", "UPDATE"])
def test_with_no_target_the_targets_words_are_skipped(load, tail):
    blocks = "interaction Go|condition target:a not:target:a|actions target:b note|end"
    simulation = garden(load(blocks, f"bees Go 0 {tail}"), effects="start")
    simulation.run(2.5)
    assert simulation.world.agents(Bee)[0].log == [None] * 3


def test_updates_go_by_priority_and_end_at_an_exclusive_one(load):
    class Clock(Agent):
        log: list = []

        def a(self):
            self.log.append("a")

        def b(self, world):
            self.log.append(world.now)

        c = a

    blocks = "interaction A|actions a|end|exclusive interaction B|actions b|end|"
    blocks += "interaction C|actions c|end"
    rows = "clocks C 0 UPDATE|clocks B 1 UPDATE|clocks A 2 UPDATE"
    simulation = garden(load(blocks, rows, [Clock], update_every=2), bees=[Clock])
    assert simulation.run(3).interactions == 0
    assert simulation.world.agents(Clock)[0].log == ["a", 0, "a", 2]


@pytest.mark.parametrize(
    ("policy", "shares"),
    [
        ("RANDOM", {(1,): 1 / 3, (2,): 1 / 3, (3,): 1 / 3}),
        ("BEST:nectar", {(2,): 1 / 2, (3,): 1 / 2}),
        ("PRORATA:nectar", {(1,): 1 / 9, (2,): 4 / 9, (3,): 4 / 9}),
        ("ALL", {(1, 2, 3): 1}),
        ("ALL-BEST:nectar", {(2, 3): 1}),
        ("FILTER:odd", {(1,): 1}),
        ("NUMBER:2", {(1, 2): 1 / 3, (1, 3): 1 / 3, (2, 3): 1 / 3}),
        ("NUMBER:-5", {(1, 2, 3): 1}),
        ("NUMBER:4-", {}),
    ],
)
def test_policies(load, policy, shares):
    counts = chosen(garden(load(VISIT, f"bees Visit 0 flowers 1 {policy}"), (1, 4, 4)), 2000)
    assert {targets: n / 2000 for targets, n in counts.items()} == pytest.approx(shares, abs=0.04)


@pytest.mark.parametrize(("policy", "share"), [("RANDOM", 1 / 4), ("RANDOM-INT", 1 / 2)])
def test_random_by_pair_or_by_interaction(load, policy, share):
    loaded = load(f"{VISIT}|interaction Hum|end", f"bees Visit 0 flowers 1 {policy}|bees Hum 0")
    assert chosen(garden(loaded, (1, 1, 1)), 2000)[()] / 2000 == pytest.approx(share, abs=0.04)


def test_best_ranks_the_breeds_of_one_interaction_together(load):
    loaded = load(VISIT, "bees Visit 0 flowers 1 BEST:nectar|bees Visit 0 daisies 1 BEST:nectar")
    assert chosen(garden(loaded, more=lambda world: world.spawn(Daisy, (5, 5))), 20) == {(2,): 20}


@pytest.mark.parametrize(("policy", "ids"), [("ALL", [1, 3]), ("NUMBER:1", [1])])
def test_under_a_list_the_source_acts_once_and_each_target_once(load, policy, ids):
    blocks = "interaction Go|condition target:nectar|actions note target:drain|end"
    simulation = garden(load(blocks, f"bees Go 0 flowers 1 {policy}"), (1, 0, len(ids) - 1))
    simulation.run(1)
    seen, *drained = simulation.world.agents(Bee)[0].log
    assert [flower.id for flower in seen] == ids
    assert drained == [(id, 1) for id in ids]


class Shy(Agent):
    def filter_neighbors(self, world):
        return [agent for agent in world.agents(Agent) if agent.id != 2]


@pytest.mark.parametrize("family", [Bee, Shy])
@pytest.mark.parametrize(
    ("metric", "distance", "ids"),
    [
        ("euclidean", "", {1}),
        ("euclidean", "1.5", {1, 2, 3}),
        ("Moore", "1.2", {1, 2, 3, 4}),
        ("VonNeumann", "1.5", {1, 2}),
        ("moore", "Infinity", {1, 2, 3, 4, 5}),
    ],
)
def test_distance_and_perception_are_two_filters(load, family, metric, distance, ids):
    row = f"it Visit 0 flowers {distance or 0} ALL"
    loaded = load(VISIT, row, {"IT": family, "flowers": Flower}, metric=metric)
    places = [(5, 5), (6, 5), (6, 6), (6.1, 3.9), (0, 0)]
    expected = tuple(sorted(ids - {2} if family is Shy else ids))
    assert chosen(garden(loaded, [1] * 5, places, [family]), 1) == {expected: 1}


def test_durations_and_waiting(load):
    loaded = load(
        "exclusive interaction Sip|end|interaction Hum|end|interaction Nap|end",
        "bees Sip 0 flowers|daisies Hum 0|daisies Nap -1",
        durations={"SIP": lambda source, target, world: 3 * target.nectar},
        when_busy={"sip": WAIT},
        patience={"Sip": 2},
    )
    trace = garden(loaded, bees=[Bee, Bee, Daisy]).run(3).trace
    ended = Counter((r.interaction, r.outcome, r.end - r.decided) for r in trace if r.end)
    assert ended == {("Sip", "done", 3): 1, ("Sip", "expired", 2): 1, ("Hum", "done", 1): 3}


def test_interrupting(load):
    loaded = load(
        "exclusive interaction Sip|end|interaction Sway|end",
        "bees Sip 0 flowers|flowers Sway 0",
        durations=5,
        when_busy=INTERRUPT,
        interruptible=["sway"],
    )
    simulation = garden(loaded, bees=[], more=lambda w: w.at(2, lambda w: w.spawn(Bee, (5, 5))))
    sway = simulation.run(3).trace[0]
    assert (sway.outcome, sway.end) == ("interrupted", 2)


def test_an_unlisted_subclass_is_a_kind_of_its_breed(load):
    class Queen(Bee):
        def note(self, world):
            self.log.append(world.now)

    simulation = garden(load("interaction Go|actions note|end", "bees Go 0"), bees=[Bee, Queen])
    simulation.run(1)
    assert [bee.log for bee in simulation.world.agents(Bee)] == [[None], [1]]


def test_an_agent_that_changes_breed_finishes_its_actions(load):
    class Grub(Bee):
        def hatch(self, world):
            world.become(self, Daisy)

    loaded = load("interaction Go|actions hatch note|end", "grubs Go 0", [Grub])
    simulation = garden(loaded, bees=[Grub])
    assert simulation.run(5).interactions == 1
    assert simulation.world.agents(Daisy)[0].log == [None]


@pytest.mark.parametrize("pause", [None, 1.5, 3.5])
def test_patches_change_a_running_world(load, tmp_path, pause):
    blocks = "interaction A|end|interaction B|end|interaction Note|actions note|end"
    loaded = load(blocks, "bees A 0|bees Note 0 UPDATE")
    (tmp_path / "on.txt").write_text("-bees A 0\n+bees B 0\n-bees Note 0 UPDATE\n-bees B 7")
    (tmp_path / "off.txt").write_text("-bees B 0\n+bees A 0\nbees A 0\nbees Note 0 UPDATE")
    on, again, off = (loaded.patch(tmp_path / f"{name}.txt") for name in ("on", "on", "off"))

    def timers(world):
        for time, patch in [(1.7, on), (2.7, again), (3.7, off), (4.7, off)]:
            world.at(time, patch)

    simulation = garden(loaded, more=timers)
    if pause:
        simulation.run(pause)
        save_checkpoint(simulation, tmp_path / "saved")
        simulation = load_checkpoint(tmp_path / "saved")
    assert "".join(r.interaction for r in simulation.run(6).trace) == "AABBAA"
    (bee,) = simulation.world.agents(Bee)
    assert len(bee.log) == 4 and len(simulation.world.rows(bee)) == 1
    assert len(loaded.rows) == 1


@pytest.mark.parametrize(
    ("blocks", "rows", "message"),
    [
        ("interaction A|condition log, b|end", "bees A 0", "i.txt, line 2: .* ', b' is ignored"),
        ("interaction A|actions note écrire|end", "bees A 0", "line 2: .* 'écrire' is ignored"),
        ("interaction A|actions note| écrire|end", "bees A 0", "line 3: .* 'écrire' is ignored"),
        ("interaction A|condition log| , b|end", "bees A 0", "line 3: .* ', b' is ignored"),
        ("interaction A|end|interaction a|end", "bees A 0", "line 3: This block replaces"),
        ("interaction A|end", "bees A 0 flowers 1 NUMBER:2,5", "m.txt, line 1: '5' is ignored"),
    ],
)
def test_loading_warns_of_ignored_text(load, blocks, rows, message):
    with pytest.warns(UserWarning, match=message) as caught:
        assert len(load(blocks, rows).rows) == 1
    assert [each.category for each in caught] == [UserWarning]  # The commands let that through.


def test_a_patch_warns_of_ignored_text_and_a_comment_is_no_cause(load, tmp_path, recwarn):
    loaded = load(
        "* a, b|interaction A ; é|actions note # c|end", "bees A 0 ; d, e|bees A 1 UPDATE # f"
    )
    assert not recwarn
    (tmp_path / "more.txt").write_text("bees A 0 UPDATE flowers")
    with pytest.warns(UserWarning, match="more.txt, line 1: 'flowers' is ignored"):
        loaded.patch(tmp_path / "more.txt")


def family(name="Bee", base=Agent, **body):
    return type(name, (base,), body)


@pytest.mark.parametrize(
    ("families", "message"),
    [
        ([family()], r"i.txt, line 2: Bee needs .* 'is_open'.*\n.*line 3: Bee needs .* 'open'"),
        ([family(open=lambda self: 1)], "cannot be both open. and open. Name the test 'is_open'"),
        ([family(is_open=1, open=1)], "line 3: Bee.open must be a method"),
        ([family(is_open=1, opens=print)], "It has 'opens'"),
        ([family(is_open=1, open=lambda self, world, other: 1)], r"not \(self, world, other\)"),
        ([family(is_open=1, open=lambda: 1)], "must take self"),
        ([family(is_open=1, open=lambda self: (yield))], "would never run"),
        ([family(filter_neighbours=print)], "Nothing reads Bee.filter_neighbours"),
        ([Flower], "m.txt, line 1: No family is named after the breed 'bees'"),
        ([Bee, family("Bees")], "More than one family"),
        ({"beez": Bee}, "Did you mean 'beez'"),
        ([Bee, family("Queen", Bee)], "Queen is a subclass of Bee"),
        (Bee, "must be a list of families"),
    ],
)
def test_families_are_checked_at_loading(load, families, message):
    with pytest.raises(ModelError, match=message):
        load("interaction Go|condition open?|actions open|end", "bees Go 0", families)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"durations": {"Vist": 2}}, "durations names 'Vist'.*Did you mean 'Visit'"),
        ({"durations": {"Visit": -1}}, r"durations\['Visit'\] must be zero or more"),
        ({"durations": {"Visit": 1, "visit": 2}}, "twice"),
        ({"when_busy": "wiat"}, "Did you mean 'wait'"),
        ({"interruptible": ["Vist"]}, "Did you mean 'Visit'"),
        ({"metric": "more"}, "Did you mean 'moore'"),
        ({"update_every": 0}, "more than zero"),
        ({"families": {"bees": Bee, "flowers": Bee}}, "need a family each"),
    ],
)
def test_options_are_checked(load, options, message):
    with pytest.raises(ModelError, match=message):
        load(VISIT, "bees Visit 0 flowers 1", **options)


def test_the_ecosystem_in_ticks_is_the_same_on_both_engines():
    model = ecosystem.model(side=10, minnows=20, pikes=2, timed=False)
    event, parallel = (
        Simulation(model, engine, effects="start", trace=True).run(25)
        for engine in ("event", "parallel")
    )
    assert list(event.trace) == list(parallel.trace)
    assert {record.interaction for record in event.trace} == set(ecosystem.MEANS)


def test_the_ecosystem_survives_a_checkpoint(tmp_path):
    whole, paused = (Simulation(ecosystem.model(side=10, minnows=20), trace=True) for _ in "ab")
    paused.run(4.5)
    save_checkpoint(paused, tmp_path / "saved")
    assert list(load_checkpoint(tmp_path / "saved").run(10).trace) == list(whole.run(10).trace)
