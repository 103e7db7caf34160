"""What rosters and breakdowns share: following a family's members, and taking them off duty."""

from collections.abc import Iterable
from typing import Any

from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.process import Process, ProcessRun
from evsim.model.row import Row
from evsim.service.timers import nominal_tick, set_timer


class MembersRun(ProcessRun):
    """A `Watcher`. It is told in the middle of a change, so it acts from a timer with no delay.

    That timer goes before the instant's offers and decisions.
    """

    def __init__(self, process: Process) -> None:
        self.process = process
        self.changed: dict[Agent, None] = {}
        self.review_is_set = False

    def attach(self, world: Any) -> None:
        kernel = world._evsim
        kernel.ledger.watch(kernel.matrix.family(self.process.family), self)

    def start(self, world: Any) -> None:
        self.changed = dict.fromkeys(world.agents(self.process.family))
        self.review(world)

    def member_changed(self, agent: Any) -> None:
        self.changed[agent.agent] = None
        self.review_soon(agent.family.kernel.world)

    def review_soon(self, world: Any) -> None:
        if not self.review_is_set:
            self.review_is_set = True
            set_timer(world, nominal_tick(world), review, self)

    def review(self, world: Any) -> None:
        """Take up what has changed. After an error in the model, the rest is still to come."""
        changed, self.changed = self.changed, {}
        try:
            for agent in changed:
                self.look_at(world, agent)
            self.settle(world, changed)
        except BaseException:
            self.changed |= changed
            self.review_soon(world)
            raise

    def look_at(self, world: Any, agent: Any) -> None:
        """It may have joined or left the family, or begun or ceased to be in use."""
        raise NotImplementedError

    def settle(self, world: Any, changed: Iterable[Agent]) -> None:
        """All that changed have been looked at."""


def review(world: Any, run: MembersRun) -> None:
    run.review_is_set = False
    run.review(world)


def work_of(agent: Any) -> Any:
    """The open record that it would have to finish before going off duty, if any."""
    state = agent._evsim
    if (claim := state.claim) is None or claim.rule.off_duty:
        return None
    waits_to_go_on = claim.source is state and claim.resumes is not None
    return claim if claim.start is not None or waits_to_go_on else None


def check_no_work_is_lost(process: Process, row: Row) -> None:
    """For a row of which a member is the source."""
    if (way := row.interaction.after_interrupt) is not None:
        source, name = process.family.__name__, row.interaction.name
        raise ModelError(
            f"{process} interrupts the source of the row {row}, which ends {name} for good: "
            f"after_interrupt={str(way).upper()} covers only the loss of a target. Make the job "
            f"the source and {source} a target, or leave after_interrupt out."
        )


def take_off_duty(world: Any, process: Process, agent: Any, reason: str, interrupt: bool) -> None:
    # The model's own rows were checked when it was built, but a run can gain more.
    work = work_of(agent)
    world.off_duty(agent, reason, interrupt)
    if interrupt and work is not None and work.source.id == agent.id:
        check_no_work_is_lost(process, work.rule.row)
