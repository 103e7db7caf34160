"""One decision, with what became of everything that the agent might have done."""

from dataclasses import dataclass

CHOSEN = "chosen"
LOST = "lost the draw"
BUSY = "busy"
NO_TRIGGER = "trigger false"
NO_PREREQUISITE = "prerequisite false"
OUT_OF_REACH = "out of reach"
LOWER = "lower priority"
PASSED = "passed over"  # By the row's policy.
TOO_FEW = "too few"
# Of an agent that acts through parts of its own.
UNDER_WAY = "under way"
CUT_SHORT = "cut short"
LACKS = "lacks"
NO_PREMISE = "premise false"
REASONS = (
    *(CHOSEN, LOST, BUSY, NO_TRIGGER, NO_PREREQUISITE, OUT_OF_REACH, LOWER, PASSED, TOO_FEW),
    *(UNDER_WAY, CUT_SHORT, LACKS, NO_PREMISE),
)
QUEUED = "queue"
ACTIONS = ("start", "interrupt", "wait", "rest", "continue", QUEUED)


@dataclass(frozen=True, slots=True)
class Candidate:
    """What became of one row and target at a decision. With no `target`, it speaks of the row."""

    row: str
    priority: float
    target: int | None
    name: str  # The target as messages give it, or "".
    fate: str
    detail: str


@dataclass(frozen=True)
class Explanation:
    """One decision: what the agent did, and the fate of everything that it might have done.

    `action` is "start", "interrupt", "wait", "queue" or "rest". `record` is the id, in the trace,
    of the record that the decision opened. A waiter has no `targets` yet, and `needs` is how many
    it must have to start. In a queue it has a `place`, from 1, and has reserved the chosen.

    An actor's resources open its records, so it has no `record`. It may start several behaviours
    at once, which `interaction` joins with "and", or "continue" with those under way.

    A tuple that came up has its `rate`, and is the one candidate. For its target the action is
    "undergo", and the candidate names its source.

    The last that `explain` gives has `afterwards`: what the agent is doing at the time asked. For a
    waiter, further lines say who is ahead of it and how its wait ends.
    """

    agent: int
    name: str
    time: float
    action: str
    interaction: str | None
    targets: tuple[int, ...]
    record: int | None
    candidates: tuple[Candidate, ...]
    needs: int | None = None
    rate: float | None = None
    place: int | None = None
    afterwards: str = ""

    @property
    def summary(self) -> str:
        chosen = [c for c in self.candidates if c.fate == CHOSEN and c.name]
        if self.rate is not None:
            how = "undergoes" if self.action == "undergo" else "starts"
            other = f" {'by' if self.action == 'undergo' else 'on'} {_names(chosen)}" * len(chosen)
            did = f"{how} {self.interaction}{other}, {self.candidates[0].detail}"
            return f"At time {self.time:.12g}, {self.name} {did}."
        if self.action not in ("wait", QUEUED):
            chosen = [c for c in chosen if c.target in self.targets]
        whom, busy = _names(chosen), _names([c for c in chosen if c.detail])
        if self.action == "wait" and self.needs and self.needs < len(chosen):
            whom = f"{'one' if self.needs == 1 else self.needs} of {whom}"
        said = {
            "start": f"starts {self.interaction}{f' on {whom}' if whom else ''}",
            "interrupt": f"interrupts {busy} to start {self.interaction}"
            + f" on {whom}" * (whom != busy),
            "wait": f"waits in {self.interaction} for {whom}",
            QUEUED: f"joins the queue for {self.interaction}"
            + f", and reserves {whom}" * bool(whom),
            "rest": "finds nothing to do",
            "continue": f"goes on with {self.interaction}",
        }
        return f"At time {self.time:.12g}, {self.name} {said[self.action]}."


def _names(candidates: list[Candidate]) -> str:
    more = f" and {len(candidates) - 5} more" if len(candidates) > 5 else ""
    return ", ".join(c.name for c in candidates[:5]) + more
