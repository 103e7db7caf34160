"""A package beside a scenario."""

from .prices import price

__all__ = ["price"]
