"""What it costs to watch a large run, against running it unwatched."""

import time
from statistics import median

from evsim import Model, Simulation
from evsim.engine.time.ticks import TICKS
from evsim.loading.scenario import load_scenario
from evsim.view.replay.recorder import Recorder
from evsim.view.replay.shown import Region

ROUNDS = 9
UNDER_WAY = 20  # Seconds, by which the crowds have begun to move.


def ratio(model: Model, region: Region | None, begins: int = 0) -> float:
    alone, watched = Simulation(model), Simulation(model)
    if begins:
        alone.run(begins)
        watched.run(begins)
    recorder = Recorder(watched, begins + ROUNDS)
    recorder.watch(region)
    recorder.take()
    ratios = []
    for until in range(begins + 1, begins + ROUNDS + 1):
        start = time.process_time()
        alone.run(until)
        middle = time.process_time()
        recorder.advance(until * TICKS)
        recorder.take()
        ratios.append((time.process_time() - middle) / (middle - start))
    return median(ratios)


def main() -> None:
    model = load_scenario("sheep").build({"side": 330, "sheep": 7000})
    model = Model(model.matrix, model.setup, model.space, {"sheep": model.measures["sheep"]})
    print(f"A hundredth of 116,000 agents watched ÷ unwatched: {ratio(model, (0, 0, 33, 33)):.2f}")
    for name in ("festival", "airport", "traffic"):
        cost = ratio(load_scenario(name).build({}), None, UNDER_WAY)
        print(f"All of {name} watched ÷ unwatched: {cost:.2f}")


if __name__ == "__main__":
    main()
