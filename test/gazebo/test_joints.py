"""Single joints in real Gazebo: rotor inertia, stability, and the load of each kind of joint and controller."""

import math
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

KT, RESISTANCE, VOLTAGE = 2.0, 2.0, 24.0
PARAMETERS = {
    "joints": ["j"],
    "command_timeout": 0,
    "actuators": {"all": {"drive": {"type": "pd", "kp": 0, "kd": 0}, "motor": {"kt": KT, "resistance": RESISTANCE}}},
    "batteries": {"main": {"type": "constant_resistance", "nominal_voltage": VOLTAGE, "resistance": 0.0}},
}
SETTLED, END = 0.7, 1.001  # s; every seventh step is observed, so that a shake from step to step shows
NO_ROTOR = "<add_rotor_inertia>false</add_rotor_inertia>"
RUBBING = "<dynamics><damping>0.1</damping><friction>0.3</friction></dynamics>"


def body(inertia=1e-4, kind="revolute", axis="", joint_pose="0 0 0 0.3 0.4 0.5", xyz="0.6 0 0.8"):
    """Return a ball of 2 kg on a joint to the world. The frames of joint and inertia are askew."""
    moments = "".join(f"<{name}>{inertia}</{name}>" for name in ("ixx", "iyy", "izz"))
    return f"""<link name="ball"><inertial><pose>0 0 0 1 2 0.5</pose><mass>2</mass><inertia>{moments}</inertia>
        </inertial></link>
        <joint name="j" type="{kind}"><pose>{joint_pose}</pose><parent>world</parent><child>ball</child>
        <axis><xyz>{xyz}</xyz>{axis}</axis></joint>"""


def servo(speed, joint="j"):
    return f"""<plugin filename="gz-sim-joint-controller-system" name="gz::sim::systems::JointController">
        <joint_name>{joint}</joint_name><initial_velocity>{speed}</initial_velocity></plugin>"""


def pid(target):
    return f"""<plugin filename="gz-sim-joint-position-controller-system"
        name="gz::sim::systems::JointPositionController"><joint_name>j</joint_name>
        <p_gain>10</p_gain><i_gain>0</i_gain><d_gain>1</d_gain><initial_position>{target}</initial_position></plugin>"""


def sets(**values):
    return "".join(f"<set>{key}={value}</set>" for key, value in values.items())


SPRING = "<dynamics><spring_stiffness>10</spring_stiffness><spring_reference>0</spring_reference></dynamics>"
STOP = "<limit><lower>-0.2</lower><upper>0.2</upper><effort>100</effort></limit>"
FRICTION = "<parameters>friction.yaml</parameters>"
# What comes before the system in the model, its mode and options, and what comes after it.
MODELS = {
    "flywheel": (body(0.1), "efforts", sets(armature=0.3), ""),
    "nested": (f'<model name="inner">{body(0.1)}</model>', "efforts", sets(armature=0.3), ""),
    "light_efforts": (body(), "efforts", sets(kd=3), ""),
    "light_bounds": (body() + servo(100), "bounds", "", ""),
    "bare": (body(), "efforts", sets(kd=3) + NO_ROTOR, ""),
    "rubbing": (body(0.01, axis=RUBBING) + servo(-5), "bounds", "", ""),
    "gear_friction": (body(0.01) + servo(5), "bounds", FRICTION, ""),
    "gear_friction_flat_out": (body(0.01) + servo(100), "bounds", FRICTION, ""),
    "lift": (body(kind="prismatic", joint_pose="0 0 0 0 0 0") + servo(0.5), "bounds", "", ""),
    "pid_first": (body(0.05, axis=SPRING) + pid(1), "bounds", "", ""),
    "pid_last": (body(0.05, axis=SPRING), "bounds", "", pid(1)),
    "at_stop": (body(0.01, axis=STOP) + servo(5), "bounds", "", ""),
    "derated": (body(1, axis="<limit><effort>1.5</effort></limit>") + servo(100), "bounds", "", ""),
    "left_alone": (body(0.01, axis=RUBBING) + servo(-5), "efforts", "<parameters>alone.yaml</parameters>", ""),
}


