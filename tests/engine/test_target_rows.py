"""Changes to what an agent or a subfamily can undergo."""

import random

import pytest

from evsim import (
    ALL,
    INTERRUPT,
    NEAREST,
    SKIP,
    WAIT,
    Agent,
    Model,
    ModelError,
    Row,
    Torus,
    explain,
    load_checkpoint,
    save_checkpoint,
)
from tests.tiny import ENGINES, A, B, C, act, later, once, simulate


class Armoured(B):
    pass


def hits(result):
    return [(r.targets, r.start, r.outcome) for r in result.trace if r.interaction == "Hit"]


def nth(world, id):
    return next(agent for agent in world.agents(Agent) if agent.id == id)


def spare(id):
    return lambda world: world.remove_row("Hit", who=nth(world, id))


def expose(row, id):
    return lambda world: world.add_row(row, who=nth(world, id))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_target_loses_a_row_and_gets_it_back(engine):
    row = Row(A, act("Hit", 2), B, when_busy=SKIP)
    simulation = simulate([row], lambda w: w.spawn(A, idle=None), B, engine=engine)
    world = simulation.world
    simulation.run(1)
    assert [spare(1)(world) for _ in range(2)] == [[row], []] and world.rows(A) == [row]
    simulation.run(7)
    expose(row, 1)(world)
    assert hits(simulation.run(8)) == [((1,), 0, "done"), ((1,), 7, "open")]


@pytest.mark.parametrize("options", [{}, {"count": 2}, {"count": ALL}, {"choose": NEAREST}])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
def test_it_is_the_same_as_a_field_that_the_trigger_tests(options, seed):
    def exposed(source, target, world):
        return not (target[0] if type(target) is tuple else target).n

    def run(by_field):
        draw = random.Random(seed)
        row = Row(
            A,
            act("Hit", 1.5, **{"trigger": exposed} if by_field else {}),
            B,
            **{"when_busy": SKIP} | options,
        )

        def change(world):
            who, lose = draw.choice([*world.agents(B), Armoured, B]), draw.random() < 0.5
            if by_field:
                for each in world.agents(who) if isinstance(who, type) else [who]:
                    each.n = lose
            else:
                (world.remove_row if lose else world.add_row)(row, who)

        start = [A, A, *[B, Armoured] * 3, lambda world: world.every(0.7, change)]
        return hits(simulate([row], *start, space=Torus(5, 5), seed=seed).run(60))

    assert run(False) == run(True) != []


def test_waiters_lose_the_target_and_are_shown_it_again():
    row = Row(A, once("Hit", 9), B, when_busy=WAIT)
    busy = Row(B, once("Sleep", lambda s, t, w: 4 + s.id))
    start = [B, B, later(1, A), later(2, spare(0))]
    assert hits(simulate([row, busy], *start).run(6)) == [((1,), 5, "open")]
    row, busy = (
        Row(A, once("Hit", 9), B, when_busy=WAIT),
        Row(B, act("Sleep", busy.interaction.duration)),
    )
    back = simulate([row, busy], B, B, spare(0), later(1, A), later(2, expose(row, 0)))
    assert hits(back.run(6)) == [((0,), 4, "open")]


@pytest.mark.parametrize("count", [1, 2])
def test_a_wait_left_with_too_few_candidates_holds_nobody_and_frees_what_it_reserved(count):
    matrix = [Row(A, once("Hit"), B, when_busy=WAIT, count=count), Row(Armoured, act("Sleep", 9))]
    simulation = simulate(matrix, Armoured, *[B] * (count - 1), later(1, A), later(2, spare(0)))
    result = simulation.run(3)
    assert hits(result) == [((), None, "open")]
    free = [*simulation.world.agents(A), *simulation.world.agents(B)[1:]]
    assert all(simulation.world.ledger.holder(agent) is None for agent in free)


def test_a_victim_that_is_spared_as_it_is_interrupted_is_not_taken():
    sleep = once("Sleep", 9, interruptible=True, abandon=lambda s, t, w, progress: spare(0)(w))
    matrix = [Row(A, act("Hit"), B, when_busy=INTERRUPT), Row(B, sleep)]
    assert hits(simulate(matrix, B, later(1, A)).run(3)) == [((), None, "cancelled")]


def test_a_subfamily_is_spared_with_its_newcomers_and_one_agent_while_it_stays_a_target():
    row = Row(A, act("Hit"), B, count=ALL, when_busy=SKIP)
    simulation = simulate([row], A, B, Armoured, B)
    world = simulation.world

    def targets():
        return simulation.run(world.now + 1).trace[-1].targets

    assert world.remove_row(row, Armoured) == [row] and world.remove_row(row, Armoured) == []
    world.spawn(Armoured)
    assert targets() == (1, 3)
    world.become(nth(world, 1), Armoured), world.become(nth(world, 2), B)
    assert targets() == (2, 3)
    expose(row, 4)(world), spare(3)(world)
    world.become(nth(world, 3), Armoured), world.become(nth(world, 3), B)
    assert targets() == (2, 4)
    world.become(nth(world, 3), C), world.become(nth(world, 3), B)
    assert targets() == (2, 3, 4)
    world.add_row(row)
    assert targets() == (1, 2, 3, 4)


def test_an_agent_that_could_be_on_either_side_is_the_source_unless_named_as_the_target():
    graze, hunt = Row(B, act("Eat"), C, when_busy=SKIP), Row(A, act("Eat"), B, when_busy=SKIP)
    world = simulate([graze, hunt], B).world
    assert world.remove_row("Eat", nth(world, 0)) == [graze]
    assert world.remove_row("Eat", target=nth(world, 0)) == [hunt]
    simulation = simulate([Row(A, act("Hit"), A, when_busy=SKIP)], A, A)
    simulation.world.remove_row("Hit", target=nth(simulation.world, 0))
    assert {(r.source, r.targets) for r in simulation.run(9).trace} == {(0, (1,))}
    with pytest.raises(ModelError, match="not both"):
        world.remove_row("Eat", who=A, target=B)
    with pytest.raises(ModelError, match="for A, which is no B"):
        world.add_row(hunt, target=A)


def test_a_row_that_nobody_has_is_added_for_that_target_alone():
    row = Row(A, act("Hit"), B, count=ALL, when_busy=SKIP)
    result = simulate([], A, B, B, expose(row, 2)).run(2)
    assert {targets for targets, *_ in hits(result)} == {(2,)}


def test_explain_says_why():
    model = Model(
        [Row(A, act("Hit"), B, when_busy=SKIP)], lambda w: (w.spawn(A), w.spawn(B), spare(1)(w))
    )
    ((only,),) = (told.candidates for told in explain(model, 0, 0))
    assert (only.target, only.fate) == (1, "passed over") and "removed for it" in only.detail


def test_it_survives_a_checkpoint(tmp_path):
    simulation = simulate(
        [Row(A, act("Hit"), B, count=ALL, when_busy=SKIP)], A, B, B, Armoured, spare(1)
    )
    simulation.world.remove_row("Hit", Armoured)
    simulation.run(1.5)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    result = load_checkpoint(tmp_path / "run.ckpt").run(4)
    assert result == simulation.run(4) and {targets for targets, *_ in hits(result)} == {(2,)}
