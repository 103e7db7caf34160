import pytest

from evsim import Agent, Model, ModelError, Simulation
from evsim.minds import Actor, Behaviour, Character, Context, Resource, context_rows
from tests.minds.contexts.town import Arm, Crew, Go, Job, Person, Phone, Victim, Walk, town


class Voice(Resource):
    pass


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: {"rules": [Behaviour("Move", destinaton=1)]}, "Did you mean 'destination'"),
        (lambda: {"rules": [Behaviour("Mvoe", destination=1)]}, "Did you mean 'Move'"),
        (lambda: {"rules": [Behaviour("Move", skill="aide")]}, "Did you mean 'aid'"),
        (lambda: {"rules": [Behaviour("Move", target=1)]}, "once it has an occupancy"),
        (lambda: {"rules": [Behaviour("Sing", Job(), needs=["Arm"])]}, "subclasses of Resource"),
        (lambda: {"rules": [Behaviour("Sing", Job(), needs=[Voice])]}, "Voice, which is neither"),
        (lambda: {"rules": [Behaviour("Sing", Job(), need=[Arm])]}, "no modality 'need'"),
        (lambda: {"rules": [Behaviour("Move", needs=[Arm])]}, "rule that has the variation"),
        (lambda: {"rules": [Behaviour("Move", Walk)]}, r"Write Walk\(\)"),
        (lambda: {"rules": [Behaviour("Move", when=lambda a: 1)]}, "agent, context, world"),
        (lambda: {"rules": Behaviour("Move")}, "must be a list of Behaviour"),
        (lambda: {"rule": [Behaviour("Move")]}, "Did you mean 'rules'"),
        (lambda: {"pulls": {"faer": 10}}, "Did you mean 'fear'"),
        (lambda: {"pulls": {"fear": 101}}, "from 0 to 100"),
    ],
)
def test_a_faulty_context_is_refused_when_the_rows_are_made(body, message):
    with pytest.raises(ModelError, match=message):
        context_rows(Person, type("Slip", (Context,), body()), skills=["aid"])


class Unlisted(Context):
    rules = [Behaviour("Move")]


class Stranger(Actor):
    pass


class Moody(Agent):
    mood = Character(50)


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (lambda w: w.spawn(Person, skills=["aide"]), "Did you mean 'aid'"),
        (lambda w: w.spawn(Person, skills="aid"), "list of names"),
        (lambda w: w.spawn(Person, fear=101), "Person.fear must be from 0 to 100"),
        (lambda w: w.spawn(Go, force=-1), "Go.force must be from 0 to 100"),
        (lambda w: w.spawn(Go, force=lambda agent: 1), "agent, distance"),
        (lambda w: w.spawn(Go, members=[w.spawn(Person)], force=lambda a, d: 101), "force of Go 4"),
        (lambda w: w.spawn(Go, radius=2, members=[w.spawn(Person)]), "whoever is that near"),
        (lambda w: w.spawn(Go, follows=w.spawn(Person)), "needs a radius"),
        (lambda w: w.spawn(Go, members=[w.spawn(Victim)]), "it is no Actor"),
        (lambda w: w.spawn(Phone, owner=w.spawn(Victim)), "must be a living Actor"),
        (lambda w: w.spawn(Crew).assign(Go), "world.spawn has made"),
        (lambda w: w.spawn(Unlisted), "must be given to context_rows"),
        (lambda w: w.spawn(Stranger), "must be given to context_rows"),
        (lambda w: setattr(w.spawn(Go), "rules", []), "Go.rules is the family's"),
        (lambda w: setattr(w.spawn(Phone, owner=w.spawn(Person)), "needs", []), "the family's"),
        (lambda w: w.spawn(Moody), "must be an Actor"),
    ],
)
def test_a_faulty_agent_is_refused(setup, message):
    with pytest.raises(ModelError, match=message):
        Simulation(town(setup)).run(1)


@pytest.mark.parametrize(
    "body",
    [
        {"rules": [Behaviour("Wave", when=lambda person, dice, world: world.random.random() < 1)]},
        {"rules": [Behaviour("Wave")], "force": lambda dice, person, _: dice.draw(40, 60)},
    ],
)
def test_chance_in_a_premise_or_a_force_is_refused(body):
    dice = type("Dice", (Context,), body)

    def setup(world):
        world.spawn(dice, members=[world.spawn(Person)]).draw = world.random.uniform

    with pytest.raises(ModelError, match="cannot draw from world.random.*Dice 4"):
        Simulation(Model(context_rows(Person, dice), setup)).run(1)


def test_a_model_needs_the_rows():
    with pytest.raises(ModelError, match="one call to context_rows"):
        Simulation(Model([], lambda world: world.spawn(Person)))


def test_a_plain_default_cannot_hide_a_character():
    with pytest.raises(ModelError, match="Athlete.sporty hides a Character"):
        context_rows(type("Athlete", (Person,), {"sporty": 90}))


def test_a_premise_cannot_change_the_world_and_its_error_names_the_rule():
    class Meddle(Context):
        rules = [Behaviour("Wave", when=lambda person, context, world: world.remove(person))]

    model = Model(
        context_rows(Person, Meddle), lambda w: w.spawn(Meddle, members=[w.spawn(Person)])
    )
    simulation = Simulation(model)
    with pytest.raises(ModelError, match=r"cannot remove.*rule Wave\(\) of Meddle 4.*Person 0"):
        simulation.run(1)
    assert simulation.run(2).until == 2
