"""The search of ``--find`` on made-up verdicts, beside the full grid."""

from itertools import groupby

import numpy as np
import pytest

from actuator_sim.plant.sweeps.search import Search


def searched(causes):
    """``causes`` has ``None`` for each value that passes. Return the figures, and the number of rounds."""
    search, rounds = Search(range(len(causes))), 0
    while wanted := search.wanted():
        rounds += 1
        for place in wanted:
            failures = [{"cause": causes[place], "time": 1.0, "kind": "trip"}] if causes[place] else []
            search.add(place, {"failures": failures, "warnings": []})
    return search.figures(), rounds


def failing(causes):
    runs = [list(places) for failed, places in groupby(range(len(causes)), lambda n: bool(causes[n])) if failed]
    return [{"low": run[0], "high": run[-1], "causes": list(dict.fromkeys(causes[n] for n in run))} for run in runs]


def test_any_band_between_two_causes_is_found_exactly_however_narrow():
    for low in range(1, 100):
        for high in range(low, 100, 7):
            causes = ["low"] * low + [None] * (high + 1 - low) + ["high"] * (100 - high)
            found, rounds = searched(causes)
            assert (found["lowest_pass"], found["highest_pass"]) == (low, high)
            assert found["failing_ranges"] == failing(causes) and rounds <= 3 and len(found["probes"]) <= 36


@pytest.mark.parametrize("seed", range(20))
def test_all_ranges_that_are_wider_than_the_scans_step_are_found(seed):
    random = np.random.default_rng(seed)
    causes = [cause for _ in range(9) for cause in [random.choice([None, "a", "b"])] * random.integers(12, 40)][:101]
    assert searched(causes)[0]["failing_ranges"] == failing(causes)


def test_a_ragged_edge_is_followed_past_the_scanned_points():
    causes = ["fell"] * 30 + [None, "fell", "fell", None, None, "fell", None, "fell"] + [None] * 63
    found, _ = searched(causes)
    assert found["lowest_pass"] == 30 and found["failing_ranges"] == failing(causes)


def test_ten_runs_with_both_ends_settle_a_range_that_is_all_alike():
    passing, failed = searched([None] * 101)[0], searched(["flat"] * 101)[0]
    assert (passing["lowest_pass"], passing["highest_pass"], passing["failing_ranges"]) == (0, 100, [])
    assert (failed["lowest_pass"], failed["highest_pass"], failed["passed"]) == (None, None, False)
    assert failed["failing_ranges"] == [{"low": 0, "high": 100, "causes": ["flat"]}]
    assert len(passing["probes"]) == len(failed["probes"]) == 10
