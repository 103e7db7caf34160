"""Actors under contexts: resources, tools, skills, zones, characters, and a group with tasks."""

from evsim import EXCLUSIVE, PARALLEL, Agent, Box, Interaction, Model, Row
from evsim.minds import Actor, Behaviour, Character, Context, Group, Resource, context_rows


class Bench(Agent):
    uses: int = 0


class Dog(Agent):
    pass


class Step(Interaction):
    destination: tuple
    stride: float = 1.0

    def duration(self, source, target, world):
        return world.random.uniform(0.6, 1.2)

    def effect(self, source, target, world):
        x, y = self.destination
        share = min(1, self.stride / max(abs(x - source.x) + abs(y - source.y), 0.1))
        world.move(source, source.x + share * (x - source.x), source.y + share * (y - source.y))


class Finish(Interaction):
    context: Context
    duration = 4

    def effect(self, source, target, world):
        source.finished += 1
        world.remove(self.context)


class Sit(Interaction):
    occupancy = EXCLUSIVE
    duration = 1.7

    def trigger(self, source, target, world):
        return world.random.random() < 0.3

    def effect(self, source, target, world):
        target.uses += 1


class Stare(Interaction):
    occupancy = PARALLEL
    duration = 1.3


class Think(Interaction):
    duration = 2.3


class Roam(Interaction):
    duration = 0.9

    def effect(self, source, target, world):
        world.move(source, world.random.uniform(3, 9), world.random.uniform(3, 9))


class Legs(Resource):
    rules = [
        Behaviour("Move", Step(), when=lambda person, legs, world: person.fear < 40),
        Behaviour("Move", Step(name="Run"), when=lambda p, legs, w: p.fear >= 40, stride=2.0),
    ]


class Arm(Resource):
    pass


class Phone(Resource):
    needs = [Arm]
    rules = [Behaviour("Phone", Finish(name="Talk"))]


class Person(Actor):
    resources = [Legs, Arm, Arm]
    fear = Character(10, rate=0.5)
    calm = Character(60)
    finished: int = 0


def itself(person, context, world):
    return context


def anywhere(person, context, world):
    return world.random.uniform(0, 12), world.random.uniform(0, 12)


class Park(Context):
    force = 20
    rules = [
        Behaviour("Sit", Sit(), needs=[Legs], target=lambda p, c, w: w.agents(Bench)[0]),
        Behaviour("Move", destination=anywhere),
        Behaviour("Think", Think()),
    ]


class Barking(Context):
    radius = 4
    subjects = Person
    pulls = {"fear": 100, "calm": 0}
    rules = [
        Behaviour("Move", destination=(0, 0)),
        Behaviour("Stare", Stare(), target=lambda person, zone, world: zone.follows),
    ]

    def force(self, agent, distance):
        return 60 - 5 * distance - agent.calm / 10


class Ringing(Context):
    force = 70
    rules = [Behaviour("Phone", context=itself)]


class Lifting(Context):
    force = 65
    rules = [Behaviour("Lift", Finish(name="Lift"), needs=[Arm, Arm], skill="lift", context=itself)]


class Duty(Context):
    force = 10
    pulls = {"calm": 90}


class Crew(Group):
    context = Duty


def model():
    def setup(world):
        world.spawn(Bench, at=(6, 6))
        world.spawn(Barking, follows=world.spawn(Dog, at=(5, 5)))
        people = [
            world.spawn(Person, at=(2 * k, 7), fear=5 * k, skills=["lift"] * (k % 2))
            for k in range(5)
        ]
        world.spawn(Phone, owner=people[1])
        world.spawn(Park, members=people)
        crew = world.spawn(Crew, members=people[:4])
        world.every(1.9, lambda world: crew.assign(world.spawn(Lifting, at=(4, 4))))
        world.every(7, lambda world: world.spawn(Ringing, members=[people[1]]))
        world.at(13, lambda world: crew.discard(people[3]))

    measures = {
        "fear": lambda world: sum(person.fear for person in world.agents(Person)),
        "calm": lambda world: sum(person.calm for person in world.agents(Person)),
        "finished": lambda world: sum(person.finished for person in world.agents(Person)),
        "tasks": lambda world: len(world.agents(Crew)[0].tasks),
        "sat": lambda world: world.agents(Bench)[0].uses,
    }
    families = Person, Crew, Phone, Park, Barking, Ringing, Lifting, Duty
    matrix = [*context_rows(*families, skills=["lift"]), Row(Dog, Roam())]
    return Model(matrix, setup, Box(12, 12), measures)
