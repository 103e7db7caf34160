"""Agent-based models in continuous time, and what time steps do to them.

The names below are the public interface. Subpackages are internal, except `evsim.library`,
`evsim.minds` and `evsim.scenarios`.
"""

from evsim.checkpoint.file import load_checkpoint, save_checkpoint
from evsim.engine.linear import Linear
from evsim.engine.records import Record
from evsim.engine.result import Result
from evsim.engine.world import World
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError, ModelError, ModelWarning
from evsim.model.interaction import EXCLUSIVE, PARALLEL, Interaction
from evsim.model.look import Look
from evsim.model.model import Model
from evsim.model.policy import ALL, BY_INTERACTION, NEAREST, AllBest, Best, Filtered, Weighted
from evsim.model.reach import HERE, Cone, Links, Moore, VonNeumann
from evsim.model.row import INTERRUPT, SKIP, WAIT, Row, Update
from evsim.simulation import Simulation
from evsim.space.geometry import Box, Torus
from evsim.store.folder import load_run
from evsim.store.ioda.loading import load_ioda
from evsim.study.audit import audit
from evsim.study.comparison import compare
from evsim.study.convergence import convergence
from evsim.study.divergence import first_divergence
from evsim.study.explanation import explain
from evsim.study.sweep import sweep
from evsim.version import __version__

__all__ = [
    "ALL",
    "BY_INTERACTION",
    "EXCLUSIVE",
    "HERE",
    "INTERRUPT",
    "NEAREST",
    "PARALLEL",
    "SKIP",
    "WAIT",
    "Agent",
    "AllBest",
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
    "Result",
    "Row",
    "Simulation",
    "Torus",
    "Update",
    "VonNeumann",
    "Weighted",
    "World",
    "__version__",
    "audit",
    "compare",
    "convergence",
    "explain",
    "first_divergence",
    "load_checkpoint",
    "load_ioda",
    "load_run",
    "save_checkpoint",
    "sweep",
]
