"""Other ways for an agent to choose. The names below are public; the subpackages are internal."""

from evsim.minds.contexts import tracker  # noqa: F401  # It gives the families their hooks.
from evsim.minds.contexts.agents import Actor, Context, Group, Resource
from evsim.minds.contexts.character import Character
from evsim.minds.contexts.queues import QueueFor
from evsim.minds.contexts.rows import context_rows
from evsim.minds.contexts.rules import Behaviour
from evsim.minds.graphs.activity import Activity, Go
from evsim.minds.graphs.agent import GraphAgent
from evsim.minds.graphs.graph import ActivityGraph
from evsim.minds.graphs.screen import Screen

__all__ = [
    "Activity",
    "ActivityGraph",
    "Actor",
    "Behaviour",
    "Character",
    "Context",
    "Go",
    "GraphAgent",
    "Group",
    "QueueFor",
    "Resource",
    "Screen",
    "context_rows",
]
