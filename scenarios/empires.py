"""Peasants mine, a forum raises soldiers, enemies raid: from Mathieu and Picault's IODA paper.

Peace and war alternate by changing the matrix: peace has no Fight or Destroy, and war has no
CreatePeasant. A blow that is under way when peace comes still lands.

The paper gives the rows, their priorities and four distances. The rest is ours:
- A role is a goal: a mine for a peasant, and for a soldier a limit of the guarded zone. A limit
  routes the soldiers that reach it to the next one, so they patrol.
- A fighter with no chief in sight becomes one. Chiefs walk to their goal, and the others follow.
- Enemies come in bands at the edge. They roam in peace, and make for the forum in war.
- A mine serves one peasant at a time, and runs out. The forum sends peasants there until told.
- Fighting and visiting the forum are parallel. The single engine holds those targets too, so an
  agent that is struck cannot strike back.
"""

from math import cos, inf, pi, sin

from evsim import (
    EXCLUSIVE,
    INTERRUPT,
    NEAREST,
    PARALLEL,
    WAIT,
    Agent,
    Best,
    Box,
    Interaction,
    Look,
    Model,
    Row,
    World,
    check_parameters,
)
from evsim.library import Drop, Take, Wander

UNTIL = 600
SIDE, ZONE, SIGHT, TOUCH = 44.0, 9.0, 6.0, 1.5


class Obstacle(Agent):
    pass


class Mine(Agent):
    stock: float = 0.0
    reported: bool = False  # The forum knows that it is exhausted.


class Limit(Agent):
    following: Agent | None = None


class Forum(Agent):
    life: float = 300.0
    attack: float = 2.0
    stock: float = 30.0
    capacity: float = inf


class Unit(Agent):
    life: float = 10.0
    goal: Agent | None = None

    def advance(self, distance: float, world: World) -> None:
        for obstacle in world.near(self, Obstacle, TOUCH):
            bearing = world.bearing(self, obstacle)
            if cos(bearing - self.heading) > 0.3:
                self.heading = bearing + (pi / 2 if sin(self.heading - bearing) > 0 else -pi / 2)
        world.forward(self, distance)

    def destination(self, world: World) -> Agent | None:
        return self.goal


class Peasant(Unit):
    home: Forum
    stock: float = 0.0
    capacity: float = 5.0
    has_news: bool = False

    def destination(self, world: World) -> Agent | None:
        return self.home if self.stock > 0 or self.has_news or self.goal is None else self.goal


class Fighter(Unit):
    attack: float = 1.0
    chief: bool = False

    def destination(self, world: World) -> Agent | None:
        """Its own goal if it is a chief, or else a chief in sight."""
        if self.chief:
            return self.goal
        for other in world.near(self, type(self), SIGHT):
            if other.chief:
                return other
        return None


class Soldier(Fighter):
    life: float = 15.0


class Enemy(Fighter):
    life: float = 15.0


class Move(Wander):
    interruptible = True
    turn = 0.6

    def effect(self, source: Unit, target: None, world: World) -> None:
        goal = source.destination(world)
        if goal is not None and goal.alive:
            source.heading = world.bearing(source, goal)
        Wander.effect(self, source, target, world)


class ChiefMove(Move):
    step = 0.8  # So that the others keep up.

    def trigger(self, source: Fighter, target: None, world: World) -> bool:
        return source.chief


class BecomeChief(Interaction):
    duration = 0.5

    def prerequisite(self, source: Fighter, target: None, world: World) -> bool:
        return not source.chief and source.destination(world) is None

    def effect(self, source: Fighter, target: None, world: World) -> None:
        source.chief = True


class Strike(Interaction):
    occupancy = PARALLEL

    def duration(self, source: Agent, target: Agent, world: World) -> float:
        return world.random.uniform(1.0, 2.0)

    def effect(self, source: Fighter | Forum, target: Unit | Forum, world: World) -> None:
        target.life -= source.attack
        if target.life <= 0:
            world.remove(target)


class Fight(Strike):
    pass


class Destroy(Strike):
    pass


def weakness(source: Agent, target: Unit, world: World) -> float:
    return -target.life


