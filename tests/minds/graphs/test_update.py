import random
from math import pi

import pytest

from evsim import (
    INTERRUPT,
    NEAREST,
    SKIP,
    WAIT,
    Agent,
    Box,
    Interaction,
    Linear,
    Model,
    ModelError,
    Row,
    Simulation,
    explain,
)
from evsim.minds import Activity, ActivityGraph, Go, GraphAgent, Screen
from evsim.minds.graphs import update
from tests.oracles.sesam import EndlessError, interpret, random_graph
from tests.tiny import ENGINES, B, C, act, later, on_first, once, simulate, timeline


class G(GraphAgent):
    n: int = 0
    log: list = []


def note(text):
    return lambda agent, world: agent.log.append((world.now, text))


def noted(name, *arguments, **options):
    lists = {kind: note(f"{kind} {name}") for kind in ("entry", "standard", "exit")}
    return Activity(name, *arguments, **lists | options)


def since(time):
    return lambda agent, world: world.now >= time


def count(agent, world):
    agent.n += 1


def follow(activities, until, *start, more=(), **options):
    """The timeline, and the first G."""
    simulation = simulate([*ActivityGraph(activities).rows(G), *more], G, *start, **options)
    agent = simulation.world.agents(G)[0]
    return timeline(simulation.run(until)), agent


# The update rule.


@pytest.mark.parametrize("engine", ENGINES)
def test_standard_actions_repeat_until_a_rule_fires_then_exit_entry_and_standard(engine):
    graph = [noted("A", 2, rules=[Go("B", since(4))]), noted("B", 3)]
    records, agent = follow(graph, 7, engine=engine, effects="start")
    assert records == [("A", 0, 0, 2, "done"), ("A", 0, 2, 4, "done"), ("B", 0, 4, 7, "done")]
    assert agent.log == [
        *[(0, "entry A"), (0, "standard A"), (2, "standard A")],
        *[(4, "exit A"), (4, "entry B"), (4, "standard B")],
    ]


def test_with_effects_at_the_end_only_the_standard_actions_of_timed_activities_move():
    graph = [
        noted("A", 0.5, rules=[Go("D", since(1))]),
        noted("D", rules=[Go("B")]),
        noted("B", lambda agent, world: world.now + 0.25),
    ]
    assert follow(graph, 2.25)[1].log == [
        *[(0, "entry A"), (0.5, "standard A"), (1, "standard A"), (1, "exit A")],
        *[(1, "entry D"), (1, "standard D"), (1, "exit D"), (1, "entry B"), (2.25, "standard B")],
    ]


def test_rules_are_tested_in_order_and_only_until_one_fires():
    rules = [Go("B", since(9)), Go("C", since(1)), Go("B", lambda agent, world: 1 / 0)]
    records, _ = follow([Activity("A", 1, rules=rules), Activity("B", 1), Activity("C", 1)], 2)
    assert [record[0] for record in records] == ["A", "C"]


def test_a_rule_to_the_same_activity_leaves_and_enters_it():
    _, agent = follow([noted("A", 1, standard=(), rules=Go("A"))], 2)
    assert agent.log == [(0, "entry A"), (1, "exit A"), (1, "entry A")]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_long_timeless_loop_takes_no_time_and_leaves_no_record(engine):
    counting = Activity("Count", standard=count, rules=[Go("Rest", lambda a, w: a.n == 1000)])
    records, agent = follow([counting, Activity("Rest", 2)], 2, engine=engine)
    assert (records, agent.n) == ([("Rest", 0, 0, 2, "done")], 1000)


def test_an_endless_timeless_loop_names_its_cycle_and_not_the_way_in():
    graph = [
        Activity("Work", 3, rules=[Go("In")]),
        Activity("In", rules=[Go("Ping")]),
        Activity("Ping", rules=[Go("Work", since(9)), Go("Pong")]),
        Activity("Pong", rules=[Go("Pang")]),
        Activity("Pang", rules=[Go("Ping")]),
    ]
    with pytest.raises(ModelError, match=r"round Ping -> Pong -> Pang -> Ping\..*G 0 at time 3"):
        follow(graph, 5)


