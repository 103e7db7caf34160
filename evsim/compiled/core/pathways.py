"""An agent's way along its pathway."""

from evsim.compiled import layout
from evsim.compiled.core import becoming, kernel, waiting
from evsim.compiled.core.calls import reject, run_hook
from evsim.compiled.core.distributions import by_chance
from evsim.compiled.core.memory import after, ask_host, push
from evsim.compiled.core.streams import next_call, next_double
from evsim.compiled.layout import NULL, AgentState, Kernel, OpenRecord, Place
from evsim.service.pathways.walking import MOST_PASSES, WATCHED_PASSES


def go_on(k: Kernel, agent: AgentState) -> None:
    """Before each decision: enter the pathway, or ask the condition at which the agent stands."""
    route = k.families[agent.family].route
    if not agent.place or agent.place.owner != route.owner:
        if agent.links:
            kernel.release_kept(k, agent, NULL)
        agent.place = route
    walk(k, agent, True)


def let_go(k: Kernel, source: AgentState, target: AgentState, keeps: bool) -> None:
    claim = target.claim
    if claim and claim.kept and claim.source == source and not keeps:
        kernel.release_hold(k, target)


def ended(k: Kernel, record: OpenRecord) -> None:
    source = record.source
    step = record.rule.step
    outcome = record.outcome
    if not source.alive:
        return
    stays = bool(source.place) and source.place.step == step
    if step.keeps and outcome == layout.DONE:
        keeps = step.keeps if stays else 0
        if record.target:
            let_go(k, source, record.target, keeps != 0)
        node = record.targets
        i = 0
        while node:
            let_go(k, source, node.agent, keeps >> min(i, layout.MOST_PLACES) & 1 != 0)
            node = after(record.targets, node)
            i += 1
    if not stays:
        return
    way = 0
    if outcome == layout.EXPIRED:  # Or, to join this queue again, it would first be idle.
        waiting.forget_expired(k, source)
        way = 1
    elif outcome != layout.DONE:
        way = 3 if outcome <= layout.ABORTED else 2
    source.place = source.place.ways[way]
    outer = k.current
    k.current = record
    walk(k, source, False)
    k.current = outer


def walk(k: Kernel, agent: AgentState, deciding: bool) -> None:
    """Go to the next step, or out. A condition waits for the agent's decision."""
    first = k.found.size
    passes = 0
    while agent.alive:
        place = agent.place
        kind = place.kind
        if kind == layout.STEP or (kind == layout.IF and place.hook and not deciding):
            break
        if kind == layout.BECOME:
            leave_for_family(k, place, agent)
        if kind == layout.BECOME or kind == layout.LEFT:
            break
        if kind == layout.LEAVE:
            kernel.remove_agent(k, agent)
            break
        way = 0
        if kind != layout.LOST and passes < MOST_PASSES:
            way = pass_through(k, place, agent)
        if k.fault or kind == layout.LOST or passes == MOST_PASSES:
            ask_host(k, layout.BLAME_PLACE, place, agent, k.found.size - first)
            k.fault = 0
            break
        if not agent.alive or agent.place != place:
            break
        agent.place = place.ways[way]
        passes += 1
        if passes > MOST_PASSES - WATCHED_PASSES:
            push(k, k.found, place.number)
    k.found.size = first


def leave_for_family(k: Kernel, place: Place, agent: AgentState) -> None:
    kernel.release_kept(k, agent, NULL)
    if agent.alive and not becoming.change_to(k, agent, place.becomes):
        k.fault = 1
        ask_host(k, layout.BLAME_PLACE, place, agent, 0)
        k.fault = 0
    elif agent.place:  # Its new family still has the rows.
        agent.place = place.ways[0]


def pass_through(k: Kernel, place: Place, agent: AgentState) -> int:
    """Gives the number of the way on."""
    stream = k.stream
    drawn = k.drawn
    made_from = k.made_from
    k.made_from = k.made.size
    next_call(k, agent, place.label)
    way = 0
    if place.kind == layout.IF:
        draw = next_double(k)
        way = int(draw >= (ask(k, place, agent) if place.hook else place.chance))
    elif place.kind == layout.ONE_OF:
        way = by_chance(k, place.sums)
    elif place.kind == layout.DO:
        run_hook(k, place.hook, agent, NULL, 0.0)
    else:
        kernel.release_kept(k, agent, place.releases)
    k.made.size = k.made_from
    k.made_from = made_from
    k.stream = stream
    k.drawn = drawn
    return way


def ask(k: Kernel, place: Place, agent: AgentState) -> float:
    k.reading = True
    chance = run_hook(k, place.hook, agent, NULL, 0.0)
    k.reading = False
    if not 0.0 <= chance <= 1.0:
        reject(k, layout.BAD_CHANCE, chance, NULL)
    return chance
