"""``--find`` on the walking policies, beside a full grid."""

import pytest

import actuator_sim

CHARGE = "initial_state_of_charge"


@pytest.mark.parametrize(("robot", "too_high"), [("Go1", 24.7), ("G1", 53.5)])
def test_find_agrees_with_a_full_grid_and_has_a_failing_range_at_each_end(shared_data, robot, too_high):
    pytest.importorskip("onnxruntime", reason="onnxruntime is not installed")
    import policies

    folder = shared_data / "policies" / robot.lower()
    job = folder / "robot.yaml", folder / "model.xml", getattr(policies, robot), 2
    cold = {"main.ambient_temperature": 0, "driver.overvoltage": too_high}
    (found,) = actuator_sim.sweep(*job, find={CHARGE: (0, 1)}, set=cold).variants
    grid = actuator_sim.sweep(*job, vary=f"{CHARGE}=0:1:0.01", set=cold).variants
    passes = [one["values"][CHARGE] for one in grid if one["passed"]]
    ranges = found["failing_ranges"]
    assert passes == [n / 100 for n in range(101) if not any(one["low"] <= n / 100 <= one["high"] for one in ranges)]
    assert (found["lowest_pass"], found["highest_pass"]) == (passes[0], passes[-1]) and len(found["probes"]) < 70
    assert ranges[0]["low"] == 0 and "main cut off (under-voltage)" in ranges[0]["causes"]
    assert ranges[-1]["high"] == 1 and ranges[-1]["causes"] == ["overvoltage trip"]
    for charge, passed in ((passes[0], True), (ranges[0]["high"], False)):
        assert actuator_sim.run(*job, set={**cold, CHARGE: charge}).passed == passed
