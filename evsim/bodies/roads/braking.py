"""Stopping distances, exact for speeds that change once a refresh, by at most `drop`.

`share` is the part of a span that is left before the next refresh.
"""

from typing import Any

import numpy as np


def stopping_distance(speed: Any, drop: Any, span: float, share: float = 1.0) -> Any:
    """How far it goes if it keeps `speed` until the next refresh and then brakes."""
    steps = np.floor(speed / drop)
    return ((steps + share) * speed - steps * (steps + 1) * drop / 2) * span


def stopping_speed(distance: Any, drop: Any, span: float, share: float = 1.0) -> Any:
    """The inverse of `stopping_distance`."""
    per_span, lead = np.minimum(np.maximum(distance, 0.0), 1e9) / span, 2 * share - 1
    steps = np.floor((np.sqrt(lead**2 + 8 * per_span / drop) - lead) / 2)
    return (per_span + steps * (steps + 1) * drop / 2) / (steps + share)
