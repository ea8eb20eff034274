"""Sweeps in other processes: local workers, executors and a Dask cluster on loopback, some of which are killed."""

import multiprocessing
import os
import signal
import socket
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from run_rig import Wave, write

import actuator_sim
from actuator_sim import UserError
from actuator_sim.plant.sweeps import batch, dispatch, executors

VARY = {"initial_state_of_charge": [0.1, 0.5, 1], "main.resistance": [0.1, 2]}


@pytest.fixture
def sweep(tmp_path):
    files = write(tmp_path)
    return lambda controller=Wave, **options: actuator_sim.sweep(*files, controller, 0.3, vary=VARY, **options)


@pytest.fixture
def expected(sweep):
    variants = sweep().variants
    assert {one["passed"] for one in variants} == {True, False}
    return variants


def killing(marker, parents=None):
    """Return `Wave`, but that the first run to get halfway kills its process, or its parent out of ``parents``."""
    own = os.getpid()

    class Killing(Wave):
        def __call__(self, state):
            victim = os.getppid() if parents else os.getpid()
            if state.time > 0.15 and victim in (parents or {victim} - {own}) and not marker.exists():
                marker.touch(exist_ok=False)
                os.kill(victim, signal.SIGKILL)
                time.sleep(5)
            return super().__call__(state)

    return Killing


def test_threads_give_the_same_figures_though_a_worker_is_killed(sweep, expected, tmp_path):
    with ThreadPoolExecutor(2) as executor:
        assert sweep(killing(tmp_path / "killed"), executor=executor).variants == expected
    assert (tmp_path / "killed").exists()


def test_a_process_pool_that_a_kill_breaks_loses_nothing(sweep, expected, tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        result = sweep(killing(tmp_path / "killed", {executor.submit(os.getpid).result()}), executor=executor)
    assert result.variants == expected and "local workers did the rest" in str(result)


def test_a_variant_that_always_kills_its_process_fails_alone(tmp_path):
    class Exiting(Wave):
        def __call__(self, state):
            if state.time and (state.state_of_charge < 0.6).any():
                os._exit(7)
            return super().__call__(state)

    options = {"vary": {"initial_state_of_charge": [0.5, 1]}, "output": tmp_path / "all.csv"}
    with ThreadPoolExecutor(1) as executor:
        result = actuator_sim.sweep(*write(tmp_path), Exiting, 0.1, executor=executor, **options)
    assert [one["passed"] for one in result.variants] == [False, True]
    for text in (str(result), options["output"].read_text()):
        assert "the run killed its process (exit status 7)" in text


def test_a_slow_controller_is_shared_among_workers_which_end_with_the_sweep(sweep, expected, tmp_path, monkeypatch):
    class Slow(Wave):
        def __call__(self, state):
            (tmp_path / f"{os.getpid()}.pid").touch()
            time.sleep(0.01 * len(state.position))
            return super().__call__(state)

    monkeypatch.setattr(dispatch, "usable_cores", lambda: 2)
    monkeypatch.setattr(batch, "START_COST", -1.0)
    assert sweep(Slow).variants == expected
    workers = {path.stem for path in tmp_path.glob("*.pid")} - {str(os.getpid())}
    assert len(workers) == 2 and not any(Path("/proc", pid).exists() for pid in workers)


def test_a_controller_that_cannot_be_sent_runs_here(sweep, expected):
    class Locked(Wave):
        lock = threading.Lock()

    with ThreadPoolExecutor(2) as executor:
        result = sweep(Locked, executor=executor)
    assert result.variants == expected and "cannot be sent to another process" in str(result)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed", reason="Dask is not installed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as started:
        yield started


def test_a_worker_with_another_network_is_refused(sweep, cluster):
    pids = {nanny.pid for nanny in cluster.workers.values()}

    class Stale(Wave):
        def __call__(self, state):
            return super().__call__(state) + (os.getppid() in pids)

    with pytest.raises(UserError, match="gives another command there"):
        sweep(Stale, cluster=cluster.scheduler_address)


def test_a_dask_cluster_gives_the_same_figures_though_a_worker_is_killed(sweep, expected, cluster, tmp_path):
    controller = killing(tmp_path / "killed", {nanny.pid for nanny in cluster.workers.values()})
    assert sweep(controller, cluster=cluster.scheduler_address).variants == expected
    assert (tmp_path / "killed").exists()


def test_an_address_without_a_scheduler_is_named(sweep, monkeypatch):
    pytest.importorskip("distributed", reason="Dask is not installed")
    monkeypatch.setattr(executors, "_CONNECTING", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="no Dask scheduler answers there"):
            sweep(cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
