"""The parts of a service system: distributions, arrivals, rosters and breakdowns."""

from evsim.model.distribution import Distribution
from evsim.service.arrivals import Arrivals
from evsim.service.breakdowns import Breakdowns
from evsim.service.distributions import (
    Beta,
    Discrete,
    Empirical,
    Exponential,
    Gamma,
    Lognormal,
    Normal,
    Pert,
    Triangular,
    Uniform,
    Weibull,
)
from evsim.service.pathways.parts import Do, GoTo, If, Leave, OneOf, Release, Step
from evsim.service.pathways.pathway import Pathway
from evsim.service.roster import Roster

__all__ = [
    "Arrivals",
    "Beta",
    "Breakdowns",
    "Discrete",
    "Distribution",
    "Do",
    "Empirical",
    "Exponential",
    "Gamma",
    "GoTo",
    "If",
    "Leave",
    "Lognormal",
    "Normal",
    "OneOf",
    "Pathway",
    "Pert",
    "Release",
    "Roster",
    "Step",
    "Triangular",
    "Uniform",
    "Weibull",
]
