"""The kernel that mypyc builds, beside its source. `.ci/native` runs these."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from evsim import Agent, Interaction, Model, Row, Simulation, load_checkpoint, save_checkpoint
from evsim.native import is_native, sources
from tests.store.stored_cases import CASES, summarise

native = pytest.mark.skipif(not is_native(), reason="the kernel has not been built")
pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def on_source(*words):
    environment = {**os.environ, "EVSIM_SOURCE": "1"}
    done = subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_version_says_which_kernel_runs():
    assert "(source kernel)" in on_source("-m", "evsim", "--version")


@native
def test_every_listed_module_is_built():
    assert not [
        name for name in sources() if __import__(name, fromlist=["_"]).__file__[-3:] == ".py"
    ]


TRACES = """
from hashlib import sha256
from evsim import Simulation
from tests.oracles import chaos, queue_chaos

def digests():
    for module in (chaos, queue_chaos):
        for seed in range(60):
            for engine in ("event", "naive", "single", "parallel"):
                model = module.random_model(seed)
                result = Simulation(model, engine, seed=seed, trace=True).run(12)
                found = [*result.trace], result.series, dict(result.statistics)
                yield sha256(repr(found).encode()).hexdigest()
"""


@native
def test_random_models_give_the_same_traces_and_statistics():
    exec(TRACES, scope := {})
    theirs = on_source("-W", "ignore", "-c", f"{TRACES}\nprint(*digests())").split()
    assert theirs == [*scope["digests"]()] and len(set(theirs)) > 300


@native
@pytest.mark.parametrize("name", ["services", "sir", "sheep-parallel"])
def test_a_checkpoint_passes_to_the_source_and_back(name, tmp_path):
    case, path = next(case for case in CASES if case.name == name), tmp_path / "run.ckpt"
    (simulation := case.build()).run(case.saved)
    save_checkpoint(simulation, path)
    middle = (case.saved + case.until) / 2
    on_source("-m", "evsim", "resume", path, f"--until={middle}", "--checkpoint", path)
    assert summarise(load_checkpoint(path).run(case.until)) == summarise(simulation.run(case.until))


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_ctrl_c_and_other_threads_get_through_a_run_that_calls_no_python(engine):
    model = Model([Row(Agent, Interaction(name="Tick", duration=1))], lambda w: w.spawn(Agent))
    simulation = Simulation(model, engine, every=10**6)

    def press():
        while simulation.world.now < 5000:
            time.sleep(0.001)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        simulation.run(10**7)
    assert 5000 <= simulation.world.now < 10**7
