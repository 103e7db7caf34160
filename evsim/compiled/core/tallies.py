"""What a run's statistics need beyond the totals. Python takes the values from time to time."""

from evsim.compiled.core.members import tidy
from evsim.compiled.core.memory import add_ticks, contains, links_of, node_of, push
from evsim.compiled.core.particulars import particulars_of
from evsim.compiled.core.primitives import peek, poke
from evsim.compiled.layout import UNSET, AgentState, Area, Kernel, OpenRecord, Rule
from evsim.engine.kernel.tally import DROPPED_BITS

# A number of ticks has the first bucket if it is 0, and otherwise lies from 2**0 to 2**63.
BUCKET_OF_ONE = 1023 << 52 >> DROPPED_BITS
BUCKETS = (63 << 52 >> DROPPED_BITS) + 2


def change_queue(k: Kernel, rule: Rule, by: int) -> None:
    tallies = rule.tallies
    if tallies.length > tallies.longest and k.now > tallies.since:
        tallies.longest = tallies.length
    tallies.since = k.now
    tallies.length += by


def fill_buckets(k: Kernel, values: int, count: int, table: int) -> None:
    """With ticks, as floats. Each bucket has the bits of its least and its greatest, and a size."""
    while count:
        count -= 1
        bits = peek(values, 8 * count)
        bucket = table + 24 * max((bits >> DROPPED_BITS) - BUCKET_OF_ONE + 1, 0)
        size = peek(bucket, 16)
        poke(bucket, 0, min(peek(bucket, 0), bits) if size else bits)
        poke(bucket, 8, max(peek(bucket, 8), bits))
        poke(bucket, 16, size + 1)


def is_target(record: OpenRecord, agent: AgentState) -> bool:
    is_among = record.target == agent or bool(node_of(record.targets, agent))
    return is_among and record.start != UNSET


def removed(k: Kernel, agent: AgentState) -> None:
    push(k, k.lifetimes, agent.role.number if k.changing else agent.family)
    push(k, k.lifetimes, agent.id)
    push(k, k.lifetimes, k.now - particulars_of(k, agent).born)
    record = k.current
    if k.effects_at_start and record and record.applied and record.due != k.now:
        families = record.rule.tallies.left_early
        takes_part = record.source == agent or is_target(record, agent)
        if takes_part and not contains(families, 0, agent.family):
            push(k, families, agent.family)


def busy_until(k: Kernel, agent: AgentState, tick: int) -> int:
    if links_of(k, agent).sharing:
        return tick - links_of(k, agent).unused
    claim = agent.claim
    if claim and claim.start != UNSET and not claim.rule.off_duty:
        return agent.busy + tick - agent.since
    return agent.busy


def off_until(k: Kernel, agent: AgentState, tick: int) -> int:
    links = links_of(k, agent)
    if links.sharing:
        return links.off_so_far
    if agent.claim and agent.claim.rule.off_duty:
        return links.time_off + tick - agent.since
    return links.time_off


def add_time_in_use(k: Kernel, index: int, tick: int, used: Area, off: Area) -> None:
    """That of a class's own living members."""
    tidy(k, k.families[index])
    members = k.families[index].members
    i = 0
    while i < members.size:
        if members[i].alive:
            add_ticks(used, busy_until(k, members[i], tick))
            add_ticks(off, off_until(k, members[i], tick))
        i += 1
