"""The parts of a service system: distributions, arrivals, rosters and breakdowns."""

from evsim.model.distribution import Distribution
from evsim.service.arrivals import Arrivals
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

__all__ = [
    "Arrivals",
    "Beta",
    "Discrete",
    "Distribution",
    "Empirical",
    "Exponential",
    "Gamma",
    "Lognormal",
    "Normal",
    "Pert",
    "Triangular",
    "Uniform",
    "Weibull",
]
