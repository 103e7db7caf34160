"""The refusal of a row that holds its target, and does not say what to do if that is busy."""

from evsim.model.errors import ModelError
from evsim.model.interaction import EXCLUSIVE, Interaction, occupancy_of
from evsim.model.provided import Provided

_CHOICES = """\
  SKIP       do something else now, and look again later. No wait is recorded.
  WAIT       wait for one of the busy targets that it sees now.
  QUEUE      wait for this service, whoever gives it. For a clinic, a counter or a machine.
  INTERRUPT  cut short what the target is doing, if that is interruptible."""


def check_when_busy_is_needless(subject: str, interaction: Interaction, rate: object) -> None:
    """For a row or an activity that has a target and no `when_busy`."""
    if occupancy_of(interaction, rate) != EXCLUSIVE or Provided.called_by_old_code():
        return
    rated = "\nWith a rate, only SKIP and INTERRUPT apply." if rate is not None else ""
    raise ModelError(
        f"{subject} holds its target, so it must say what the source does when the target is "
        f"busy. Add when_busy=, with one of:\n{_CHOICES}{rated}"
    )
