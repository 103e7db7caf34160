import pickle

import pytest

from evsim import EXCLUSIVE, QUEUE, RESUME, WAIT, Agent, Model, ModelError, Row, Simulation, explain
from evsim.minds import (
    Activity,
    ActivityGraph,
    Actor,
    Behaviour,
    Context,
    Go,
    GraphAgent,
    Group,
    QueueFor,
    Resource,
    context_rows,
)
from evsim.service import Exponential, Uniform
from tests.tiny import A, B, C, act, later, on_first, once, simulate


class Client(GraphAgent):
    seen: tuple = ()


def note(client, world):
    client.seen = (*client.seen, client.outcome)


def spans(simulation, name, until=30):
    trace = simulation.run(until).trace
    return [(r.start, r.end, r.outcome) for r in trace if r.interaction == name]


def visit(*given, rules=None, **options):
    serve = Activity("Serve", *given, rules=rules or Go("Home"), **options)
    return ActivityGraph([serve, Activity("Home", 100, entry=note)]).rows(Client)


def test_an_activity_that_is_preempted_resumes_as_one_attempt():
    work = act("Work", 10, interruptible=True, after_interrupt=RESUME)
    rush = Row(C, once("Rush", 4), A, when_busy=QUEUE, urgency=2, preempts=True)
    rows = [*visit(work, (A, B), when_busy=QUEUE, urgency=1), rush]
    simulation = simulate(rows, A, B, Client, later(3, C))
    assert spans(simulation, "Serve") == [(0, 3, "interrupted"), (7, 14, "done")]
    assert simulation.world.agents(Client)[0].seen == ("done",)


def test_an_activity_preempts_and_lingers():
    slow = Row(C, once("Slow", 9, interruptible=True), A, when_busy=QUEUE)
    rows = [*visit(act("Work", 2), A, when_busy=QUEUE, urgency=1, preempts=True), slow]
    assert spans(simulate(rows, A, C, later(3, Client)), "Serve") == [(3, 5, "done")]
    rows = visit(act("Work", 2), A, when_busy=QUEUE, count=(1, 2), linger=4)
    assert spans(simulate(rows, A, Client), "Serve") == [(4, 6, "done")]


def test_a_distribution_is_an_activitys_duration():
    ((start, end, _),) = spans(simulate(visit(Uniform(2, 3)), Client), "Serve")
    assert start == 0 and 2 < end < 3


@pytest.mark.parametrize("when_busy", [WAIT, QUEUE])
def test_an_activity_keeps_its_place_while_there_is_no_server(when_busy):
    rules = [Go("Home", after="missed"), Go("Home")]
    rows = visit(act("Work", 2), A, when_busy=when_busy, rules=rules)
    simulation = simulate(rows, Client, later(5.5, A))
    assert spans(simulation, "Serve") == [(5.5, 7.5, "done")]
    assert simulation.world.ledger.waits("Serve").mean == 5.5
    assert simulation.world.agents(Client)[0].seen == ("done",)


@pytest.mark.parametrize(
    ("rule", "end"), [(Go("Look", after="waiting"), 1), (Go("Look", lambda a, w: w.now > 2), 3)]
)
def test_a_rule_can_take_a_waiter_with_no_candidate_out_of_the_queue(rule, end):
    serve = Activity("Serve", act("Work", 2), A, when_busy=WAIT, rules=rule)
    look = Activity("Look", act("Find"), B, when_busy="skip", entry=note, rules=Go("Home"))
    rows = ActivityGraph([serve, look, Activity("Home", 100, entry=note)]).rows(Client)
    simulation = simulate(rows, Client)
    assert spans(simulation, "Serve") == [(None, end, "cancelled")]
    assert simulation.world.agents(Client)[0].seen == ("waiting", "missed")


