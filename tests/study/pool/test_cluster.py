import asyncio
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from evsim import EvsimError, Model
from evsim.study.pool import cluster
from evsim.study.sweep.sweep import sweep
from tests.study.sweeping import start, started, wait_for, write_scenario

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
LOCAL = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": LOCAL}
    with distributed.LocalCluster(n_workers=0, **options) as local:
        yield local


@pytest.fixture(scope="module")
def here():
    """A cluster whose one worker is a thread of this process."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": LOCAL}
    options |= {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp://"}
    with distributed.LocalCluster(**options) as local:
        yield local


@contextmanager
def worker(scheduler, folder):
    flags = (
        "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --no-nanny --nthreads 1"
    )
    words = "dask", "worker", scheduler.scheduler_address, *flags.split()
    with start(*words, cwd=folder, env=os.environ | {"GATE": str(folder)}) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_equals_a_serial_run(scheduler, tmp_path, monkeypatch):
    home, away = tmp_path / "home", tmp_path / "away"
    path = write_scenario(home)
    away.mkdir()
    options = {"vary": {"gain": "1:4:1", "fault": ["", "raise"]}, "replications": 2, "until": 5}
    options["fixed"] = {"pace": "slow"}
    with worker(scheduler, away) as first, worker(scheduler, away) as second:
        sweep(path, **options, workers=1, out=tmp_path / "serial")
        wait_for(lambda: len(scheduler.scheduler.workers) == 2)
        address, enter = scheduler.scheduler_address, cluster.Cluster.__enter__

        def hide_the_files_and_enter(self):
            home.rename(tmp_path / "hidden")
            return enter(self)

        with monkeypatch.context() as patch, ThreadPoolExecutor() as threads:
            patch.setattr(cluster.Cluster, "__enter__", hide_the_files_and_enter)
            job = threads.submit(sweep, path, **options, scheduler=address, out=tmp_path / "dask")
            try:
                busy = wait_for(lambda: job.done() or dict(started(away)).get(3))
                {first.pid: first, second.pid: second}[busy].kill()
            finally:
                (away / "open").touch()
                result = job.result()
        assert result.failed == 8
        assert len(started(away)) > 8  # The run that was cut short started twice.
        serial, dask = (tmp_path / name / "results.csv" for name in ("serial", "dask"))
        assert serial.read_bytes() == dask.read_bytes()

        monkeypatch.setattr(cluster, "__version__", "99")
        with pytest.raises(EvsimError, match="worker has evsim .* Install evsim 99"):
            sweep("atm", scheduler=address)
        found = {"scheduler": {"host": {"python": "3.2.1.final.0"}}, "workers": {}}
        monkeypatch.setattr(distributed.Client, "get_versions", lambda self: found)
        with pytest.raises(EvsimError, match="the scheduler has Python 3.2"):
            sweep("atm", scheduler=address)


@pytest.mark.slow
def test_a_workers_hash_seed_does_not_reach_the_model(here, monkeypatch):
    def model():
        return Model([], lambda world: None, measures={"order": lambda w: "".join({*"abcdefgh"})})

    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    local = sweep(model, until=1).rows
    monkeypatch.setenv("PYTHONHASHSEED", "6640")  # As Dask's nanny sets it.
    assert sweep(model, until=1, scheduler=here.scheduler_address).rows == local
    assert sweep(model, until=1).rows == local


def test_a_function_with_much_data_runs(here):
    data = bytes(range(256)) * 5000

    def model(place: int):
        return Model([], lambda world: None, measures={"k": lambda world: data[place]})

    result = sweep(model, {"place": [3, 258]}, until=1, scheduler=here.scheduler_address)
    assert [row["k_last"] for row in result.rows] == [3, 2]


def test_a_result_that_is_slow_to_fetch_arrives(here, monkeypatch):
    gather, tries = distributed.Client._gather, []

    async def slowly(*arguments, **options):
        tries.append(1)
        assert len(tries) == 1
        await asyncio.sleep(1.3)
        return await gather(*arguments, **options)

    monkeypatch.setattr(distributed.Client, "_gather", slowly)
    with cluster.Cluster(here.scheduler_address) as pool:
        assert list(pool.map(abs, [-1])) == [(0, 1)]


def test_a_workers_error_names_that_worker(here, monkeypatch):
    monkeypatch.setattr(sys, "executable", "no-such-python")
    (address,) = here.scheduler.workers
    with pytest.raises(EvsimError, match=f"worker at {address} failed: FileNotFoundError"):
        sweep("atm", scheduler=here.scheduler_address)


def test_a_lost_scheduler_is_named(scheduler):
    with distributed.Client(scheduler.scheduler_address, timeout=1, set_as_default=False) as client:
        pool = cluster.Cluster(scheduler.scheduler_address)
        pool._client = client
        scheduler.close()
        with pytest.raises(EvsimError, match="Lost the Dask scheduler"):
            list(pool.map(abs, [1]))


@pytest.mark.slow
def test_the_runs_of_a_killed_sweep_end(here, tmp_path, monkeypatch):
    monkeypatch.setenv("GATE", str(tmp_path))
    before = set(psutil.Process().children())
    words = write_scenario(tmp_path), "--vary", "gain=3", "--json"
    with start("evsim", "sweep", *words, "--scheduler", here.scheduler_address) as command:
        try:
            wait_for(lambda: started(tmp_path))
        finally:
            command.kill()
    try:
        wait_for(lambda: set(psutil.Process().children()) <= before)
    finally:
        (tmp_path / "open").touch()
    assert sweep("atm", until=1, scheduler=here.scheduler_address).failed == 0
    assert len(started(tmp_path)) == 1


def test_no_workers(scheduler, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "FIRST_WORKER", 0.1)
    with pytest.raises(EvsimError, match="no workers.*dask worker tcp://127.0.0.1"):
        sweep("atm", scheduler=scheduler.scheduler_address, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECTING", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(EvsimError, match="Cannot reach a Dask scheduler at '127.0.0.1"):
            sweep("atm", scheduler=f"127.0.0.1:{unanswered.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "8786"])
def test_a_malformed_address(address):
    with pytest.raises(EvsimError, match="missing port"):
        sweep("atm", scheduler=address)


def test_no_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(EvsimError, match="'dask' extra"):
        sweep("atm", scheduler="unused")