class TakeResource(Take):
    duration = 2.5

    def trigger(self, source: Peasant, target: Mine, world: World) -> bool:
        return source.goal is target


class PutResource(Drop):
    occupancy = PARALLEL


class MineExhausted(Interaction):
    duration = 0.5
    occupancy = PARALLEL

    def trigger(self, source: Peasant, target: Mine, world: World) -> bool:
        return source.goal is target and target.stock <= 0 and not source.has_news

    def effect(self, source: Peasant, target: Mine, world: World) -> None:
        source.has_news = True


class TellExhaustedMine(Interaction):
    duration = 0.5
    occupancy = PARALLEL

    def trigger(self, source: Peasant, target: Forum, world: World) -> bool:
        return source.has_news

    def effect(self, source: Peasant, target: Forum, world: World) -> None:
        for mine in world.agents(Mine):
            mine.reported = mine.reported or mine is source.goal
        source.goal, source.has_news = None, False


class GiveRole(Interaction):
    duration = 0.5
    occupancy = EXCLUSIVE

    def trigger(self, source: Forum, target: Unit, world: World) -> bool:
        return target.goal is None


class GiveSoldierRole(GiveRole):
    def effect(self, source: Forum, target: Soldier, world: World) -> None:
        target.goal = world.random.choice(world.agents(Limit))


def open_mines(world: World) -> list[Mine]:
    return [mine for mine in world.agents(Mine) if not mine.reported]


class GivePeasantRole(GiveRole):
    def prerequisite(self, source: Forum, target: Peasant, world: World) -> bool:
        return len(open_mines(world)) > 0

    def effect(self, source: Forum, target: Peasant, world: World) -> None:
        target.goal = world.random.choice(open_mines(world))


class Create(Interaction):
    duration = 4.0
    cost: float = 10.0
    most: int

    def prerequisite(self, source: Forum, target: None, world: World) -> bool:
        return source.stock >= self.cost


class CreateSoldier(Create):
    cost = 20.0

    def trigger(self, source: Forum, target: None, world: World) -> bool:
        return world.count(Soldier) < min(self.most, world.count(Peasant))

    def effect(self, source: Forum, target: None, world: World) -> None:
        source.stock -= self.cost
        world.spawn(Soldier, at=source)


class CreatePeasant(Create):
    def trigger(self, source: Forum, target: None, world: World) -> bool:
        return world.count(Peasant) < self.most

    def effect(self, source: Forum, target: None, world: World) -> None:
        source.stock -= self.cost
        world.spawn(Peasant, at=source, home=source)


class DoNothing(Interaction):
    duration = 1.0


class Router(Interaction):
    duration = 0.5
    occupancy = PARALLEL

    def trigger(self, source: Limit, target: Soldier, world: World) -> bool:
        return target.goal is source

    def effect(self, source: Limit, target: Soldier, world: World) -> None:
        target.goal = source.following


def around(radius: float, angle: float) -> tuple[float, float]:
    return SIDE / 2 + radius * cos(angle), SIDE / 2 + radius * sin(angle)


def fighter_look(fighter: Fighter, world: World) -> Look:
    colour = "red" if isinstance(fighter, Enemy) else "blue"
    return Look(colour, "star", 1.6, "chief") if fighter.chief else Look(colour, "arrow", 1.1)


MINE, EXHAUSTED = Look("orange", "diamond", 2.0), Look("#c9ced6", "diamond", 2.0, "exhausted")


