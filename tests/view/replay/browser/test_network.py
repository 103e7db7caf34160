"""An outbreak on a network: where the agents stand, and who infected whom."""

from itertools import combinations
from math import dist

import networkx as nx
import pytest

from evsim import EXCLUSIVE, QUEUE, Agent, Box, Interaction, Links, Model, Row, Simulation
from evsim.scenarios import sir
from evsim.view.replay.network import describe_network

BLUE_AT = """((x, y) => {{
    const {{ data }} = sides[0].space.canvas.getContext("2d").getImageData(x - 1, y - 1, 3, 3);
    return data.some((red, i) => i % 4 === 0 && data[i + 2] > red + 90);
}})({}, {})"""


@pytest.mark.slow
def test_agents_keep_their_nodes_and_an_arrow_says_who_infected_whom(tab, view):
    settings = {"people": 30, "degree": 4, "beta": 4, "infected": 2}
    model = sir.model(**settings)
    trace = Simulation(model, trace=True).run(3).trace
    tab.open(view("sir", "--until", 3, *(f"--set={k}={v}" for k, v in settings.items())))
    nodes, links = tab.read("[state.document.network.nodes, state.document.network.links]")
    drawn = {frozenset((nodes[a][0], nodes[b][0])) for a, b in links}
    assert drawn == set(map(frozenset, model.matrix[0].within.graph.edges))

    def places(time):
        marks = tab.seek(time).read("[...sides[0].space.marks]")
        return {id: (mark["x"], mark["y"]) for id, mark in marks}

    first = places(0)
    radius = tab.read("sides[0].space.marks.get(0).radius")
    assert min(dist(a, b) for a, b in combinations(first.values(), 2)) > 2 * radius
    record = next(r for r in trace if r.interaction == "Infect")
    (x0, y0), (x1, y1) = first[record.source], first[record.targets[0]]
    share = 1 - 1.6 * radius / dist((x0, y0), (x1, y1))
    arrow = BLUE_AT.format(round(x0 + share * (x1 - x0)), round(y0 + share * (y1 - y0)))
    assert not tab.read(arrow)
    assert places(3) == first
    assert tab.read(arrow)


def test_a_space_a_queue_or_a_changing_graph_keeps_its_own_picture():
    ring, meet = nx.cycle_graph(5), Interaction(name="Meet", duration=1, occupancy=EXCLUSIVE)

    def network(graph=ring, when_busy="skip", space=None):
        row = Row(Agent, meet, Agent, within=Links(graph), when_busy=when_busy)
        return describe_network(Model([row], lambda world: None, space))

    assert len(network()["links"]) == 5
    assert network(space=Box(5, 5)) is None
    assert network(when_busy=QUEUE) is None
    assert network(lambda world: ring) is None
