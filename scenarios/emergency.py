"""An accident in a square: bystanders flee, watch or phone, and a rescue team divides the work.

Times are in seconds and lengths in metres. People stroll until the crash. It frightens them by
distance, each from a tendency of their own: the frightened flee, the curious gather to watch, and
the helpful phone for as long as no call has got through. The team comes after the first call. Its
leader plans for each victim, and its members do triage, care and transport as their skills allow.
A flare-up drives even the rescuers back, and their tasks are handed on.

On the naive engine rescuers walk off while they still work on a victim. With effects at the
start, the first call gets through as it is dialled, so nobody else phones.

The figures are made up, and the rescue goes much faster than a real one.
"""

from math import atan2, cos, hypot, sin, tau
from typing import Any

from evsim import (
    EXCLUSIVE,
    PARALLEL,
    Agent,
    Box,
    Interaction,
    Look,
    Model,
    World,
    check_parameters,
)
from evsim.minds import Actor, Behaviour, Character, Context, Group, Resource, context_rows

UNTIL = 240
WIDTH, HEIGHT = 90.0, 60.0
SITE, AMBULANCE = (52.0, 30.0), (8.0, 8.0)
CRASH_AT = 15.0
Point = tuple[float, float]


def gap(agent: Agent, point: Point) -> float:
    return hypot(point[0] - agent.x, point[1] - agent.y)


def around(centre: Agent, agent: Agent, radius: float) -> Point:
    """The point at `radius` from the centre, on the agent's side, and inside the square."""
    angle = atan2(agent.y - centre.y, agent.x - centre.x)
    x, y = centre.x + radius * cos(angle), centre.y + radius * sin(angle)
    return min(max(x, 1.0), WIDTH - 1), min(max(y, 1.0), HEIGHT - 1)


def beside(agent: Agent, task: Any, world: World) -> Point:
    return around(task.victim, agent, 1.5)


class Victim(Agent):
    stage: str = "hurt"  # Then "planned", "triaged" and "treated".
    severity: float = 1.0


class Dispatch(Agent):
    called: float | None = None
    rescued: int = 0


# Variations. Their annotated attributes are the modalities.


class Walk(Interaction):
    """One stretch of the way, so that zones are noticed as they are entered."""

    destination: Point
    speed: float = 1.6
    stretch = 6.0

    def trigger(self, source: Agent, target: None, world: World) -> bool:
        return gap(source, self.destination) > 0.5

    def duration(self, source: Agent, target: None, world: World) -> float:
        return min(gap(source, self.destination), self.stretch) / self.speed

    def effect(self, source: Agent, target: Agent | None, world: World) -> None:
        self.abandon(source, target, world, 1.0)

    def abandon(self, source: Agent, target: Agent | None, world: World, progress: float) -> None:
        source.heading = atan2(self.destination[1] - source.y, self.destination[0] - source.x)
        world.forward(source, progress * min(gap(source, self.destination), self.stretch))


class Run(Walk):
    speed: float = 4.5


class Carry(Walk):
    occupancy = EXCLUSIVE
    speed: float = 1.8
    task: Context

    def trigger(self, source: Agent, target: Any, world: World) -> bool:
        return world.distance(source, target) <= 2

    def abandon(self, source: Agent, target: Any, world: World, progress: float) -> None:
        super().abandon(source, target, world, progress)
        world.move(target, source.x + 1.2, source.y)
        world.move(self.task, target.x, target.y)
        if gap(source, self.destination) <= 0.5:
            world.agents(Dispatch)[0].rescued += 1
            world.remove(self.task)
            world.remove(target)


class Linger(Interaction):
    def duration(self, source: Agent, target: None, world: World) -> float:
        return world.random.exponential(20.0)

    def effect(self, source: Any, target: None, world: World) -> None:
        source.errand = anywhere(world)


class TakeFright(Interaction):
    duration = 0

    def effect(self, source: Any, target: None, world: World) -> None:
        source.fleeing = source.shaken = True
        world.agents(Panic)[0].add(source)


class Calm(Interaction):
    duration = 0

    def effect(self, source: Any, target: None, world: World) -> None:
        source.fleeing, source.errand = False, (source.x, source.y)
        world.agents(Panic)[0].discard(source)


class Watch(Interaction):
    def duration(self, source: Agent, target: None, world: World) -> float:
        return world.random.uniform(10.0, 30.0)


class Call(Interaction):
    number: Dispatch

    def duration(self, source: Agent, target: None, world: World) -> float:
        return world.random.uniform(8.0, 16.0)

    def effect(self, source: Agent, target: None, world: World) -> None:
        if self.number.called is None:
            self.number.called = world.now
            world.agents(Alert)[0].members = world.agents(Team)


