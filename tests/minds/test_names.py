"""A modeller's private names are the modeller's."""

import pytest

from evsim import Agent, Interaction, Model, ModelError, Row, Simulation, explain, minds
from evsim.minds import (
    Activity,
    ActivityGraph,
    Actor,
    Behaviour,
    Context,
    Go,
    GraphAgent,
    Group,
    Resource,
    context_rows,
)
from tests.tiny import timeline

NAMES = """_account _act _around_begin _at _attempt _before_decision _circle _concerns _contexts
_decides_first _dropped _fired _given _group _key _label _members _missed _needs _note_end _part_of
_parts _refused _remark _reread _role _scene _staged _tasks _unlisted _updated _watcher _wraps
_zone""".split()  # noqa: SIM905


def taken(names):
    return [name for name in names if name[0] == "_" and not name.startswith(("__", "_evsim"))]


def office(own):
    def family(name, base, **body):
        return type(name, (base,), own | body)

    work = family("Work", Interaction, duration=2)
    hand = family("Hand", Resource, rules=[Behaviour("Work", work())])
    clerk = family("Clerk", Actor, resources=[hand])
    task = family("Task", Context, rules=[Behaviour("Work")])
    noise = family("Noise", Context, radius=1, rules=[Behaviour("Wince", work(name="Wince"))])
    team, robot = family("Team", Group), family("Robot", GraphAgent)
    visitor = family("Visitor", Agent)
    graph = ActivityGraph(
        [Activity("Sweep", work(), rules=Go("Rest")), Activity("Rest", 1, rules=Go("Sweep"))]
    )

    def setup(world):
        worker = world.spawn(clerk, at=(1, 1))
        world.spawn(team, members=[worker]).assign(world.spawn(task))
        world.spawn(noise, follows=world.spawn(visitor, at=(1, 1)))
        world.spawn(robot)
        for agent in world.agents(Agent):
            for name in own:
                setattr(agent, name, "set")

    rows = [*context_rows(clerk, task, noise, team), *graph.rows(robot), Row(visitor, work())]
    return Model(rows, setup, minds.Screen(9, 9))


def test_private_names_neither_change_a_run_nor_are_changed_by_it():
    plain, named = office({}), office(dict.fromkeys(NAMES, "declared"))
    simulation = Simulation(named, trace=True)
    agents = simulation.world.agents(Agent)
    result = simulation.run(9)
    assert {record.interaction for record in result.trace} == {"Work", "Wince", "Sweep", "Rest"}
    assert timeline(result) == timeline(Simulation(plain, trace=True).run(9))
    for agent in agents:
        assert {name: getattr(agent, name) for name in taken(vars(agent))} == dict.fromkeys(
            NAMES, "set"
        )
    for id in (0, agents[-1].id):
        assert str(explain(named, id, 2)) == str(explain(plain, id, 2))


@pytest.mark.parametrize("base", [Context, Group])
def test_a_default_cannot_hide_the_members(base):
    team = type("Team", (base,), {"members": [], "__annotations__": {"members": list}})
    with pytest.raises(
        ModelError, match=r"Team.members is built in .* world.spawn\(Team, members="
    ):
        Simulation(Model([], lambda world: world.spawn(team)))
