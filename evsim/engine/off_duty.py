"""What the trace shows for a spell off duty."""

from evsim.engine.layers import NotCompiled, RowHooks
from evsim.model.interaction import Interaction

NOT_COMPILED = NotCompiled("duty", "Remove the agent and spawn another later")


class OffDuty(Interaction):
    """It has a row for each reason, by that name, which belongs to no family."""

    duration = 0

    def _evsim_hooks(self) -> RowHooks:
        return RowHooks(NOT_COMPILED, listed=False, off_duty=True)