class Attend(Interaction):
    """Work on a victim, which ends a task and gives the team the next."""

    occupancy = EXCLUSIVE
    task: Any
    mean: float = 8.0
    leaves = ""

    def trigger(self, source: Agent, target: Victim, world: World) -> bool:
        return world.distance(source, target) <= 2

    def duration(self, source: Agent, target: Victim, world: World) -> float:
        return world.random.gamma(4, self.mean / 4)

    def effect(self, source: Agent, target: Victim, world: World) -> None:
        target.stage = self.leaves
        world.remove(self.task)
        assign(world, Care if self.leaves == "triaged" else Transport, target)


class Examine(Attend):
    leaves = "triaged"


class Treat(Attend):
    leaves = "treated"


class Plan(Interaction):
    occupancy = PARALLEL
    duration = 2

    def effect(self, source: Agent, target: Victim, world: World) -> None:
        target.stage = "planned"
        assign(world, Triage, target)


# Resources and actors.


class Legs(Resource):
    rules = [
        Behaviour("Move", Walk(), when=lambda person, legs, world: person.sporty < 80),
        Behaviour("Move", Run(), when=lambda person, legs, world: person.sporty >= 80),
    ]


class Arm(Resource):
    pass


class Voice(Resource):
    pass


class Phone(Resource):
    needs = [Arm, Voice]
    rules = [Behaviour("Phone", Call())]


class Person(Actor):
    resources = [Legs, Arm, Arm, Voice]
    idle = 8
    sporty = Character(50)


class Bystander(Person):
    fear = Character(20, rate=0.1)
    curious = Character(50)
    helpful = Character(50)
    errand: Point = (0.0, 0.0)
    fleeing: bool = False
    shaken: bool = False  # It has fled once, and will not stay to watch.


class Rescuer(Person):
    post: Point = AMBULANCE


# Contexts.


class Stroll(Context):
    force = 10
    rules = [
        Behaviour(
            "Amble",
            Walk(name="Amble", speed=0.7),
            needs=[Legs],
            destination=lambda person, stroll, world: person.errand,
        ),
        Behaviour("Linger", Linger(), when=lambda p, _, world: gap(p, p.errand) < 1, needs=[Legs]),
    ]


def watches(person: Bystander, crash: Context, world: World) -> bool:
    return person.curious >= 55 and not person.shaken


def phones(person: Bystander, crash: Context, world: World) -> bool:
    return person.helpful >= 65 and world.agents(Dispatch)[0].called is None


class Crash(Context):
    subjects = Bystander
    radius = 26.0
    pulls = {"fear": 100}
    rules = [
        Behaviour("Fright", TakeFright(), when=lambda p, _, world: p.fear >= 60 and not p.fleeing),
        Behaviour("Move", when=watches, destination=lambda p, crash, world: around(crash, p, 17)),
        Behaviour(
            "Watch",
            Watch(),
            when=lambda p, crash, world: watches(p, crash, world) and gap(p, SITE) < 18,
            needs=[Legs],
        ),
        Behaviour("Phone", when=phones, number=lambda p, crash, world: world.agents(Dispatch)[0]),
    ]

    def force(self, agent: Agent, distance: float) -> float:
        return 70 - 2 * distance


class Panic(Context):
    """Its members run from the crash until their fear has all but gone."""

    force = 80
    rules = [
        Behaviour("Move", destination=lambda person, panic, world: around(panic, person, 45)),
        Behaviour("Calm", Calm(), when=lambda p, panic, world: p.fear < p.tendency("fear") + 2),
    ]


class Flare(Context):
    subjects = Person
    force = 100
    radius = 11.0
    rules = [
        Behaviour("Move", destination=lambda person, flare, world: around(flare, person, 10)),
        Behaviour("StandBack", Watch(name="StandBack"), needs=[Legs]),
    ]


def unplanned(team: Agent, alert: Context, world: World) -> Victim | None:
    return next((victim for victim in world.agents(Victim) if victim.stage == "hurt"), None)


class Alert(Context):
    rules = [Behaviour("Plan", Plan(), target=unplanned)]


class OnDuty(Context):
    force = 20
    rules = [Behaviour("Move", destination=lambda rescuer, duty, world: rescuer.post)]


class Team(Group):
    context = OnDuty
    idle = 8


class Task(Context):
    victim: Victim


def work(name: str, variation: Interaction, skill: str | None, *needs: type, **more: Any) -> Any:
    """A task's rules: go to the victim, then work with both arms."""
    return [
        Behaviour(
            "Move",
            when=lambda rescuer, task, world: world.distance(rescuer, task.victim) > 2,
            skill=skill,
            destination=beside,
        ),
        Behaviour(
            name,
            variation,
            needs=[Arm, Arm, Legs, *needs],
            skill=skill,
            target=lambda rescuer, task, world: task.victim,
            task=lambda rescuer, task, world: task,
            **more,
        ),
    ]


class Triage(Task):
    force = 70
    rules = work("Triage", Examine(), "triage", Voice)


