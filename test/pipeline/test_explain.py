import re

from setups import POWERED, vary

from actuator_sim import Pipeline


def test_it_lists_phases_and_laws_in_order_and_then_the_source():
    pipe = Pipeline.from_parameters(POWERED, device="cpu", statistics=False)
    order, source = pipe.explain().split("generated kernel 1 of 1\n")
    headings = ["batteries: main", "source", "bus", "advance", "joints: a, b"]
    headings += ["input", "switch", "drive", "load", "bus", "motor", "result"]
    assert re.findall(r"^(?:  )?(\w+|(?:joints|batteries): .*)$", order, re.MULTILINE) == headings
    assert "    DrivePD.pd: position, velocity, target_position, target_velocity, feedforward -> output\n" in order
    assert "    other_power = Pack.load_power\n" in order
    assert re.search(r"output_\d+ = pd_1\(position_\d+, velocity_\d+", source)
    called = re.findall(r"= ([a-z_]+)_1\(", source)
    assert set(re.findall(r"^    \w+\.(\w+):", order, re.MULTILINE)) - {"hand_over"} <= set(called)


def test_a_users_own_method_shows_between_two_kernels():
    drive = {"g.drive.type": "actuators.user_parts:Spring", "g.drive.kp": None, "g.drive.gain": 1}
    text = Pipeline.from_parameters(vary(POWERED, drive), device="cpu").explain()
    assert re.search(r"Spring\.compute, in Python: position.* -> output", text) and "kernel 2 of 2" in text
