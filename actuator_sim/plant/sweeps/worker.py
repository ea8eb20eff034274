"""Processes that run a sweep's batches, so that a controller holds no GIL but its own, and kills no one else.

They are plain subprocesses: a fork hangs after a library has started threads, and `multiprocessing` would run the
user's script again. This module imports nothing heavy.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple

from actuator_sim.errors import UserError

Progress = Callable[[float], None]
_IDLE = 30.0  # s, after which a worker that nobody has ended leaves by itself
# Ctrl-C reaches every process in the terminal. The one that started the workers ends them.
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); link = int(sys.argv[1]); "
    f"sys.path[:] = sys.argv[2:]; del sys.argv[1:]; from {__name__} import serve; serve(link)"
)


class Died(NamedTuple):
    """The answer of a worker that has ended: ``how``, and whether it had ``begun`` the call."""

    how: str
    begun: bool


class WorkerFailure(Exception):
    """A bug in a worker. The message has its traceback."""


class Worker:
    """One process. What it prints goes to standard error."""

    def __init__(self) -> None:
        self._link, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=2,
                pass_fds=[theirs.fileno()],
                env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONUNBUFFERED": "1"},
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], done: Progress | None) -> Any:
        """Return ``function(*arguments, done)`` as run there, or `Died`. What it raises is raised here."""
        begun = False
        try:
            self._link.send((function, arguments))
            while (message := self._receive())[0] == "done":
                begun = True
                if done:
                    done(message[1])
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self.kill()
            status = self._process.returncode
            how = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
            return Died(how, begun)
        except BaseException:
            self.kill()
            raise
        if message[0] == "error":
            raise message[1]
        return message[1]

    def kill(self) -> None:
        """End the process, from any thread."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """End the process and free its pipes. No call may be waiting."""
        self.kill()
        self._link.close()
        if self._process.stdin:
            self._process.stdin.close()

    def _receive(self) -> Any:
        while not self._link.poll(1):
            if not self.alive:  # a child of the controller's may hold the pipe open
                raise EOFError
        return self._link.recv()


def serve(handle: int) -> None:
    """Answer a `Worker`'s calls."""

    def leave_with_the_parent(lifeline: int) -> None:
        os.read(lifeline, 1)
        os._exit(0)

    threading.Thread(target=leave_with_the_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(handle, False)
    link = Connection(handle)
    with suppress(ImportError):  # load while the first call is prepared. It will say what is missing
        import actuator_sim.plant.closed_loop.simulation  # noqa: F401
    with suppress(EOFError, ConnectionError):
        while link.poll(_IDLE):
            link.send(_answer(link.recv_bytes(), lambda share: link.send(("done", share))))
    os._exit(0)


def _answer(call: bytes, done: Progress) -> tuple[str, Any]:
    try:
        function, arguments = pickle.loads(call)
        done(0.0)
        return "result", function(*arguments, done)
    except (UserError, OSError) as error:
        return "error", UserError(str(error))
    except Exception:
        return "error", WorkerFailure(f"a worker of the sweep failed:\n{traceback.format_exc()}")


class _Workers:
    """The workers that this process has started. Each serves one sweep, so none runs a stale copy of a user's code."""

    def __init__(self) -> None:
        self._lock, self._ended = threading.Lock(), set[str]()
        self._idle, self._busy = dict[Worker, str](), dict[Worker, str]()

    def take(self, sweep: str) -> Worker | None:
        with self._lock:
            if sweep in self._ended:
                return None
            for worker in [one for one in self._idle if not one.alive]:
                del self._idle[worker]
                worker.close()
            worker = next((one for one, owner in self._idle.items() if owner == sweep), None) or Worker()
            self._idle.pop(worker, None)
            self._busy[worker] = sweep
            return worker

    def give_back(self, worker: Worker) -> None:
        with self._lock:
            if (sweep := self._busy.pop(worker)) in self._ended:
                worker.close()
            else:
                self._idle[worker] = sweep

    def end(self, sweep: str) -> None:
        with self._lock:
            self._ended.add(sweep)
            for worker in [one for one, owner in self._busy.items() if owner == sweep]:
                worker.kill()
            for worker in [one for one, owner in self._idle.items() if owner == sweep]:
                del self._idle[worker]
                worker.close()


_WORKERS = _Workers()
os.register_at_fork(after_in_child=_WORKERS.__init__)  # type: ignore[misc]


def start_worker(sweep: str) -> None:
    """Start a worker for the sweep of this name, so that it loads its libraries while this process does."""
    if worker := _WORKERS.take(sweep):
        _WORKERS.give_back(worker)


def call_worker(sweep: str, function: Callable[..., Any], *arguments: Any, done: Progress | None = None) -> Any:
    """Make a `Worker.call` in a free worker of this sweep, or in a new one. This is what an executor is given."""
    if (worker := _WORKERS.take(sweep)) is None:
        return Died("the sweep has ended", begun=False)
    try:
        return worker.call(function, arguments, done)
    finally:
        _WORKERS.give_back(worker)


def end_workers(sweep: str) -> None:
    """End the workers that this process has started for a sweep."""
    _WORKERS.end(sweep)