def test_a_graphs_agent_off_duty_takes_its_activity_up_again():
    rows = visit(act("Work", 2), A, when_busy=QUEUE, rules=Go("Home", after="done"))
    duty = later(1, on_first(Client, "off_duty")), later(6, on_first(Client, "on_duty"))
    simulation = simulate(rows, Client, later(3, A), *duty)
    assert spans(simulation, "Serve") == [(None, 1, "cancelled"), (6, 8, "done")]


class Legs(Resource):
    pass


class Voice(Resource):
    pass


class Person(Actor):
    resources = [Legs, Voice]
    haste: int = 0
    paid: tuple = ()


class Alarm(Context):
    force = 90
    rules = [Behaviour("Run", act("Run", 2, occupancy=None), needs=[Legs])]


def paid(person, till, world):
    person.paid = (*person.paid, till)


def unpaid(person, till, world):
    return not person.paid


def town(queue, *start, more=(), needs=(Legs,), **params):
    """Each person is under one context, in which it pays once."""
    pay = act("Pay", 4, trigger=unpaid, effect=paid, **params)
    rules = [Behaviour("Pay", pay, needs=needs, target=queue), *more]
    shop = type("Shop", (Context,), {"rules": rules, "radius": None})

    def setup(world):
        world.shop = world.spawn(shop)

    return simulate(context_rows(Person, shop, Alarm), setup, *start)


def comes(time, **fields):
    return later(time, lambda world: world.shop.add(world.spawn(Person, **fields)))


def haste(person, target, world):
    return person.haste


@pytest.mark.parametrize("needs", [(Legs,), ()])
def test_actors_queue_by_urgency_and_their_other_behaviours_go_on(needs):
    hum = Behaviour("Hum", act("Hum", 1, occupancy=None), needs=[Voice])
    start = later(5, A), comes(0), comes(1), comes(2, haste=1)
    simulation = town(QueueFor(A, urgency=haste), *start, more=[hum], needs=needs)
    assert spans(simulation, "Pay") == [(9, 13, "done"), (13, 17, "done"), (5, 9, "done")]
    assert len(spans(simulation, "Hum")) == 30 + 29 + 28
    world = simulation.world
    assert [person.paid for person in world.agents(Person)] == [(*world.agents(A),)] * 3


def preempted(*more):
    queue = QueueFor((A, B), urgency=haste, preempts=True)
    start = A, B, comes(0), comes(1, haste=1), *more
    return town(queue, *start, interruptible=True, after_interrupt=RESUME)


def test_a_behaviour_is_preempted_and_resumes_across_checkpoints():
    simulation = preempted()
    for time in (0.5, 2, 6):
        simulation.run(time)
        simulation = pickle.loads(pickle.dumps(simulation))
    assert spans(simulation, "Pay") == [(0, 1, "interrupted"), (1, 5, "done"), (5, 8, "done")]
    assert simulation.result() == preempted().run(30)


def alarm(world):
    world.after(2, call_off, world.spawn(Alarm, members=world.agents(Person)[:1]))


def call_off(world, agent):
    world.remove(agent)


def test_a_stronger_behaviour_takes_an_actor_out_of_the_queue():
    simulation = town(QueueFor(A), comes(0), later(9, A), later(3, alarm))
    assert spans(simulation, "Pay") == [(None, 3, "cancelled"), (9, 13, "done")]
    assert spans(simulation, "Run") == [(3, 5, "done")]
    simulation = preempted(later(6, alarm))
    assert spans(simulation, "Run") == [(6, 8, "done")]
    assert spans(simulation, "Pay")[-1] == (8, 12, "done")


def test_a_weaker_behaviour_has_the_resource_when_patience_runs_out():
    stroll = Behaviour("Stroll", act("Stroll", 50, occupancy=None), needs=[Legs])
    simulation = town(QueueFor(A, patience=2), comes(0), more=[stroll])
    assert spans(simulation, "Pay") == [(None, 2, "expired")]
    assert spans(simulation, "Stroll") == [(2, None, "open")]