def test_an_agent_may_be_spawned_in_an_activity_which_it_does_not_enter():
    graph = ActivityGraph([noted("A", 1, rules=Go("B")), noted("B", 1)])
    simulation = simulate(graph.rows(G), lambda world: world.spawn(G, activity="B"))
    simulation.run(1)
    (agent,) = simulation.world.agents(G)
    assert agent.log == [(1, "standard B")]
    agent.activity = "b"
    with pytest.raises(ModelError, match="'b', which is not in its graph. Did you mean 'B'"):
        simulation.run(2)


def test_removal_ends_the_update():
    die = Activity("Die", standard=[lambda agent, world: world.remove(agent), count])
    records, agent = follow([Activity("Live", 1, rules=Go("Die")), die], 5)
    assert (records, agent.alive, agent.n) == ([("Live", 0, 0, 1, "done")], False, 0)


def test_a_subfamily_follows_its_own_graph_from_the_instant_that_an_agent_becomes_one():
    class Queen(G):
        pass

    crown = Activity("Crown", entry=lambda agent, world: world.become(agent, Queen, activity=None))
    royal = ActivityGraph([Activity("Work", 5)]).rows(Queen)
    common = ActivityGraph([Activity("Work", 1, rules=Go("Crown")), crown]).rows(G, priority=1)
    assert timeline(simulate(royal + common, G, engine="parallel").run(11)) == [
        ("Work", 0, 0, 1, "done"),
        ("Work", 0, 1, 6, "done"),
        ("Work", 0, 6, 11, "done"),
    ]


class Pupa(G):
    pass


@pytest.mark.parametrize("engine", ["event", "parallel"])
@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize("where", ["Feed standard", "Feed exit", "Rest entry"])
def test_a_change_of_family_within_one_graph_skips_and_repeats_nothing(where, effects, engine):
    def life(change):
        name, kind = where.split()
        lists = {"Feed": {}, "Rest": {}, name: {kind: [note("before"), change, note("after")]}}
        activities = [
            noted("Feed", 1, rules=Go("Rest"), **lists["Feed"]),
            noted("Rest", 5, rules=Go("Fly"), **lists["Rest"]),
            noted("Fly", 9),
        ]
        graph = ActivityGraph(activities, next_values={"n": lambda agent, world: agent.n + 1})
        simulation = simulate(graph.rows(G), G, engine=engine, effects=effects)
        records, (agent,) = timeline(simulation.run(7)), simulation.world.agents(G)
        return type(agent), records, agent.log, agent.n

    changed = life(lambda agent, world: world.become(agent, Pupa))
    assert changed == (Pupa, *life(lambda agent, world: None)[1:])
    assert changed[1][1] == ("Rest", 0, 1, 6, "done")


def test_leaving_for_another_graph_stops_the_actions_and_is_no_missed_attempt():
    leave = [lambda agent, world: world.become(agent, Pupa, activity=None), count]
    other = ActivityGraph([Activity("Rest", 9, entry=lambda a, w: a.log.append(a.outcome))])
    graph = [Activity("Feed", 1, rules=Go("Spin")), Activity("Spin", 1, entry=leave)]
    _, agent = follow(graph, 3, more=other.rows(Pupa))
    assert (agent.log, agent.n) == (["done"], 0)


@pytest.mark.parametrize("kind", ["entry", "exit"])
def test_an_action_that_sets_the_activity_loses_no_time(kind):
    jump = {kind: lambda agent, world: setattr(agent, "activity", "Choose")}
    graph = [
        Activity("A", 1, rules=[Go("Choose", since(9)), Go("Wrong")], **jump),
        Activity("Choose", rules=Go("Right")),
        Activity("Right", 2),
        Activity("Wrong", 2),
    ]
    start = int(kind == "exit")
    assert follow(graph, start + 2)[0][start:] == [("Right", 0, start, start + 2, "done")]


@pytest.mark.parametrize("seed", range(120))
def test_random_graphs_act_as_the_literal_interpreter_does(seed, monkeypatch):
    monkeypatch.setattr(update, "MOST_PASSES", 5000)
    plan = random_graph(random.Random(seed))

    def action(kind, name):
        return lambda agent, world: agent.log.append((world.now, kind, name))

    def condition(holds):
        return lambda agent, world: holds(agent.n + len(agent.log))

    graph = ActivityGraph(
        Activity(
            name,
            1 if timed else None,
            rules=[Go(to, condition(holds)) for to, holds in rules],
            **{kind: action(kind, name) for kind in ("entry", "standard", "exit")},
        )
        for name, (timed, rules) in plan.items()
    )
    simulation = simulate(
        graph.rows(G),
        lambda world: [world.spawn(G, n=n) for n in range(3)],
        engine=ENGINES[1 + seed % 3],
    )
    try:
        expected = [interpret(plan, 30, n) for n in range(3)]
    except EndlessError:
        with pytest.raises(ModelError, match="still goes round"):
            simulation.run(30)
    else:
        simulation.run(30)
        assert [agent.log for agent in simulation.world.agents(G)] == expected


