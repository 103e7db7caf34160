"""The pathway, and the rows that it gives to a family."""

from typing import TYPE_CHECKING, Any

from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError
from evsim.model.provided import Provided
from evsim.model.row import QUEUE, Row
from evsim.service.pathways.following import Route, Take
from evsim.service.pathways.parts import Parts, Step, listed
from evsim.service.pathways.places import places_of
from evsim.service.pathways.walking import step_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Pathway:
    """A route: a list of `Step`, `If`, `OneOf`, `Do`, `Release`, `GoTo` and `Leave`.

    An agent takes them in order from its birth, and leaves the world after the last.
    """

    def __init__(self, parts: Parts, *more: object) -> None:
        if more:
            raise ModelError("A pathway takes one list: write Pathway([Step(...), Step(...)]).")
        self._places = places_of(listed(parts, "a pathway"))

    def __repr__(self) -> str:
        return "Pathway(...)"

    def rows(self, family: type[Agent], priority: float = 0) -> list[Row]:
        """The rows that make `family` follow the pathway: one for each step."""
        check_family(family, "The follower of a pathway")
        route, rows = Route(family.__name__, self._places), []
        for step in dict.fromkeys(place.part for place in self._places.values()):
            if isinstance(step, Step):
                when_busy = None if step.target is None else QUEUE
                take = Take(route, step)
                rows.append(
                    Row(family, take, step.target, priority, when_busy=when_busy, **step.options)
                )
        return rows

    @staticmethod
    def step_of(agent: Agent) -> str | None:
        """The name of the step that the agent is taking or waiting for, if any."""
        return step_name(agent)

    def draw(self, title: str = "") -> "Figure":
        """A matplotlib figure of the route, with each step's queue."""
        return Provided.pathway_figure(self._places, title)

    def _repr_png_(self) -> bytes:
        figure: Any = self.draw()
        return bytes(figure._repr_png_())
