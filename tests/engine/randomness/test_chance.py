"""A chance is drawn once, however often the kernel checks what it decided."""

import pytest

from evsim import (
    INTERRUPT,
    SKIP,
    WAIT,
    Agent,
    Model,
    ModelError,
    Row,
    Simulation,
    load_checkpoint,
    load_ioda,
    save_checkpoint,
)
from tests.tiny import A, B, act, later, simulate


def likely(source, target, world):
    return world.random.random() < 0.9


def some(source, world):
    return [b for b in world.agents(B) if world.random.random() < 0.9]


@pytest.mark.parametrize("count", [1, (1, 2)])
def test_a_random_prerequisite_is_refused_at_the_end(count):
    simulation = simulate(
        [Row(A, act("Try", prerequisite=likely), B, count=count, when_busy=SKIP)], A, B
    )
    with pytest.raises(ModelError, match=r"in the trigger.*in Try by A 0"):
        simulation.run(9)
    assert 0 <= simulation.world.random.random() < 1


@pytest.mark.parametrize("when_busy", [WAIT, INTERRUPT])
@pytest.mark.parametrize(("params", "within"), [({"prerequisite": likely}, None), ({}, some)])
def test_a_random_prerequisite_or_reach_is_refused_once_the_target_is_free(
    when_busy, params, within
):
    matrix = [
        Row(A, act("Try", **params), B, within=within, when_busy=when_busy),
        Row(B, act("Sleep", 3, interruptible=True)),
    ]
    with pytest.raises(ModelError, match="in the trigger"):
        simulate(matrix, B, later(1, A), effects="start").run(9)


def test_what_is_asked_only_once_may_be_random():
    row = Row(A, act("Try", prerequisite=likely), B, within=some, when_busy=SKIP)
    result = simulate([row], A, B, effects="start").run(2000)
    assert result.interactions == pytest.approx(2000 * 0.81, rel=0.04)


class Bee(Agent):
    fed: int = 0

    def lucky(self, world):
        return world.random.random() < 0.3

    def lucky_by_day(self, world):
        return self.lucky(world) and world.now % 2 < 1

    def early(self, world):
        return world.now % 2 < 1

    def sip(self):
        self.fed += 1


class Flower(Agent):
    pass


def hive(folder, blocks, matrix, bee=Bee, **options):
    (folder / "blocks.txt").write_text(blocks.replace("|", "\n"))
    (folder / "matrix.txt").write_text(matrix.replace("|", "\n"))
    families = {"bees": bee, "flowers": Flower}
    rows = load_ioda(folder / "blocks.txt", folder / "matrix.txt", families, **options).rows
    return Model(rows, lambda world: (world.spawn(bee), world.spawn(Flower)))


@pytest.mark.parametrize(
    ("conditions", "share"),
    [
        ("condition lucky?", 0.3),
        ("condition not:lucky? lucky?", 0.21),
        ("condition lucky?|condition lucky?", 0.51),
        # What is not random is still checked: each begins early and ends late, or the reverse.
        ("condition lucky? early?", 0),
        ("condition lucky-by-day?", 0),
        ("condition early?|condition lucky?", 0.3),
    ],
)
def test_a_random_condition_has_its_own_chance(tmp_path, conditions, share):
    model = hive(tmp_path, f"interaction Sip|{conditions}|actions sip|end", "bees Sip 0")
    outcomes = Simulation(model).run(4000).outcomes["Sip"]
    assert outcomes["done"] == pytest.approx(4000 * share, rel=0.08)


def test_a_random_condition_stands_through_a_wait_and_a_checkpoint(tmp_path):
    blocks = "exclusive interaction Sip|condition lucky?|actions sip|end|interaction Sway|end"
    matrix = "bees Sip 0 flowers Infinity|flowers Sway 0"
    model = hive(tmp_path, blocks, matrix, when_busy=WAIT, durations={"Sway": 1.7})
    simulation = Simulation(model, trace=True)
    for until in range(1, 20):
        simulation.run(until + 0.5)
        save_checkpoint(simulation, tmp_path / f"{until}.ckpt")
    result = simulation.run(200)
    sips = result.outcomes["Sip"]
    assert sips["done"] > 20 and sips["failed"] == sips["cancelled"] == 0
    assert simulation.world.ledger.waits("Sip").longest > 0
    for until in range(1, 20):
        assert load_checkpoint(tmp_path / f"{until}.ckpt").run(200) == result


def test_the_rows_of_a_decision_share_a_random_perception(tmp_path):
    class Hazy(Bee):
        def filter_neighbors(self, world):
            return (flower for flower in world.agents(Flower) if world.random.random() < 0.5)

    matrix = "bees Sip 1 flowers Infinity|bees Sniff 0 flowers Infinity"
    model = hive(tmp_path, "interaction Sip|end|interaction Sniff|end", matrix, Hazy)
    outcomes = Simulation(model).run(1000).outcomes
    assert outcomes["Sniff"]["done"] == 0
    assert outcomes["Sip"]["done"] == pytest.approx(500, rel=0.1)
