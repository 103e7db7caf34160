"""The random numbers of evsim 0.1 and 0.2, put back: one PCG64 stream, and ties by id.

With them, what those releases stored must come out exactly as it did, which shows that nothing in
it was lost. That cannot hold for a compiled run, or for rows with a rate, which now draw otherwise.
"""

from contextlib import contextmanager

import numpy as np
import pytest

from evsim.checkpoint.loading import Reader
from evsim.engine.randomness.keys import word
from evsim.engine.randomness.streams import Streams
from evsim.engine.run import Run
from evsim.native import is_native


def seed_with(streams, entropy):
    draws, ties = np.random.SeedSequence(entropy).spawn(2)
    streams.generator = np.random.Generator(np.random.PCG64(draws))
    streams.ties = int(ties.generate_state(1, np.uint64)[0])


@contextmanager
def one_stream():
    if is_native():
        pytest.skip("a kernel built by mypyc cannot be patched")
    init, take_streams, reseed = Run.__init__, Reader._take_streams, Reader._reseed

    def new_init(run, settings, new_kernel):
        init(run, settings, new_kernel)
        kernel, streams = run.kernel, run.kernel.streams
        seed_with(streams, settings.seed)
        streams.new_key = lambda label: word(streams.ties, kernel.spawned)

    def new_take_streams(reader, state):
        take_streams(reader, state)
        streams = reader._kernel.streams
        streams.generator.bit_generator.state, streams.ties = state["random"]

    def new_reseed(reader, seed, state):
        reseed(reader, seed, state)
        streams = reader._kernel.streams
        seed_with(streams, [seed, state["tick"] + 1])
        for agent in state["living"]:
            agent.key = word(streams.ties, agent.id)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "__init__", new_init)
        patch.setattr(Streams, "draw", lambda streams: streams.generator.random())
        patch.setattr(Reader, "_take_streams", new_take_streams)
        patch.setattr(Reader, "_reseed", new_reseed)
        # Those releases also made a plan for a member with no skill for the task, which may draw.
        patch.setattr("evsim.minds.contexts.tasks._is_skilled", lambda member, task: True)
        yield
