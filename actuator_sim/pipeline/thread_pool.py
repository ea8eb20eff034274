"""Shares the same jobs among threads again and again, at less cost for each round than an executor's futures."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue

Job = Callable[[], None]


class ThreadPool:
    """Each call runs every job once, and returns when all are done. The jobs must release the GIL to gain.

    The caller takes jobs from the front and the ``helpers`` from the back. So one that wakes late or loses its core
    holds up no more than a job that it has begun.
    """

    def __init__(self, jobs: Sequence[Job], helpers: int) -> None:
        self._jobs, self._left, self._errors = jobs, deque[Job](), list[Exception]()
        self._helpers = [(SimpleQueue[bool](), threading.Lock()) for _ in range(helpers)]
        for calls, busy in self._helpers:
            arguments = self._left, self._errors, calls, busy
            threading.Thread(target=_help, args=arguments, name="actuator_sim", daemon=True).start()
            weakref.finalize(self, calls.put, False)

    def __call__(self) -> None:
        left = self._left
        left.extend(self._jobs)
        try:
            for calls, _ in self._helpers:
                if calls.empty():
                    calls.put(True)
            _work(left, left.popleft, 0)
        finally:
            left.clear()
            for _, busy in self._helpers:
                with busy:
                    pass
        if self._errors:
            raise self._errors.pop()


def _help(left: deque[Job], errors: list[Exception], calls: SimpleQueue[bool], busy: threading.Lock) -> None:
    while calls.get():
        with busy:
            try:
                _work(left, left.pop, 1)  # the caller should end last: to wake it again would take as long as a job
            except Exception as error:
                errors[:] = [error]


def _work(left: deque[Job], take: Callable[[], Job], spare: int) -> None:
    while len(left) > spare:
        try:
            job = take()
        except IndexError:  # another thread took the last
            return
        job()
