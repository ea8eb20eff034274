"""``effort_mode: implicit`` in a pipeline."""

import numpy as np
import pytest

from actuator_sim import ConfigError, Pipeline

RATE, H, INERTIA = 200, 0.005, 0.01
STIFF = {"kp": 5000.0, "kd": 2.0}
SOFTENING = 1 + H / INERTIA * (H * 5000 + 2)
RIG = "actuators.implicit.rig"


def pipeline(worlds=1, top=None, **group):
    group = {"effort_mode": "implicit", "inertia": INERTIA, "drive": STIFF, **group}
    parameters = {"joints": ["a"], "rate": RATE, "actuators": {"g": group}, **(top or {})}
    return Pipeline.from_parameters(parameters, worlds, "cpu")


def effort(pipe, target, dt=H):
    pipe.inputs.target_position[:] = target
    pipe.step(dt)
    return pipe.outputs.effort.item()


def error_after(pipe, ticks, target=0.1, late=0):
    """Close the loop through a free inertia, which gets each effort ``late`` ticks after it is computed."""
    efforts = [0.0] * late
    for _ in range(ticks):
        efforts.append(effort(pipe, target))
        pipe.inputs.velocity[:] += H * efforts.pop(0) / INERTIA
        pipe.inputs.position[:] += H * pipe.inputs.velocity
    return abs(pipe.inputs.position.item() - target)


def test_a_gain_that_diverges_explicitly_settles_in_one_captured_kernel():
    assert error_after(pipeline(effort_mode="explicit"), 5) > 100
    pipe = pipeline()
    assert error_after(pipe, 20) < 1e-6
    assert pipe.captured
    assert len(pipe.program.launches) == 1


@pytest.mark.parametrize(("dt", "h"), [(H, H), (0.02, 0.02), (0.0, H), (1e-5, H)])
def test_the_horizon_is_the_step_but_at_least_a_period(dt, h):
    assert effort(pipeline(), 1.0, dt) == pytest.approx(5000 / (1 + h / INERTIA * (h * 5000 + 2)))


@pytest.mark.parametrize(("ratio", "stable"), [(0.2, True), (1.3, True), (1.4, False)])
def test_any_gain_is_stable_up_to_four_thirds_of_the_true_inertia(ratio, stable):
    error = error_after(pipeline(inertia=ratio * INERTIA, drive={"kp": 1e9}), 200)
    assert error < 1e-5 if stable else error > 1


@pytest.mark.parametrize("late", [1, 2, 4])
def test_a_longer_lookahead_rides_out_late_efforts(late):
    assert error_after(pipeline(drive={"kp": 1e9}), 50, late=late) > 1
    assert error_after(pipeline(drive={"kp": 1e9}, lookahead=(1 + 3 * late) * H), 2000, late=late) < 1e-5


def test_gains_limits_and_inertia_are_live():
    pipe = pipeline(2, clamping={"max_effort": {"max_effort": 1.0}})
    pipe.set("actuators.g.drive.kp", [1000, 2000])
    pipe.set("actuators.g.inertia", 0.1)
    pipe.set("actuators.g.clamping.max_effort.max_effort", [1e4, 30])
    pipe.inputs.target_position[:] = 1
    pipe.step(H)
    assert pipe.outputs.effort[:, 0] == pytest.approx([1000 / 1.35, 30])
    assert (pipe.outputs.limit[:, 0] != 0).tolist() == [False, True]
    assert pipe.outputs.demanded_effort[0] == pipe.outputs.effort[0]


def test_any_stiffness_gives_the_clamped_closed_form():
    """A narrow linear band between two limits is where Newton's method alone stalls."""
    random, worlds = np.random.default_rng(4), 2000
    pipe = pipeline(worlds, clamping={"max_effort": {"max_effort": 20.0}})
    kp = 10.0 ** random.integers(1, 9, worlds)
    pipe.set("actuators.g.drive.kp", kp)
    pipe.inputs.target_position[:, 0] = random.normal(0, 0.05, worlds)
    pipe.inputs.velocity[:, 0] = random.normal(0, 5, worlds)
    pipe.step(H)
    goal, v = pipe.inputs.target_position[:, 0], pipe.inputs.velocity[:, 0]
    expected = np.clip((kp * (goal - H * v) - 2 * v) / (1 + H / INERTIA * (H * kp + 2)), -20, 20)
    np.testing.assert_allclose(pipe.outputs.effort[:, 0], expected, atol=2e-5)  # float32 rounding at 20 N·m


