"""An activity graph as a picture."""

import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure

from evsim.minds.graphs.activity import Activity, Go
from evsim.model.distribution import describe_length
from evsim.model.interaction import Interaction
from evsim.view.plots.flow import (
    DECIDES,
    TIMED,
    TIMELESS,
    Node,
    family_names,
    flow_figure,
    function_name,
)


def graph_figure(activities: Sequence[Activity], title: str = "") -> Figure:
    """Boxes take time, diamonds only decide, and dashed boxes act in no time."""
    places = {activity.name: place for place, activity in enumerate(activities)}
    rules = [
        (places[activity.name], places[rule.to], _label(rule, number, len(activity.rules)))
        for activity in activities
        for number, rule in enumerate(activity.rules, 1)
    ]
    return flow_figure([*map(_node, activities)], rules, title)


def _node(activity: Activity) -> Node:
    kind = TIMED if activity.duration is not None else TIMELESS if _actions(activity) else DECIDES
    return Node(kind, activity.name, _details(activity))


def _actions(activity: Activity) -> list[str]:
    lists = {"entry": activity.entry, "standard": activity.standard, "exit": activity.exit}
    return [
        textwrap.fill(f"{kind}: {', '.join(function_name(each) or '…' for each in actions)}", 32)
        for kind, actions in lists.items()
        if actions
    ]


def _details(activity: Activity) -> str:
    lines, duration = [], activity.duration
    if isinstance(duration, Interaction):
        targets = f" → {family_names(activity.target)}" if activity.target else ""
        lines.append(duration.name + targets)
        duration = duration.duration
    if duration is not None:
        lines.append(f"duration {describe_length(duration)}")
    return "\n".join(lines + _actions(activity))


def _label(rule: Go, number: int, of: int) -> str:
    words = [f"after {' or '.join(rule.after)}"] if rule.after else []
    if rule.when is not None:
        words.append(function_name(rule.when) or "if …")
    text = rule.label or ", ".join(words) or ("otherwise" if of > 1 else "")
    return textwrap.fill(f"{number}. {text}" if of > 1 else text, 20)