def model(
    peace: float = 100.0,
    war: float = 50.0,
    peasants: int = 20,
    soldiers: int = 20,
    band: int = 4,
    raid_every: float = 40.0,
    mines: int = 6,
    ore: float = 400.0,
    obstacles: int = 12,
) -> Model:
    """`peasants` and `soldiers` are the most that the forum keeps. It starts with half of each."""
    check_parameters(model, locals(), positive="peace war raid_every")

    war_rows = [
        Row(Enemy, Fight(), Soldier, priority=3, within=5.0, choose=NEAREST),
        Row(Enemy, Fight(), Peasant, priority=3, within=5.0, choose=NEAREST),
        Row(Enemy, Destroy(), Forum, priority=2, within=2.0),
        Row(Soldier, Fight(), Enemy, priority=2, within=4.0, choose=NEAREST),
        Row(Forum, Fight(), Enemy, priority=4, within=6.0, choose=Best(weakness)),
    ]
    peace_row = Row(Forum, CreatePeasant(most=peasants), priority=1)

    def make_peace(world: World, forum: Forum) -> None:
        world.remove_row(Fight)
        world.remove_row(Destroy)
        world.add_row(peace_row)
        for enemy in world.agents(Enemy):
            enemy.goal = None
        world.after(peace, make_war, forum)

    def make_war(world: World, forum: Forum) -> None:
        world.remove_row(CreatePeasant)
        for row in war_rows:
            world.add_row(row)
        for enemy in world.agents(Enemy):
            enemy.goal = forum
        world.after(war, make_peace, forum)

    def at_war(world: World) -> bool:
        return world.now % (peace + war) >= peace

    def raid(world: World, forum: Forum) -> None:
        at = around(SIDE / 2, world.random.uniform(-pi, pi))
        for _ in range(band):
            world.spawn(Enemy, at=at, goal=forum if at_war(world) else None)

    def setup(world: World) -> None:
        random = world.random
        forum = world.spawn(Forum, at=around(0, 0))
        limits = [world.spawn(Limit, at=around(ZONE, i * pi / 4)) for i in range(8)]
        for i, limit in enumerate(limits):
            limit.following = limits[i - 1]
        for i in range(mines):
            at = around(random.uniform(11, 14), 2 * pi * (i + random.random() / 2) / mines)
            world.spawn(Mine, at=at, stock=ore * random.uniform(0.5, 1.5))
        for _ in range(obstacles):
            world.spawn(Obstacle, at=around(random.choice((5.5, 17, 19)), random.uniform(-pi, pi)))
        for _ in range(peasants // 2):
            world.spawn(Peasant, at=forum, home=forum)
        for _ in range(soldiers // 2):
            world.spawn(Soldier, at=forum)
        make_peace(world, forum)
        world.every(raid_every, raid, forum)

    return Model(
        matrix=[
            *war_rows,
            peace_row,
            Row(Enemy, BecomeChief(), priority=4),
            Row(Enemy, ChiefMove(), priority=1),
            Row(Enemy, Move()),
            Row(Soldier, BecomeChief(), priority=3),
            Row(Soldier, ChiefMove(), priority=1),
            Row(Soldier, Move()),
            Row(Peasant, MineExhausted(), Mine, priority=2, within=TOUCH),
            Row(Peasant, TellExhaustedMine(), Forum, priority=2, within=TOUCH),
            Row(Peasant, PutResource(), Forum, priority=1, within=TOUCH),
            Row(Peasant, TakeResource(), Mine, priority=1, within=TOUCH, when_busy=WAIT),
            Row(Peasant, Move()),
            Row(Forum, GiveSoldierRole(), Soldier, priority=3, within=ZONE, when_busy=INTERRUPT),
            Row(Forum, GivePeasantRole(), Peasant, priority=3, within=ZONE, when_busy=INTERRUPT),
            Row(Forum, CreateSoldier(most=soldiers), priority=2),
            Row(Forum, DoNothing()),
            Row(Limit, Router(), Soldier, within=2.0),
        ],
        setup=setup,
        space=Box(SIDE, SIDE),
        measures={
            "peasants": lambda world: world.count(Peasant),
            "soldiers": lambda world: world.count(Soldier),
            "enemies": lambda world: world.count(Enemy),
            "forum": lambda world: float(world.values(Forum, "life").sum()),
            "ore": lambda world: float(world.values(Mine, "stock").sum()),
            "war": lambda world: int(at_war(world)),
        },
        looks={
            Forum: Look("purple", "square", 2.2),
            Mine: lambda mine, world: MINE if mine.stock > 0 else EXHAUSTED,
            Limit: Look("sky", "square", 0.6),
            Obstacle: Look("#3d4653", "circle", 1.6),
            Peasant: Look("green", "circle", 0.8),
            Fighter: fighter_look,
        },
    )
