"""Algorithms 1 to 4 of Kubera, Mathieu and Picault (2008), step by step, on their two models.

It shares no rule with evsim. The caller supplies `chance`, which is told what is happening and
gives the uniform draws and each step's order, so that a run can be compared exactly.
"""

from math import atan2, cos, pi, sin, sqrt
from types import SimpleNamespace as Being

SIDE = 33


def run(algorithm, with_wolf, steps, chance):
    """Before each step, every living sheep's (id, x, y, energy)."""

    draw = chance.draw

    def uniform(a, b):
        return a + (b - a) * draw()

    def gap(a, b):
        dx, dy = b.x - a.x, b.y - a.y
        return dx - SIDE * round(dx / SIDE), dy - SIDE * round(dy / SIDE)

    def distance(a, b):
        dx, dy = gap(a, b)
        return sqrt(dx * dx + dy * dy)

    def forward(a):
        a.x, a.y = (a.x + cos(a.heading)) % SIDE, (a.y + sin(a.heading)) % SIDE
        a.e -= 2

    def wander(a, _=None):
        a.heading += uniform(-pi, pi)
        forward(a)

    def new(x, y, heading, e, kind="Sheep"):
        chance.born(id := next(ids), kind)
        return Being(id=id, x=x, y=y, heading=heading, e=e, operative=False, dead=False)

    def die(a, _):
        a.dead = True

    def flee(a, wolf):
        dx, dy = gap(wolf, a)
        a.heading = atan2(dy, dx)
        forward(a)

    def reproduce(a, mate):
        lamb = new(a.x, a.y, 0.0, min(a.e, 15) + min(mate.e, 15))
        flock.append(lamb)
        a.e -= 15
        mate.e -= 15
        for sheep in (a, mate, lamb):
            wander(sheep)

    def eat(a, parcel):
        a.e += 7
        parcel.q = 1 - 10

    def realizable(a):
        """The tuples (interaction, target), a list per priority, highest first."""
        if a in wolves:
            return [[(wander, None)]]
        parcel = parcels[int(a.y) * SIDE + int(a.x)]
        close = [b for b in flock if b is not a and not b.dead and distance(a, b) <= 1]
        return [
            [(die, None)] if a.e <= 0 else [],
            [(flee, wolf) for wolf in wolves if distance(a, wolf) <= 10],
            [(reproduce, b) for b in close if a.e > 0 and b.e > 0],
            [(eat, parcel)] if parcel.q > 0 else [],
            [(wander, None)],
        ]

    def tags_target(interaction):
        return algorithm == "single" or (algorithm == "parallel" and interaction is not flee)

    ids = iter(range(SIDE * SIDE, 10**9))
    parcels = [Being(q=0 if draw() < 0.3 else -1 - int(9 * draw())) for _ in range(SIDE * SIDE)]
    flock = [new(uniform(0, SIDE), uniform(0, SIDE), uniform(-pi, pi), 30) for _ in range(70)]
    wolves = [new(uniform(0, SIDE), uniform(0, SIDE), 0.0, 0, "Wolf")] if with_wolf else []
    history = []
    for step in range(steps):
        flock = [sheep for sheep in flock if not sheep.dead]
        history.append([(s.id, s.x, s.y, s.e) for s in flock])
        for parcel in parcels:
            parcel.q += 1
        for a in (*flock, *wolves, *parcels):
            a.operative = True
        for a in sorted([*flock, *wolves], key=lambda a: chance.order(step, a.id)):
            if algorithm != "naive" and not a.operative:
                continue
            chance.begin(a.id, "decision")
            for tuples in realizable(a):
                tuples = [
                    (i, t) for i, t in tuples if t is None or t.operative or not tags_target(i)
                ]
                if tuples:
                    interaction, target = tuples[int(len(tuples) * draw()) if tuples[1:] else 0]
                    chance.begin(a.id, "Prowl" if a in wolves else interaction.__name__.title())
                    interaction(a, target)
                    a.operative = False
                    if target is not None and tags_target(interaction):
                        target.operative = False
                    break
    return history