class Care(Task):
    force = 60
    rules = work("Care", Treat(), "care", mean=lambda r, task, world: 20 * task.victim.severity)


class Transport(Task):
    force = 50
    rules = work("Transport", Carry(), "carrying", destination=AMBULANCE)


def assign(world: World, task: type[Task], victim: Victim) -> None:
    world.agents(Team)[0].assign(world.spawn(task, at=victim, victim=victim))


def anywhere(world: World) -> Point:
    return world.random.uniform(1, WIDTH - 1), world.random.uniform(1, HEIGHT - 1)


def activity(person: Bystander, world: World) -> str:
    if "Call" in person.doing:
        return "phoning"
    if person.fleeing:
        return "fleeing"
    return "watching" if "Watch" in person.doing else "strolling"


def mean_fear(world: World) -> float | None:
    return float(world.values(Bystander, "fear").mean()) if world.count(Bystander) else None


def double_booked(world: World) -> int:
    """Rescuers who do two things at once, though all that they do needs their legs."""
    return sum(len(rescuer.doing) > 1 for rescuer in world.agents(Rescuer))


COLOURS = {"phoning": "purple", "fleeing": "orange", "watching": "blue", "strolling": "#9aa5b1"}
STAGES = {"hurt": "red", "planned": "red", "triaged": "yellow", "treated": "sky"}


def model(
    bystanders: int = 40,
    victims: int = 5,
    doctors: int = 1,
    nurses: int = 2,
    porters: int = 2,
    phone_share: float = 0.7,
    flare_at: float | None = 80.0,
) -> Model:
    check_parameters(model, locals(), shares="phone_share")

    def crash(world: World) -> None:
        site = world.spawn(Crash, at=SITE)
        for number in range(victims):
            angle, reach = tau * number / victims, world.random.uniform(4, 9)
            place = SITE[0] + reach * cos(angle), SITE[1] + reach * sin(angle)
            world.spawn(Victim, at=place, severity=world.random.uniform(0.5, 1.5))
        world.every(10, clear, site)

    def clear(world: World, site: Crash) -> None:
        if not world.count(Victim):
            world.remove(site)

    def flare(world: World) -> None:
        world.after(15, World.remove, world.spawn(Flare, at=(SITE[0] + 3, SITE[1])))

    def setup(world: World) -> None:
        draw, crowd = world.random.uniform, []
        for _ in range(bystanders):
            character = {name: draw(0, 100) for name in ("sporty", "curious", "helpful")}
            place, errand = anywhere(world), anywhere(world)
            crowd.append(
                world.spawn(Bystander, place, errand=errand, fear=draw(0, 55), **character)
            )
            if world.random.random() < phone_share:
                world.spawn(Phone, owner=crowd[-1])
        roles = [["triage", "care"]] * doctors + [["care", "carrying"]] * nurses
        crew = [
            world.spawn(Rescuer, at=post, post=post, skills=skills, sporty=90)
            for number, skills in enumerate(roles + [["carrying"]] * porters)
            for post in [(AMBULANCE[0] - 4 + 2.5 * (number % 8), AMBULANCE[1] + 4)]
        ]
        world.spawn(Dispatch, at=AMBULANCE)
        world.spawn(Team, at=(AMBULANCE[0] - 4, AMBULANCE[1]), members=crew)
        world.spawn(Alert)
        world.spawn(Stroll, members=crowd)
        world.spawn(Panic, at=SITE)
        world.at(CRASH_AT, crash)
        if flare_at is not None:
            world.at(flare_at, flare)

    def bystanders_who(what: str) -> Any:
        return lambda world: sum(activity(p, world) == what for p in world.agents(Bystander))

    contexts = [Stroll, Crash, Panic, Flare, Alert, Triage, Care, Transport]
    return Model(
        context_rows(
            Bystander, Rescuer, Team, Phone, *contexts, skills=["triage", "care", "carrying"]
        ),
        setup,
        Box(WIDTH, HEIGHT),
        measures={
            "rescued": lambda world: world.agents(Dispatch)[0].rescued,
            **{what: bystanders_who(what) for what in ("fleeing", "watching")},
            "calls": lambda world: world.ledger.waits(Call).started,
            "fear": mean_fear,
            "open_tasks": lambda world: world.count(Task),
            "double_booked": double_booked,
        },
        looks={
            Bystander: lambda p, world: Look(
                COLOURS[activity(p, world)], "circle", 1.6, activity(p, world)
            ),
            Rescuer: Look("green", "arrow", 2.2),
            Victim: lambda v, world: Look(
                STAGES[v.stage], "diamond", 1.8, v.stage.replace("planned", "hurt")
            ),
            Team: Look("green", "square", 1.6),
            Dispatch: Look("#3d4653", "square", 3.0, "ambulance"),
            Crash: Look("red", "star", 3.0),
            Flare: Look("orange"),
        },
    )