# Interactions, and how attempts end.


def attempt(activity, until, *start, **options):
    """The timeline, and the outcomes that the rules then saw."""
    seen = []
    judge = Activity("Judge", entry=lambda a, w: seen.append((w.now, a.outcome)), rules=Go("End"))
    records, agent = follow([activity, judge, Activity("End", 99)], until, *start, **options)
    return [record for record in records if record[0] != "End"], seen, agent.log


def trying(duration, target=None, **options):
    if target is not None:
        options.setdefault("when_busy", SKIP)
    return Activity("Try", duration, target, standard=note("did"), rules=Go("Judge"), **options)


def test_an_interaction_holds_its_target_and_its_effect_precedes_the_standard_actions():
    use = act("Use", lambda s, t, w: 2, effect=lambda s, t, w: s.log.append((w.now, t.id)))
    records, seen, log = attempt(trying(use, B), 4, B, more=[Row(B, once("Own", at=1))])
    assert records == [("Try", 0, 0, 2, "done"), ("Own", 1, 2, 3, "done")]
    assert (seen, log) == ([(2, "done")], [(2, 1), (2, "did")])


def test_with_no_target_the_agent_rests_and_the_attempt_is_missed():
    assert attempt(trying(act("Use"), B), 3) == ([], [(1, "missed")], [])


def test_with_no_rule_for_it_a_missed_activity_is_tried_again_without_entering():
    attempt = noted("Try", act("Use"), B, when_busy=SKIP, rules=Go("End", after="done"))
    graph = [attempt, Activity("End", 9)]
    records, agent = follow(graph, 5, later(2.5, B))
    assert records == [("Try", 0, 3, 4, "done"), ("End", 0, 4, None, "open")]
    assert agent.log == [(0, "entry Try"), (4, "standard Try"), (4, "exit Try")]


@pytest.mark.parametrize(
    ("patience", "event", "record", "outcome"),
    [
        (9, (), ("Try", 0, 5, 6, "done"), (6, "done")),
        (2, (), ("Try", 0, None, 3, "expired"), (3, "expired")),
        (4, [later(2, on_first(B, "remove"))], ("Try", 0, None, 5, "expired"), (5, "expired")),
        (9, [later(5.5, on_first(B, "remove"))], ("Try", 0, 5, 5.5, "aborted"), (5.5, "aborted")),
    ],
)
def test_waiting_for_a_target(patience, event, record, outcome):
    use = Activity("Try", act("Use"), B, when_busy=WAIT, patience=patience, rules=Go("Judge"))
    judge = Activity("Judge", 99, entry=lambda a, w: a.log.append((w.now, a.outcome)))
    graph = [Activity("Wake", 1, rules=Go("Try")), use, judge]
    records, agent = follow(graph, 8, B, *event, more=[Row(B, once("Own", 5))])
    assert ([r for r in records if r[0] == "Try"], agent.log) == ([record], [outcome])


def test_a_prerequisite_that_lapses_fails_the_attempt_and_abandon_is_called():
    use = act(
        "Use",
        2,
        prerequisite=lambda s, t, w: w.now < 1,
        begin=lambda s, t, w: s.log.append("begin"),
        abandon=lambda s, t, w, progress: s.log.append(progress),
    )
    assert attempt(trying(use), 3) == ([("Try", 0, 0, 2, "failed")], [(2, "failed")], ["begin", 1])


@pytest.mark.parametrize(("effects", "log"), [("start", [(0, "did")]), ("end", [])])
def test_an_interruption_is_seen_by_the_rules_once_the_agent_is_free(effects, log):
    grab = Row(C, once("Grab", 7, at=2), G, when_busy=INTERRUPT)
    assert attempt(trying(5, interruptible=True), 10, C, more=[grab], effects=effects) == (
        [("Try", 0, 0, 2, "interrupted"), ("Grab", 1, 2, 9, "done")],
        [(9, "interrupted")],
        log,
    )


