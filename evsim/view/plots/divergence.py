"""A divergence as a picture: the same agents' timelines on the two engines."""

from matplotlib.figure import Figure

from evsim.engine.output.result import Result
from evsim.model.errors import EvsimError
from evsim.study.explain.divergence import Divergence
from evsim.view.plots.series import new_figure
from evsim.view.plots.timeline import timeline_figure

_MOST_LANES = 8


def has_picture(found: Divergence) -> bool:
    return found.window[0] < found.window[1]


def divergence_figure(found: Divergence) -> Figure:
    if not has_picture(found):
        raise EvsimError(f"There are no records to draw. {found.why[0]}")
    records = [*filter(None, found.records), *found.nearby[0], *found.nearby[1]]
    lanes = [*dict.fromkeys(a for r in records for a in (r.source, *r.targets))][:_MOST_LANES]
    decisions = [*filter(None, found.decisions)]
    names = {c.target: c.name for d in decisions for c in d.candidates if c.target is not None}
    names |= {decision.agent: decision.name for decision in decisions}
    start, end = found.window
    with new_figure("", 8, 2.7 + 0.9 * len(lanes)) as figure:
        parts = figure.subfigures(2, 1, squeeze=False)[:, 0]
        for part, engine, trace in zip(parts, found.engines, found.nearby, strict=True):
            run = Result(
                until=end,
                series={},
                trace=trace,
                interactions=0,
                outcomes={},
                warnings=[],
                partial=False,
            )
            if trace:
                timeline_figure(run, start, end, sorted(lanes), names, part)
            else:
                axes = part.subplots()
                axes.set(xlim=(start, end), ylim=(len(lanes) - 0.5, -0.5), xlabel="time")
                axes.set_yticks(range(len(lanes)), [names.get(a, a) for a in sorted(lanes)])
            part.axes[0].set_title(engine, loc="left", fontweight="bold")
            part.axes[0].axvline(
                found.time, color="black", ls="--", lw=1.2, zorder=5, clip_on=False
            )
    return figure