def test_a_steep_speed_envelope_binds_at_the_speed_that_the_tick_ends_with():
    random, worlds = np.random.default_rng(5), 2000
    envelope = {"saturation_effort": 30.0, "velocity_limit": 3.0, "max_motor_effort": 20.0}
    pipe = pipeline(worlds, clamping={"dc_motor": envelope})
    pipe.inputs.target_position[:, 0] = random.normal(0, 0.02, worlds)
    pipe.inputs.velocity[:, 0] = random.normal(0, 5, worlds)
    pipe.step(H)
    goal, v = pipe.inputs.target_position[:, 0], pipe.inputs.velocity[:, 0]
    least, most = ((stall - 10 * v) / (1 + 10 * H / INERTIA) for stall in (-30, 30))
    expected = np.clip((5000 * (goal - H * v) - 2 * v) / SOFTENING, least, most).clip(-20, 20)
    np.testing.assert_allclose(pipe.outputs.effort[:, 0], expected, atol=2e-5)


def test_without_a_position_target_kp_does_not_act():
    pipe = pipeline()
    pipe.inputs.velocity[:], pipe.inputs.target_velocity[:] = 3, 5
    assert effort(pipe, np.nan) == pytest.approx(2 * (5 - 3) / (1 + H / INERTIA * 2))


@pytest.mark.parametrize(("position", "velocity"), [(np.nan, 0), (0, np.inf), (3e38, -3e38)])
def test_effort_is_finite_whatever_the_state(position, velocity):
    pipe = pipeline()
    pipe.inputs.position[:], pipe.inputs.velocity[:] = position, velocity
    assert effort(pipe, 1.0) == 0


def test_the_integral_waits_while_no_time_passes():
    pipe = pipeline(drive={"type": "pid", **STIFF, "ki": 1e5})
    efforts = [effort(pipe, 1.0, dt) for dt in (0.0, H, 0.0, H)]
    assert efforts == pytest.approx((5000 + 1e5 * H * np.array([0, 1, 1, 2])) / SOFTENING)
    assert len(pipe.program.launches) == 1
    pipe.reset()
    assert effort(pipe, 1.0, 0.0) == pytest.approx(efforts[0])


def on_battery(coupling="same_tick", **group):
    battery = {"type": "constant_resistance", "nominal_voltage": 24, "resistance": 0.2}
    return pipeline(
        top={"batteries": {"b": battery}, "coupling": coupling}, motor={"kt": 0.6, "resistance": 0.4}, **group
    )


def test_the_solved_effort_loads_the_bus_in_the_same_tick():
    pipe = on_battery()
    assert effort(pipe, 0.02) == pytest.approx(100 / SOFTENING)
    power = 0.4 * (100 / SOFTENING / 0.6) ** 2
    assert pipe.outputs.voltage.item() == pytest.approx(12 + np.sqrt(144 - 0.2 * power))
    assert effort(pipe, 1.0) == pytest.approx(0.6 * 24 / (0.4 + 0.2))
    assert pipe.outputs.demanded_effort.item() == pytest.approx(5000 / SOFTENING)
    assert error_after(pipe, 30) < 1e-6


@pytest.mark.parametrize("coupling", ["same_tick", "lagged"])
def test_a_stiff_duty_drive_settles_on_a_sagging_bus(coupling):
    drive = {"kp": 200.0, "output_space": "duty"}
    explicit = on_battery(coupling, drive=drive, effort_mode="explicit")
    assert max(error_after(explicit, 10) for _ in range(10)) > 1e-2
    assert error_after(on_battery(coupling, drive=drive), 50) < 1e-6


@pytest.mark.parametrize(("kind", "captured"), [("WindingSpring", False), ("CapturedSpring", True)])
def test_a_users_drive_prepares_each_tick(kind, captured):
    pipe = pipeline(drive={"type": f"{RIG}:{kind}", "stiffness": 0})
    assert pipe.captured == captured
    assert effort(pipe, 0.0, 0.01) == pytest.approx(0.01)
    pipe.step(0.0)
    assert effort(pipe, 0.0, 0.03) == pytest.approx(0.04)


def test_a_users_drive_with_fixed_parameters_is_fused_and_live():
    pipe = pipeline(drive={"type": f"{RIG}:HardeningSpring", "stiffness": 1})
    pipe.set("actuators.g.drive.stiffness", 1e6)
    solved = effort(pipe, 0.2)
    assert solved == pytest.approx(1e6 * (0.2 - H * H * solved / INERTIA) ** 3, rel=1e-5)
    assert pipe.captured
    assert len(pipe.program.launches) == 1


def test_every_problem_of_an_implicit_group_is_listed():
    group = {"effort_mode": "implicit", "drive": {"type": f"{RIG}:ExplicitOnly"}}
    with pytest.raises(ConfigError) as raised:
        Pipeline.from_parameters({"joints": ["a"], "actuators": {"g": group}})
    assert "actuators.g.inertia: is required" in str(raised.value)
    assert "actuators.g.effort_mode: ExplicitOnly has no law" in str(raised.value)
