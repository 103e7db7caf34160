"""Where the agents of two runs first differ."""

from collections.abc import Sequence
from itertools import chain

from evsim.engine.time.ticks import period_ticks
from evsim.files.formats import to_json
from evsim.inspection.parts import without_addresses
from evsim.model.agent import Agent
from evsim.model.errors import shortened
from evsim.simulation import Simulation


def first_other_state(
    simulations: Sequence[Simulation], names: Sequence[str], step: float, last: int
) -> tuple[int, str] | None:
    """The first multiple of `step`, in ticks, that finds a difference, and that as a clause."""
    for tick in chain(range(0, last, period_ticks(step, "step")), [last]):
        for simulation in simulations:
            simulation._evsim.advance(tick)
        a, b = map(_state, simulations)
        if a != b:
            id, what = next(key for key in a | b if a.get(key) != b.get(key))
            x, y = (shortened(side.get((id, what), "absent")) for side in (a, b))
            return tick, f"the {what} of agent {id} is {x} on {names[0]} and {y} on {names[1]}"
    return None


def _state(simulation: Simulation) -> dict[tuple[int, str], str]:
    """As text, since the two runs share no objects."""
    matrix, state = simulation._evsim.kernel.matrix, {}
    for agent in simulation.world.agents(Agent):
        state[agent.id, "family"] = type(agent).__name__
        state[agent.id, "position"] = f"({agent.x}, {agent.y})"
        for name in matrix.family(type(agent)).fields.names:
            state[agent.id, f"field {name!r}"] = without_addresses(to_json(getattr(agent, name)))
    return state
