"""The example robots in real Gazebo, all in one world, against closed forms and against `actuator_sim run`."""

import math
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

import actuator_sim

EXAMPLES = Path(__file__).parents[2] / "config" / "gazebo"
WEAK = "<set>initial_state_of_charge=0.15</set>"
PATIENT = "<parameters>parameters.yaml</parameters>"  # the commands may come late on a busy machine
SETTLED, END = 4.0, 5.0  # s
# The figures of the example files. The charge that a run uses lowers the pack by under 0.2 %.
OPEN_CIRCUIT, PACK_RESISTANCE, COMPUTER = {1.0: 6 * 4.2, 0.15: 6 * 3.35}, 6 * 0.03, 10.0
GRAVITY = 9.8
WHEEL_TORQUE = 20 * GRAVITY * math.sin(math.radians(10)) * 0.1 / 2
SHOULDER_TORQUE, ELBOW_TORQUE = GRAVITY * (0.6 * 0.15 + 0.95 * 0.5), GRAVITY * 0.95 * 0.2  # held straight out


def on_the_ramp(charge, torque=WHEEL_TORQUE, wanted=1.0):
    """Return the steady speed [m/s], voltage and current. Each motor takes kt·ω + R·I, or all that there is."""
    amperes, voltage = torque / 2.1, OPEN_CIRCUIT[charge]
    for _ in range(50):
        across = min(2.1 * wanted / 0.1 + 3 * amperes, voltage)
        current = (2 * across * amperes + COMPUTER) / voltage
        voltage = OPEN_CIRCUIT[charge] - PACK_RESISTANCE * current
    return (across - 3 * amperes) / 2.1 * 0.1, voltage, current


def held_out(charge):
    """Return the shoulder's angle, the voltage and the current. Its PD gives the torque, or else it stalls."""
    angle, voltage = 1.5, OPEN_CIRCUIT[charge]
    for _ in range(50):
        stalled = math.asin(min(4 * voltage / 16 / SHOULDER_TORQUE, 1))
        angle = min(1.57 - SHOULDER_TORQUE * math.sin(angle) / 200, stalled)
        heat = 16 * (SHOULDER_TORQUE**2 + ELBOW_TORQUE**2) * (math.sin(angle) / 4) ** 2
        current = (heat + COMPUTER) / voltage
        voltage = OPEN_CIRCUIT[charge] - PACK_RESISTANCE * current
    return angle, voltage, current


ROVERS = {"full": 1.0, "weak": 0.15, "weak_efforts": 0.15}
ARMS = {"efforts_full": 1.0, "efforts_weak": 0.15, "bounds_full": 1.0, "bounds_weak": 0.15}


@pytest.fixture(scope="module")
def ran(rig, start_gazebo, tmp_path_factory):
    from geometry_msgs.msg import Twist, Vector3
    from node_harness import joint_state

    world = rig.World("rover.sdf", tmp_path_factory.mktemp("examples"))
    world.rover("full", "0 -2 0.1 0 0 0", 1)
    world.rover("weak", "0 -1 0.1 0 0 0", 1, WEAK)
    world.rover("weak_efforts", "0 0 0.1 0 0 0", 0, WEAK + PATIENT).find("plugin/mode").text = "efforts"
    world.rover("downhill", "14.755 1 2.527 0 10 180", 3, WEAK)
    for place, (name, charge) in enumerate(ARMS.items()):
        example = "arm.sdf" if name.startswith("efforts") else "arm_bounds.sdf"
        arm = world.include(example, name, f"-3 {place} 0 0 0 0", WEAK * (charge < 1))
        for controller in arm.findall("plugin[joint_name='shoulder']"):
            controller.append(fromstring("<initial_position>1.57</initial_position>"))
    gazebo = start_gazebo(world, parameters={"command_timeout": 0, "base": {"cmd_vel_timeout": 0}})
    gazebo.batteries(*ROVERS, *ARMS, "downhill")

    def command():
        for name in ("efforts_full", "efforts_weak"):
            gazebo.publish(f"/{name}/joint_commands", joint_state(["shoulder", "elbow"], [1.57, 0]))
        gazebo.publish("/weak_efforts/cmd_vel", Twist(linear=Vector3(x=1.0)))

    command()
    gazebo.spin(0.5, command)
    gazebo.advance(END, "full", command)
    return gazebo


def measured(rig, gazebo, name):
    """Return the steady speed or the shoulder's angle, and what battery_state says of voltage and discharge."""
    motion, heard = gazebo.motion(name, SETTLED), gazebo.heard[f"/{name}/battery_state"]
    result = motion["shoulder"][:, 0].mean() if "shoulder" in motion else rig.ground_speed(motion)
    return result, rig.mean(heard, "voltage", SETTLED), -rig.mean(heard, "current", SETTLED)


@pytest.mark.parametrize("name", [*ROVERS, *ARMS])
def test_speed_angle_and_load_are_those_of_the_closed_form(rig, ran, name):
    expected = on_the_ramp(ROVERS[name]) if name in ROVERS else held_out(ARMS[name])
    print(f"\n{name}: {np.round(measured(rig, ran, name), 4)}, closed form {np.round(expected, 4)}")
    assert measured(rig, ran, name) == pytest.approx(expected, rel=0.005)


def test_the_weak_pack_matters_in_both_examples():
    assert on_the_ramp(1.0)[0] == pytest.approx(1) and on_the_ramp(0.15)[0] < 0.85
    assert held_out(1.0)[0] > 1.54 and held_out(0.15)[0] < 1.15


def test_downhill_the_motors_brake_at_their_top_speed_and_charge_the_pack(rig, ran):
    expected = on_the_ramp(0.15, -WHEEL_TORQUE, wanted=3)
    assert expected[0] < 1.1 and expected[2] < -1
    assert measured(rig, ran, "downhill") == pytest.approx(expected, rel=0.005)


def test_diagnostics_name_the_voltage_as_what_limits_a_bounded_joint(ran):
    assert "[weak.actuator_sim]: actuators: limited by voltage: left_wheel, right_wheel" in ran.log
    assert "waiting for /clock" not in ran.log and "joint_states" not in ran.log


@pytest.mark.parametrize("charge", [1.0, 0.15])
@pytest.mark.parametrize("robot", ["rover", "arm"])
def test_the_same_files_under_run_agree(rig, ran, robot, charge):
    scope, states = {}, []
    exec((EXAMPLES / "jobs.py").read_text(), scope)

    class Watched(scope["Climb" if robot == "rover" else "Lift"]):
        period = 0.01

        def __call__(self, state):
            if state.time >= SETTLED:
                result = state.base_linear_velocity[0, 0] if robot == "rover" else state.position[0, 0]
                states.append((result, state.voltage[0, 0]))
            return super().__call__(state)

    scene = {"floating_base": True, "slope": 10} if robot == "rover" else {}
    files, values = (EXAMPLES / f"{robot}.{kind}" for kind in ("yaml", "urdf")), {"initial_state_of_charge": charge}
    assert actuator_sim.run(*files, Watched, END, set=values, **scene)
    result, voltage = np.mean(states, axis=0)
    print(f"\n{robot} at {charge:.0%} under run: {result:.4f}, {voltage:.4f} V")
    for name in (name for name, level in (ROVERS if robot == "rover" else ARMS).items() if level == charge):
        in_gazebo, its_voltage, _ = measured(rig, ran, name)
        assert in_gazebo == pytest.approx(result, rel=0.02)  # MuJoCo's tyres creep
        assert OPEN_CIRCUIT[charge] - its_voltage == pytest.approx(OPEN_CIRCUIT[charge] - voltage, rel=0.02)
