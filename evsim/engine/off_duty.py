"""What the trace shows for a spell off duty."""

from evsim.engine.layers import RowHooks
from evsim.model.interaction import Interaction


class OffDuty(Interaction):
    """It has a row for each reason, by that name, which belongs to no family."""

    duration = 0

    def _evsim_hooks(self) -> RowHooks:
        return RowHooks(None, listed=False, off_duty=True)