@pytest.fixture(scope="module")
def ran(rig, start_gazebo, tmp_path_factory):
    from node_harness import joint_state

    world = rig.World("arm.sdf", folder := tmp_path_factory.mktemp("joints"), every=7)
    for name, keys in (
        ("alone", "command_interfaces: []"),
        ("friction", "friction: {inertia: 0.01, friction_base: 0.5}"),
    ):
        (folder / f"{name}.yaml").write_text("/**: {ros__parameters: {actuators: {all: {" + keys + "}}}}")
    for name, (before, mode, options, after) in MODELS.items():
        system = rig.system("parameters.yaml", mode, options)
        world.add(fromstring(f'<model name="{name}">{before}{system}{after}</model>'), name)
    gazebo = start_gazebo(world, parameters=PARAMETERS)
    gazebo.batteries(*MODELS)
    commands = dict.fromkeys(("flywheel", "nested"), joint_state(["j"], effort=[1]))
    commands |= dict.fromkeys(("light_efforts", "bare"), joint_state(["j"], velocity=[5]))

    def command():
        for name, message in commands.items():
            gazebo.publish(f"/{name}/joint_commands", message)

    command()
    gazebo.spin(0.5, command)
    gazebo.advance(END, "flywheel", command)
    return gazebo


def current_for(effort, speed):
    return (effort * speed + RESISTANCE * (effort / KT) ** 2) / VOLTAGE


def acceleration(gazebo, name):
    motion = gazebo.motion(name, SETTLED)
    return np.polyfit(motion["time"], motion["j"][:, 1], 1)[0]


@pytest.mark.parametrize("name", ["flywheel", "nested"])
def test_the_armature_adds_to_the_inertia_that_the_physics_moves(ran, name):
    assert acceleration(ran, name) == pytest.approx(1 / (0.1 + 0.3), rel=1e-3)


@pytest.mark.parametrize(("name", "speed"), [("light_efforts", 5), ("light_bounds", VOLTAGE / KT)])
def test_a_light_link_with_no_armature_is_stable(rig, ran, name, speed):
    assert ran.motion(name, SETTLED)["j"][:, 1] == pytest.approx(speed, rel=1e-4)
    assert abs(rig.mean(ran.heard[f"/{name}/battery_state"], "current", SETTLED)) < 1e-3
    assert f"[{name}.actuator_sim]: added rotor inertia" in ran.log


def test_without_that_inertia_it_is_not(ran):
    assert np.abs(ran.motion("bare", SETTLED)["j"][:, 1] - 5).max() > 5


@pytest.mark.parametrize(
    ("name", "effort", "speed"),
    [
        ("rubbing", -0.3 - 0.1 * 5, -5),
        ("left_alone", -0.3 - 0.1 * 5, -5),
        ("gear_friction", 0.5, 5),
        ("gear_friction_flat_out", 0.5, (VOLTAGE - RESISTANCE * 0.5 / KT) / KT),
        ("lift", 2 * 9.8 * 0.8, 0.5),
        ("pid_first", 5, 0),
        ("pid_last", 5, 0),
        ("at_stop", KT * VOLTAGE / RESISTANCE, 0),
    ],
)
def test_the_pack_carries_what_a_bounded_joint_takes(rig, ran, name, effort, speed):
    assert ran.motion(name, SETTLED)["j"][:, 1] == pytest.approx(speed, rel=1e-3, abs=0.02)
    current = -rig.mean(ran.heard[f"/{name}/battery_state"], "current", SETTLED)
    assert math.isclose(current, current_for(effort, speed), rel_tol=0.01)


def test_the_models_own_effort_limit_still_holds(ran):
    assert acceleration(ran, "derated") == pytest.approx(1.5, rel=1e-3)
