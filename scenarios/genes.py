"""Ribosomes translate genes into proteins, which decay: after Mathieu and Picault's IODA paper.

A gene can be translated unless it is packed. The trigger is random, with a chance set by the
gene's state. There is one gene in each state, and one more that is active but packed.

The paper gives that rule alone; the rest is ours. Each gene has its own ribosomes, which stay by
it and try once in each unit of time. A translation holds the gene. A protein lives for an
exponential time, on a timer.

With chance p, a free gene is taken at a try with chance q = 1 - (1 - p) ** ribosomes, so a protein
comes every `translation` + (1 - q) / q on average. The mean count is `lifetime` over that. (With
several ribosomes this needs a whole `translation`, which keeps their tries together.) The naive
engine lets them all translate one gene at once, and makes too much.
"""

from enum import Enum
from functools import partial
from math import pi

from evsim import (
    EXCLUSIVE,
    SKIP,
    Agent,
    Box,
    Interaction,
    Look,
    Model,
    Row,
    World,
    check_parameters,
)

UNTIL = 5000
PLOT = 10.0  # The side of the square that each gene has to itself.


class State(Enum):
    ACTIVE = 0
    NEUTRAL = 1
    INHIBITED = 2


COLOURS = {State.ACTIVE: "green", State.NEUTRAL: "blue", State.INHIBITED: "orange"}


class Gene(Agent):
    state: State = State.NEUTRAL
    packed: bool = False
    proteins: int = 0


class Ribosome(Agent):
    pass


class Protein(Agent):
    gene: Gene


def decay(world: World, protein: Protein) -> None:
    protein.gene.proteins -= 1
    world.remove(protein)


class TranslateGene(Interaction):
    occupancy = EXCLUSIVE
    active: float
    neutral: float
    inhibited: float
    lifetime: float

    def prerequisite(self, source: Ribosome, target: Gene, world: World) -> bool:
        return not target.packed

    def trigger(self, source: Ribosome, target: Gene, world: World) -> bool:
        if target.state == State.ACTIVE:
            return world.random.random() < self.active
        if target.state == State.NEUTRAL:
            return world.random.random() < self.neutral
        return world.random.random() < self.inhibited

    def effect(self, source: Ribosome, target: Gene, world: World) -> None:
        protein = world.spawn(Protein, at=target, gene=target)
        protein.heading = world.random.uniform(-pi, pi)
        world.forward(protein, world.random.uniform(2.2, 4.5))
        target.proteins += 1
        world.after(world.random.exponential(self.lifetime), decay, protein)


def proteins(state: State, packed: bool, world: World) -> int:
    return sum(g.proteins for g in world.agents(Gene) if (g.state, g.packed) == (state, packed))


def gene_look(gene: Gene, world: World) -> Look:
    if gene.packed:
        return Look("#3d4653", "square", 1.2, "packed")
    return Look(COLOURS[gene.state], "square", 1.2, gene.state.name.lower())


def protein_look(protein: Protein, world: World) -> Look:
    state = protein.gene.state
    return Look(COLOURS[state], "circle", 0.4, f"of the {state.name.lower()} gene")


def model(
    ribosomes: int = 3,
    active: float = 0.5,
    neutral: float = 0.1,
    inhibited: float = 0.02,
    translation: float = 2.0,
    lifetime: float = 50.0,
) -> Model:
    check_parameters(
        model, locals(), positive="translation lifetime", shares="active neutral inhibited"
    )
    kinds = {state.name.lower(): (state, False) for state in State}
    kinds["packed"] = (State.ACTIVE, True)

    def setup(world: World) -> None:
        for i, (state, packed) in enumerate(kinds.values()):
            at = ((i % 2 + 0.5) * PLOT, (1.5 - i // 2) * PLOT)
            gene = world.spawn(Gene, at=at, state=state, packed=packed)
            for j in range(ribosomes):
                world.forward(world.spawn(Ribosome, at=gene, heading=2 * pi * j / ribosomes), 1.5)

    translate = TranslateGene(
        duration=translation, active=active, neutral=neutral, inhibited=inhibited, lifetime=lifetime
    )
    return Model(
        matrix=[Row(Ribosome, translate, Gene, within=2.0, when_busy=SKIP)],
        setup=setup,
        space=Box(2 * PLOT, 2 * PLOT),
        measures={name: partial(proteins, *kind) for name, kind in kinds.items()},
        looks={Gene: gene_look, Ribosome: Look("purple", "diamond", 0.7), Protein: protein_look},
    )
