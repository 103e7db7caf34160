import gc
import os
import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Compiled code and the key of checkpoints go to folders that this run's workers share."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("EVSIM_CACHE_DIR", str(shared / "compiled"))
        patch.setenv("EVSIM_CONFIG_DIR", str(shared / "config"))
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job with SIGINT ignored, and every child would inherit that."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module", autouse=True)
def calm_collector():
    """Speed: the collector would go over every library and every collected test again and again."""
    gc.set_threshold(20_000)
    gc.collect()
    gc.freeze()
