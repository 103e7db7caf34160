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
from evsim.service.roster import Roster

__all__ = [
    "Arrivals",
    "Beta",
    "Breakdowns",
    "Discrete",
    "Distribution",
    "Empirical",
    "Exponential",
    "Gamma",
    "Lognormal",
    "Normal",
    "Pert",
    "Roster",
    "Triangular",
    "Uniform",
    "Weibull",
]
