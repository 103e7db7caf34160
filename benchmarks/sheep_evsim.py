"""The bundled sheep scenario, unchanged, behind the interface that the benchmark drives."""

from typing import Any

from evsim import Model, Simulation
from evsim.scenarios import sheep as scenario


class Pasture:
    def __init__(self, options: dict[str, Any], side: int, sheep: int, seed: int) -> None:
        options = dict(options)
        model = scenario.model(side=side, sheep=sheep, **options.pop("params", {}))
        # The other versions measure nothing but the head count.
        counted = Model(model.matrix, model.setup, model.space, {"sheep": model.measures["sheep"]})
        self.simulation = Simulation(counted, seed=seed, **options)
        self.interactions = self.population = 0

    def advance(self, until: int) -> None:
        result = self.simulation.run(until)
        self.interactions, self.population = result.interactions, result.series["sheep"][-1]