def test_a_variations_prerequisite_says_which_targets_fit():
    def fits(person, till, world):
        return till.n == person.haste

    tills = A, later(3, lambda world: world.spawn(A, n=1))
    simulation = town(QueueFor(A), *tills, comes(0, haste=1), prerequisite=fits)
    assert spans(simulation, "Pay") == [(3, 7, "done")]
    assert "Pay" in str(explain(simulation._evsim.kernel.matrix.model, agent=2, at=1))


@pytest.mark.parametrize(
    ("interrupt", "first"), [(False, (0, 3, "done")), (True, (0, 1, "interrupted"))]
)
def test_an_actor_off_duty_does_nothing_through_its_resources(interrupt, first):
    def off(world):
        world.off_duty(person := world.agents(Person)[0], interrupt=interrupt)
        world.spawn(Voice, owner=person)

    hum = Behaviour("Hum", act("Hum", 3, occupancy=None), needs=[Voice])
    duty = later(1, off), later(10, on_first(Person, "on_duty"))
    simulation = town(QueueFor(A), comes(0), later(2, A), *duty, more=[hum])
    simulation.run(5)
    assert not any(map(simulation.world.is_on_duty, simulation.world.agents(Resource)))
    assert spans(simulation, "Hum", 12) == [first, (10, None, "open")]
    assert spans(simulation, "Pay") == [(None, 1, "cancelled"), (10, 14, "done")]


@pytest.mark.parametrize("engine", ["event", "naive"])
@pytest.mark.parametrize("occupancy", [EXCLUSIVE, "parallel"])
def test_an_agent_off_duty_is_no_behaviours_target(occupancy, engine):
    def first(person, context, world):
        return world.agents(A)[0]

    class Visit(Context):
        rules = [Behaviour("Ask", act("Ask", 50, occupancy=occupancy), target=first)]

    def setup(world):
        world.off_duty(world.spawn(A))
        world.spawn(Visit, members=[world.spawn(Person)])
        world.at(4, on_first(A, "on_duty"))

    simulation = Simulation(Model(context_rows(Person, Visit), setup), engine, trace=True)
    assert spans(simulation, "Ask") == [(4, None, "open")]


def test_a_task_is_handed_on_when_its_holder_goes_off_duty():
    class Job(Context):
        rules = [Behaviour("Dig", act("Dig", 50, occupancy=None), needs=[Legs])]

    def setup(world):
        team = world.spawn(Group, members=[world.spawn(Person), world.spawn(Person)], idle=None)
        team.assign(job := world.spawn(Job))
        world.at(2.5, lambda world: world.off_duty(job.members[0], interrupt=True))

    simulation = simulate(context_rows(Person, Group, Job), setup)
    assert spans(simulation, "Dig") == [(0, 2.5, "interrupted"), (2.5, None, "open")]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: town(QueueFor(A), needs=[Legs, Voice]), "one resource at most"),
        (lambda: town(QueueFor(A, choose=None)), "prerequisite"),
        (lambda: town(QueueFor(A, linger=Exponential(1))), "Add count="),
        (lambda: town(QueueFor(A), occupancy=None), "needs an occupancy"),
        (lambda: town(Agent, after_interrupt=RESUME), "target=QueueFor"),
        (lambda: town(QueueFor(A), more=[Behaviour("Pay", when_busy=QUEUE)]), "target=QueueFor"),
        (lambda: town(QueueFor(A), more=[Behaviour("Pay", target=QueueFor(B))]), "the variation"),
        (lambda: visit(act("Work"), A, when_busy=WAIT, urgency=1), "when_busy=QUEUE"),
        (lambda: visit(act("Work"), A, when_busy=QUEUE, after_interrupt=RESUME), "Interaction"),
    ],
)
def test_what_cannot_queue_is_refused(build, message):
    with pytest.raises(ModelError, match=message):
        build()