def test_a_row_of_higher_priority_takes_the_turn():
    records, seen, log = attempt(trying(1), 4, more=[Row(G, once("Sneeze", 3), priority=1)])
    assert (records, seen, log) == ([("Sneeze", 0, 0, 3, "done")], [(3, "missed")], [])


def test_reach_count_and_policy_are_those_of_a_row():
    def setup(world):
        for x in (9, 3, 1, 2):
            world.spawn(B, (x, 0))

    lift = Activity("Lift", act("Use"), B, within=5, count=2, choose=NEAREST, when_busy=SKIP)
    result = simulate(ActivityGraph([lift]).rows(G), G, setup, space=Box(9, 9)).run(1)
    assert [record.targets for record in result.trace] == [(3, 4)]


def test_each_run_has_its_own_copy_of_the_interaction():
    class Slowing(Interaction):
        uses = 0

        def duration(self, source, target, world):
            self.uses += 1
            return self.uses

    model = Model(ActivityGraph([Activity("A", Slowing())]).rows(G), lambda world: world.spawn(G))
    for _ in range(2):
        assert [r.end for r in Simulation(model, trace=True).run(6).trace] == [1, 3, 6]


def test_targets_are_not_sought_for_another_activity_yet_explain_tells_the_truth(monkeypatch):
    graph = [
        Activity("Rest", 1, rules=Go("Try", since(9))),
        Activity("Try", act("Use"), B, when_busy=SKIP),
    ]
    model = Model(ActivityGraph(graph).rows(G), lambda world: [world.spawn(G), world.spawn(B)])
    (told,) = explain(model, 0, 3)
    assert [(c.row, c.fate) for c in told.candidates] == [
        ("G: Rest", "chosen"),
        ("G: Try -> B", "trigger false"),
    ]
    searches = []
    monkeypatch.setattr("evsim.engine.population._others", lambda *a: searches.append(a) or [])
    Simulation(model).run(9)
    assert not searches


# Next values, the world's graph and analyses.


class Body(GraphAgent):
    i: int = 0
    f: float = 0
    flag: bool = False
    j: "int" = 0
    text: str = ""
    level = Linear(0, rate=0)


@pytest.mark.parametrize(
    ("order", "expected"),
    [("declared", "j level text i f flag"), ("sesam", "text flag level f j i")],
)
def test_the_order_of_next_values(order, expected):
    calls = []
    names = ["j", "level", "text", "i", "f", "flag"]
    values = {name: lambda agent, world, name=name: calls.append(name) or 1 for name in names}
    graph = ActivityGraph([Activity("A", 1)], next_values=values, order=order)
    simulate(graph.rows(Body), Body).run(1)
    assert calls == expected.split()


@pytest.mark.parametrize(("order", "f"), [("declared", 30), ("sesam", 20)])
def test_next_values_come_once_an_update_before_the_rules_and_see_the_earlier_ones(order, f):
    activities = [
        Activity("A", 2.5, rules=Go("D")),
        Activity("D", rules=[Go("B", lambda agent, world: agent.i == 3), Go("A")]),
        Activity("B", 9),
    ]
    values = {"i": lambda agent, world: agent.i + 1, "f": lambda agent, world: 10 * agent.i}
    simulation = simulate(
        ActivityGraph(activities, next_values=values, order=order).rows(Body), Body
    )
    assert timeline(simulation.run(6), "B") == [("B", 0, 5, None, "open")]
    assert [(body.i, body.f) for body in simulation.world.agents(Body)] == [(3, f)]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("first", [True, False])
def test_the_world_goes_first_or_among_the_entities_which_go_in_random_order(engine, first):
    class Weather(GraphAgent, first=first):
        pass

    calls = []
    graph = ActivityGraph([Activity("A", 1, standard=lambda agent, world: calls.append(agent.id))])
    simulate(graph.rows(G) + graph.rows(Weather), G, Weather, G, engine=engine).run(60)
    orders = {tuple(calls[place : place + 3]) for place in range(0, 180, 3)}
    assert orders == {(1, 0, 2), (1, 2, 0)} if first else len(orders) == 6


def test_analyses_go_in_listed_order():
    calls = []
    measures = {name: lambda world, name=name: calls.append(name) for name in "zam"}
    follow([Activity("A", 1)], 1, measures=measures)
    assert calls == [*"zamzam"]


