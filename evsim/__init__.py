"""Agent-based models in continuous time, and what time steps do to them.

The names below are the public interface. Subpackages are internal, except `evsim.library`,
`evsim.minds`, `evsim.bodies`, `evsim.service` and `evsim.scenarios`.
"""

from pkgutil import resolve_name as _resolve_name
from typing import TYPE_CHECKING

from evsim import native as _native  # First, as it says how the kernel is loaded.  # noqa: F401
from evsim.auditing.overlaps import audit
from evsim.auditing.reading import read_log
from evsim.auditing.usage import log_utilisation
from evsim.checkpoint.file import load_checkpoint, save_checkpoint
from evsim.engine.history.records import Record
from evsim.engine.output.result import Result
from evsim.engine.processes.linear import Linear
from evsim.engine.world import World
from evsim.ioda.loading import load_ioda
from evsim.loading.ranges import check_parameters
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError, ModelError, ModelWarning
from evsim.model.interaction import EXCLUSIVE, PARALLEL, RESTART, RESUME, Interaction
from evsim.model.look import Look
from evsim.model.model import Model
from evsim.model.policy import ALL, BY_INTERACTION, NEAREST, AllBest, Best, Filtered, Weighted
from evsim.model.provided import provide as _provide
from evsim.model.reach import HERE, Cone, Links, Moore, VonNeumann
from evsim.model.row import INTERRUPT, QUEUE, SKIP, WAIT, Row, Update
from evsim.results.folder import load_run
from evsim.simulation import Simulation
from evsim.space.geometry import Box, Torus
from evsim.study.compare.comparison import compare
from evsim.study.compare.convergence import convergence
from evsim.study.explain.divergence import first_divergence
from evsim.study.explain.explanation import explain
from evsim.study.sweep.sweep import sweep
from evsim.version import __version__

# Speed: these are slow to load, so each is imported when it is first asked for.
_LATER = {
    "Animation": "evsim.view.plots.animation",
    "animate": "evsim.view.plots.animation",
    "snapshot": "evsim.view.plots.animation",
    "log_timeline": "evsim.view.plots.log",
    "Replay": "evsim.view.replay.notebook",
    "replay": "evsim.view.replay.notebook",
}
if TYPE_CHECKING:
    from evsim.view.plots.animation import Animation, animate, snapshot
    from evsim.view.plots.log import log_timeline
    from evsim.view.replay.notebook import Replay, replay
else:

    def __getattr__(name):
        if name not in _LATER:
            raise AttributeError(f"module 'evsim' has no attribute {name!r}")
        return _resolve_name(f"{_LATER[name]}:{name}")

    def __dir__():
        return [*globals(), *_LATER]


_provide(
    model_html="evsim.view.report.notebook",
    result_html="evsim.view.report.notebook",
    statistics_html="evsim.view.report.notebook",
    series_figure="evsim.view.plots.series",
    timeline_figure="evsim.view.plots.timeline",
    graph_figure="evsim.view.plots.graph",
    comparison_html="evsim.view.report.comparison",
    comparison_figure="evsim.view.plots.comparison",
    save_comparison="evsim.view.report.comparison",
    pathway_figure="evsim.view.plots.pathway",
    write_chrome_trace="evsim.results.chrome",
    sweep_html="evsim.view.report.sweep",
    sweep_figure="evsim.view.plots.sweep",
    save_sweep="evsim.view.report.sweep",
    divergence_html="evsim.view.report.divergence",
    divergence_figure="evsim.view.plots.divergence",
    save_divergence="evsim.view.report.divergence",
    simulation_replay="evsim.view.replay.own_run",
    reduce_simulation="evsim.checkpoint.file",
    called_by_old_code="evsim.checkpoint.old_rows",
)

__all__ = [
    "ALL",
    "BY_INTERACTION",
    "EXCLUSIVE",
    "HERE",
    "INTERRUPT",
    "NEAREST",
    "PARALLEL",
    "QUEUE",
    "RESTART",
    "RESUME",
    "SKIP",
    "WAIT",
    "Agent",
    "AllBest",
    "Animation",
    "Best",
    "Box",
    "Cone",
    "EvsimError",
    "Filtered",
    "Interaction",
    "Linear",
    "Links",
    "Look",
    "Model",
    "ModelError",
    "ModelWarning",
    "Moore",
    "Record",
    "Replay",
    "Result",
    "Row",
    "Simulation",
    "Torus",
    "Update",
    "VonNeumann",
    "Weighted",
    "World",
    "__version__",
    "animate",
    "audit",
    "check_parameters",
    "compare",
    "convergence",
    "explain",
    "first_divergence",
    "load_checkpoint",
    "load_ioda",
    "load_run",
    "log_timeline",
    "log_utilisation",
    "read_log",
    "replay",
    "save_checkpoint",
    "snapshot",
    "sweep",
]
