"""What a sweep needs to know of this machine's cores, of a user's executor, and of a Dask cluster."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from actuator_sim.errors import UserError
from actuator_sim.plant.sweeps.worker import end_workers

_CONNECTING = 10  # s
_FIRST_WORKER = 60  # s


def usable_cores() -> int:
    """Return the cores that this process may run on, or fewer if a container's quota pays for fewer."""
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # "max" is no quota
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


@dataclass(frozen=True)
class Pool:
    """An ``executor`` that runs ``slots`` calls at once, and its Dask ``client`` if it has one."""

    executor: Executor
    slots: int
    client: Any = None

    @property
    def is_here(self) -> bool:
        """Whether it is known to run on this machine."""
        return isinstance(self.executor, ThreadPoolExecutor | ProcessPoolExecutor)

    def end_workers(self, sweep: str) -> None:
        """End a sweep's processes on a cluster. Those of other executors leave when they are idle."""
        if self.client is not None and self.client.status == "running":
            with suppress(OSError):
                self.client.run(end_workers, sweep, on_error="ignore")


@contextmanager
def open_pool(executor: Any, cluster: str | None) -> Iterator[Pool | None]:
    """Yield the pool of an `Executor`, of a Dask client or of the scheduler at an address, if one is given."""
    if cluster is None:
        yield None if executor is None else _pool(executor)
    elif executor is not None:
        raise UserError("give either executor or cluster")
    else:
        with _connect(cluster) as client:
            try:
                client.wait_for_workers(1, timeout=_FIRST_WORKER)
            except OSError:
                raise UserError(f"--cluster {cluster}: it has no worker. Start one: dask worker {cluster}") from None
            yield _pool(client)


def _connect(address: str) -> Any:
    if not find_spec("distributed"):
        raise UserError("--cluster needs Dask: pip install 'actuator_sim[cluster]'")
    from distributed import Client

    if not address.strip():  # Dask would start a cluster of its own
        raise UserError("--cluster: give the scheduler's address, such as tcp://10.0.0.5:8786")
    try:
        return Client(address, timeout=_CONNECTING, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UserError(f"--cluster {address}: no Dask scheduler answers there ({error})") from None


def _pool(executor: Any) -> Pool:
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, Executor):
        raise UserError(f"executor: {executor!r:.80} is neither a concurrent.futures.Executor nor a Dask client")
    # The Executor interface does not say how wide one is. Where these names are missing, only the speed suffers.
    if hasattr(client := getattr(executor, "_client", None), "nthreads") and client is not None:
        return Pool(executor, sum(client.nthreads().values()) or usable_cores(), client)
    return Pool(executor, getattr(executor, "_max_workers", None) or usable_cores())
