"""What holds an agent, in words."""

from evsim.engine.kernel.state import AgentState, OpenRecord
from evsim.engine.time.ticks import show


def holder(agent: AgentState, back: str | None = None) -> str:
    """What holds the agent and until when, as it would follow "it is".

    `back` is when it comes on duty again, if that is known.
    """
    claim = agent.claim
    if claim is None:
        return _unheld(agent)
    if agent.off is None:
        return _held(agent, claim)
    reasons = ", ".join(reason for reason in agent.off if reason != "off")
    off = "off duty" + f" ({reasons})" * bool(reasons)
    until = "" if back is None else f" until {back}"
    if claim.rule.off_duty:
        return off + (until or f" since {show(claim.decided)}")
    if claim.start is None or claim.kept:
        return f"{_held(agent, claim)}, and {off}{until}"
    return f"{_held(agent, claim)}, though {off}{until}"


def _unheld(agent: AgentState) -> str:
    if (wait := agent.free_wait) is not None:
        return (
            f"free, and keeps its place in {wait.rule.name} since {show(wait.decided)} with "
            f"{'too few' if wait.rule.least > 1 else 'nobody'} to wait for"
        )
    tracker = agent.family.kernel.population.tracker
    parts = [part._evsim for part in tracker.parts_of(agent.agent)] if tracker else []
    busy = [holder(part) for part in parts if part.claim and part.claim.source is part]
    return " and ".join(busy) or "free"


def _held(agent: AgentState, claim: OpenRecord) -> str:
    source, name, request = claim.source.agent, claim.rule.name, claim.request
    if claim.kept:
        return f"kept by {source!r} since its {name}"
    if agent in (claim.reserved or ()):
        return f"reserved for {source!r}'s {name}"
    if claim.start is None and request is not None and request.resumes is not None:
        verb = "restart" if claim.rule.restarts else "resume"
        return (
            f"waiting to {verb} {name}, which was interrupted at {show(claim.decided)} and needs "
            f"{show(request.left)} more"
        )
    if claim.start is None or claim.due is None:
        return f"waiting in {name} since {show(claim.decided)}"
    if claim.source is agent:
        role = f"doing {name}"
    else:
        role = f"{'the target' if agent in claim.targets else 'a newborn'} of {source!r}'s {name}"
    return f"{role} until {show(claim.due)}"
