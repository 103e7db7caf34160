"""An SIR outbreak written with rates, well mixed or on a random network.

Each infected person infects each susceptible contact at one rate and recovers at another, and the
two race. `beta` is the rate summed over all of a person's contacts, so beta / gamma is R0 when
everybody meets everybody. A step makes whole generations act at once: try `compare --steps`.
"""

from evsim import Agent, Interaction, Links, Look, Model, ModelError, Row, World, check_parameters

UNTIL = 30


class Person(Agent):
    pass


class Susceptible(Person):
    pass


class Infected(Person):
    pass


class Recovered(Person):
    pass


class Infect(Interaction):
    def effect(self, source: Infected, target: Susceptible, world: World) -> None:
        world.become(target, Infected)


class Recover(Interaction):
    def effect(self, source: Infected, target: None, world: World) -> None:
        world.become(source, Recovered)


def model(
    people: int = 200, infected: int = 5, beta: float = 2.0, gamma: float = 1.0, degree: int = 0
) -> Model:
    """With a `degree`, each person has that many contacts, in a graph that is always the same."""
    check_parameters(model, locals(), positive="people")
    if infected > people:
        raise ModelError(f"infected must be at most people, which is {people}, not {infected}.")
    if degree >= people or degree * people % 2:
        raise ModelError("degree must be less than people, and degree times people must be even.")
    links = None
    if degree:
        from networkx import random_regular_graph

        links = Links(random_regular_graph(degree, people, seed=0))
    contact_rate = beta / (degree or people)

    def setup(world: World) -> None:
        for i in range(people):
            world.spawn(Infected if i < infected else Susceptible)

    return Model(
        matrix=[
            Row(Infected, Infect(), Susceptible, within=links, rate=contact_rate),
            Row(Infected, Recover(), rate=gamma),
        ],
        setup=setup,
        measures={
            "susceptible": lambda world: world.count(Susceptible),
            "infected": lambda world: world.count(Infected),
            "recovered": lambda world: world.count(Recovered),
        },
        looks={
            Susceptible: Look("sky", "circle"),
            Infected: Look("red", "diamond"),
            Recovered: Look("#3d4653", "square"),
        },
    )
