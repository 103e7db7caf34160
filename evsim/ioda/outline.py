"""A model of the two files alone, to be looked at and never run."""

from evsim.ioda.blocks import Blocks
from evsim.ioda.entries import MatrixEntry
from evsim.ioda.families import Breeds
from evsim.ioda.loading import Binder, IodaMatrix
from evsim.ioda.names import methods_needed
from evsim.model.agent import Agent
from evsim.model.model import Model
from evsim.space.geometry import Torus


def outline(blocks: Blocks, entries: list[MatrixEntry]) -> Model:
    families = {
        breed: type(breed, (Agent,), dict.fromkeys(methods, lambda self: None))
        for breed, methods in methods_needed(entries, blocks).items()
    }
    loaded = IodaMatrix(Binder(blocks, Breeds(families)), entries)
    return Model(loaded.rows, lambda world: None, Torus(1, 1), updates=loaded.updates)