# The screen's frame.


@pytest.mark.parametrize(
    ("direction", "place"), [(0, (7, 5)), (90, (5, 7)), (180, (3, 5)), (270, (5, 3)), (360, (7, 5))]
)
def test_on_a_screen_0_is_right_and_90_is_down(direction, place):
    world = simulate([], space=Screen(10, 10)).world
    start, agent = world.spawn(Agent, (5, 5)), world.spawn(G, (5, 5), direction=direction)
    world.forward(agent, 2)
    assert (agent.x, agent.y) == pytest.approx(place)
    agent.heading = world.bearing(start, agent)
    assert agent.direction == direction % 360


@pytest.mark.parametrize(("wraps", "y", "distance"), [(False, 0, 1), (True, 8, 3)])
def test_a_screen_has_walls_or_wraps(wraps, y, distance):
    world = simulate([], space=Screen(20, 10, wraps)).world
    start, agent = world.spawn(Agent, (5, 1)), world.spawn(G, (5, 1), direction=30)
    agent.direction -= 120
    world.forward(agent, 3)
    assert (agent.direction, agent.heading) == (270, 1.5 * pi)
    assert (agent.y, world.distance(start, agent)) == pytest.approx((y, distance))


# Mistakes.


def graph_of(*arguments, **options):
    return ActivityGraph([Activity("A", *arguments, **options)])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: ActivityGraph([Activity("A", 1, rules=Go("Serch")), Activity("Search", 1)]),
            "A rule of A leads to 'Serch', which is no activity. Did you mean 'Search'",
        ),
        (
            lambda: ActivityGraph([Activity("A", 1), Activity("B", 1, rules=Go("B"))]),
            "No rules lead from the first activity, A, to B",
        ),
        (lambda: ActivityGraph([Activity("A", 1)] * 2), "Two activities are named 'A'"),
        (lambda: ActivityGraph([]), "needs an activity that has a duration"),
        (lambda: ActivityGraph(["A"]), "made of Activity"),
        (lambda: graph_of(1, entry=lambda agent: 0), r"entry action of A must take \(agent, world"),
        (lambda: graph_of(1, exit=[lambda world, agent: 0]), "exit action of A must take"),
        (lambda: graph_of(lambda s, t, w: 1), "duration of A must take"),
        (lambda: graph_of(-1), "duration of A must be zero or more"),
        (lambda: graph_of(Interaction), r"write Interaction\(\)"),
        (lambda: graph_of(1, B), "needs an Interaction"),
        (lambda: graph_of(1, standrad=count), "Did you mean 'standard'"),
        (lambda: graph_of(1, within=2), "has within, but no target"),
        (lambda: graph_of(1, rules=[("A", count)]), "must be a Go"),
        (lambda: graph_of(1, rules=[Go("A"), Go("A", count)]), "always fires"),
        (lambda: Go("A", True), "must be a function of"),
        (lambda: Go("A", after="mised"), "Did you mean 'missed'"),
        (lambda: type("Car", (G,), {"direction": 90}), "Car.direction is built in"),
        (lambda: type("Bet", (G,), {"outcome": 0}), "Bet.outcome is built in"),
        (lambda: graph_of(1, standard={count, note("")}), "action of A is in a set"),
        (lambda: graph_of(1).rows(B), "B must subclass GraphAgent"),
        (lambda: graph_of(act("Use", source_needs=("legs",))).rows(G), "to have legs"),
        (
            lambda: ActivityGraph([Activity("A", 1)], next_values={"lgo": count}).rows(G),
            "G has no field 'lgo' to give a next value. Did you mean 'log'",
        ),
        (lambda: ActivityGraph([Activity("A", 1)], order="sesame"), "Did you mean 'sesam'"),
        (
            lambda: follow([Activity("A", 1, rules=Go("A", lambda a, w: w.remove(a)))], 2),
            r"A rule cannot remove an agent.*in a rule of A.*G 0 at time 1",
        ),
    ],
)
def test_mistakes(build, message):
    with pytest.raises(ModelError, match=message):
        build()


def test_an_error_in_an_action_keeps_its_type_and_names_the_activity():
    with pytest.raises(ZeroDivisionError, match=r"in the entry actions of A\.\n.*G 0 at time 0"):
        follow([Activity("A", 1, entry=lambda agent, world: 1 / 0)], 1)
