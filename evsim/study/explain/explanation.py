"""Why an agent did what it did."""

from dataclasses import replace
from numbers import Integral

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState
from evsim.engine.settings import Schedule
from evsim.engine.time.length import check_steps
from evsim.engine.time.ticks import show, to_ticks
from evsim.engine.tracing.explanation import Explanation
from evsim.engine.tracing.tracer import DecisionTracer
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.explain.situation import Situation

NEAREST = 3  # Of the agents out of a row's reach, how many are listed.


def explain(
    model: Model,
    agent: int,
    at: float,
    *,
    engine: str = "event",
    seed: int = 0,
    effects: str | None = None,
    step: float = 1.0,
    schedule: Schedule = "random",
) -> list[Explanation]:
    """Run the model again, and explain the last decision that an agent took at or before `at`.

    `agent` is an id. There are several if it decided more than once at that instant. A tuple of
    a row with a rate counts too, for its source and for its target.
    """
    simulation = Simulation(model, engine, seed, effects, step, schedule=schedule)
    found, afterwards = explain_in(simulation, agent, at)
    if not found:
        raise ModelError(afterwards)
    return found


def explain_in(simulation: Simulation, agent: int, at: float) -> tuple[list[Explanation], str]:
    """The explanations, and some words on what the agent is doing at `at`.

    An agent that has decided nothing is refused, unless it is held: then there is only that.
    """
    if isinstance(agent, bool) or not isinstance(agent, Integral) or agent < 0:
        raise ModelError(f"The agent must be an id, a whole number from 0 up, not {agent!r}.")
    kernel, tick = kernel_of(simulation), to_ticks(at, "The time")
    check_steps(simulation._evsim.settings, tick)
    found: list[Explanation] = []

    def note(told: Explanation) -> None:
        found[:] = [*found, told] if found and found[0].time == told.time else [told]

    tracer = DecisionTracer(kernel, lambda a: a.id == agent, note, far=NEAREST, as_target=True)
    situation = Situation(simulation._evsim, kernel)
    with simulation._evsim.pausing_on_ctrl_c():
        # A little beyond, as a time that was copied from a message has only twelve digits.
        simulation._evsim.advance(tick + tick // 10**11 + 1)
    if agent >= kernel.spawned:
        ids = f"the ids run from 0 to {kernel.spawned - 1}" if kernel.spawned else "there is none"
        raise ModelError(f"No agent has the id {agent} by time {show(tick)}: {ids}.")
    state = next((a for a in kernel.matrix.family(Agent).members if a.id == agent), None)
    none = "" if found else f"{_why_not(agent, state)} at or before time {show(tick)}."
    if none and (state is None or state.claim is None):
        raise ModelError(none)
    kernel.observers.remove(tracer)
    now = "has been removed." if state is None else f"is {situation.of(state)}"
    afterwards = f"After time {show(tick)} it {now}"
    if not found:
        return [], f"{none} {afterwards}"
    return [*found[:-1], replace(found[-1], afterwards=afterwards)], afterwards


def kernel_of(simulation: Simulation) -> Kernel:
    """Only the Python kernel has observers, so no run that is watched is compiled."""
    kernel = simulation._evsim.kernel
    assert isinstance(kernel, Kernel)
    return kernel


def _why_not(id: int, state: AgentState | None) -> str:
    if state is None:
        return f"Agent {id} was removed, and took no decision"
    if any(rule.row.rate is not None for rule in state.family.kernel.matrix.rules):
        return f"{state.agent!r} has taken no decision, and no rate has come up for it"
    if not state.levels:
        return f"{state.agent!r} is the source of no row, so it takes no decision"
    return f"{state.agent!r} has taken no decision"
