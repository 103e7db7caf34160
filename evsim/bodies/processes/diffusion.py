"""A grid of concentrations that evaporate and diffuse, solved exactly in time.

Over a time t, diffusion multiplies the grid by exp(z (P - 1)), where the matrix P mixes each cell
with its neighbours and z is proportional to t. That is a sum of Chebyshev polynomials of P, with
Bessel functions of z as weights. The polynomials are applied once for each period, so that reading
a few cells at any time within it costs one small product.
"""

from math import exp, sqrt

import numpy as np
from scipy import sparse
from scipy.special import ive

from evsim.bodies.arrays import Floats, Rows


def terms_for(z: float) -> int:
    """How many terms leave an error below rounding."""
    orders = np.arange(int(9 * sqrt(z)) + 20)
    return int(np.count_nonzero(ive(orders, z) > 1e-16))


class Diffusion:
    """What is deposited evaporates from that instant, and spreads from the end of the period.

    Call `connect` first. Times never go back.
    """

    def __init__(self, size: int, evaporation: float, period: float, now: float) -> None:
        self.evaporation, self.period, self.start = evaporation, period, now
        self.spreading = np.zeros(size)  # As it was at `start`.
        self.deposited = np.zeros(size)  # Deposited in this period, as it was at `since`.
        self.since = np.full(size, now)
        self.rates = np.zeros(size)

    @property
    def empty(self) -> bool:
        return not (self.spreading.any() or self.deposited.any() or self.rates.any())

    def read(self, now: float, cells: Rows | slice = slice(None)) -> Floats:
        return np.maximum(self._spread(now, cells) + self._deposited(now, cells), 0.0)

    def add(self, now: float, cells: Rows, amounts: Floats, rates: Floats) -> None:
        self.deposited[cells] = self._deposited(now, cells)
        self.since[cells] = now
        np.add.at(self.deposited, cells, amounts)
        np.add.at(self.rates, cells, rates)

    def set_rates(self, now: float, cells: Rows, rates: Floats) -> None:
        self.deposited = self._deposited(now, slice(None))
        self.since.fill(now)
        self.rates.fill(0.0)
        np.add.at(self.rates, cells, rates)

    def renumber(self, numbers: Rows, size: int) -> None:
        """Give each cell's contents to the cell of this number, of `size`. Then call `connect`."""
        now = float(self.since.max())
        self.spreading, self.deposited, self.rates = (
            np.bincount(numbers, each, size).astype(float)
            for each in (self.spreading, self._deposited(now, slice(None)), self.rates)
        )
        self.since = np.full(size, now)

    def reconnect(self, now: float, links: Rows, flows: Floats, shares: Floats) -> None:
        self.spreading, self.start = self._spread(now, slice(None)), now
        self.connect(links, flows, shares)

    def connect(self, links: Rows, flows: Floats, shares: Floats) -> None:
        """`links` are pairs of cells, and `flows` how much of their difference flows in a second.

        A cell may be only a share of a whole one. What it holds is counted over a whole one's area.
        Cells that it has not had so far start empty.
        """
        self._terms: Floats | None = None
        size = len(shares)
        if more := size - len(self.spreading):
            self.spreading, self.deposited, self.since, self.rates = (
                np.pad(each, (0, more))
                for each in (self.spreading, self.deposited, self.since, self.rates)
            )
        between = sparse.coo_array((flows, (links[0], links[1])), (size, size))
        between = between + between.T
        out = between.sum(axis=1)
        self._fastest_rate = float((out / shares).max())
        flows = (between - sparse.diags_array(out)) @ sparse.diags_array(1 / shares)
        flows = flows / (self._fastest_rate or 1.0)
        self._mixing = (flows + sparse.eye_array(size)).tocsr()
        self._orders = np.arange(terms_for(self._fastest_rate * self.period))

    def begin_period(self, now: float) -> None:
        self.spreading, self.start, self._terms = self.read(now), now, None
        self.deposited.fill(0.0)
        self.since.fill(now)

    def _deposited(self, now: float, cells: Rows | slice) -> Floats:
        passed: Floats = now - self.since[cells]
        rate = self.evaporation
        if not rate:
            return self.deposited[cells] + self.rates[cells] * passed
        lost: Floats = np.expm1(-rate * passed)
        return self.deposited[cells] * (1 + lost) - self.rates[cells] * lost / rate

    def _spread(self, now: float, cells: Rows | slice) -> Floats:
        passed = now - self.start
        left = exp(-self.evaporation * passed)
        if not (passed and self._fastest_rate):
            return self.spreading[cells] * left
        if self._terms is None:
            self._terms = self._expand()
        weights = ive(self._orders, self._fastest_rate * passed)
        weights[0] /= 2
        # Scaled to a sum of 1, which conserves mass. No BLAS, whose sums vary with its threads.
        weights *= left / weights.sum()
        spread: Floats = np.einsum("k,kc->c", weights, self._terms[:, cells])
        return spread

    def _expand(self) -> Floats:
        terms = np.empty((len(self._orders), len(self.spreading)))
        terms[0] = self.spreading
        for order in self._orders[1:]:
            mixed = self._mixing @ terms[order - 1]
            terms[order] = mixed if order == 1 else 2 * mixed - terms[order - 2]
        return terms
