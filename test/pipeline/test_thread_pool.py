import gc
import threading
import time
from functools import partial

import pytest

from actuator_sim.pipeline.thread_pool import ThreadPool


def test_each_call_runs_every_job_once_and_waits_for_it():
    counts, threads = [0] * 9, set()

    def job(number):
        time.sleep(0.0002)
        threads.add(threading.get_ident())
        counts[number] += 1

    pool = ThreadPool([partial(job, number) for number in range(9)], 3)
    for call in range(1, 101):
        pool()
        assert counts == [call] * 9
    assert len(threads) > 1


def test_jobs_left_by_an_interrupt_do_not_run_in_the_next_call():
    ran, errors = [], [KeyboardInterrupt]

    def first():
        if errors:
            raise errors.pop()

    pool = ThreadPool([first, lambda: ran.append(1)], 0)
    with pytest.raises(KeyboardInterrupt):
        pool()
    pool()
    assert ran == [1]


def test_an_error_in_a_helpers_job_reaches_the_caller():
    taken = threading.Event()

    def fail():
        taken.set()
        raise IndexError("in the job")

    with pytest.raises(IndexError, match="in the job"):
        ThreadPool([partial(taken.wait, 10), lambda: None, fail], 1)()


def test_the_helpers_end_with_the_pool():
    before = set(threading.enumerate())
    pool = ThreadPool([lambda: None] * 4, 2)
    pool()
    helpers = set(threading.enumerate()) - before
    del pool
    gc.collect()
    for helper in helpers:
        helper.join(10)
    assert len(helpers) == 2 and not any(helper.is_alive() for helper in helpers)
