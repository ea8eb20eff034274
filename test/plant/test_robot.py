import numpy as np
import pytest

from actuator_sim.errors import UserError
from actuator_sim.plant.model import load_model
from actuator_sim.plant.robot import Robot


def build(path, steps=0, floating=False, **options):
    robot = Robot(load_model(path, period=0.001, floating_base=floating), 0.001, **options)
    return advance(robot, steps)


def advance(robot, steps):
    for _ in range(steps):
        robot.step()
    return robot


@pytest.mark.parametrize(("armature", "inertia"), [((), 0.05), ([("*", 0)], 0.04), ([("sp*", 0.06)], 0.1)])
def test_effort_accelerates_link_and_armature(flywheel, armature, inertia):
    robot = build(flywheel, armature=armature)
    robot.effort[:] = 2
    assert advance(robot, 100).velocity == pytest.approx([2 / inertia * 0.1])
    assert robot.applied_effort == pytest.approx([2])


def test_own_pd_adds_feedforward_and_keeps_to_the_effort_limit(flywheel):
    robot = build(flywheel, 10, pose=[("spin", 0.2)], kp=[("*", 20)], kd=[("*", 2)])
    assert robot.applied_effort == pytest.approx([0])  # nothing is commanded yet
    robot.targets[:, 0] = 1, np.nan, 0.5
    robot.effort[:] = 1.5
    assert advance(robot, 1).applied_effort == pytest.approx([5])
    assert advance(robot, 1500).position == pytest.approx([1 + (0.5 + 1.5) / 20], abs=1e-4)


def test_a_urdfs_limit_does_not_bound_the_nodes_effort_unless_asked(flywheel):
    for options, applied in (({}, 9), ({"max_effort": [("spin", 7)]}, 7)):
        robot = build(flywheel, **options)
        robot.effort[:] = 9
        assert advance(robot, 1).applied_effort == pytest.approx([applied])


def test_an_assumed_armature_that_matters_is_noted(flywheel):
    assert "spin 20%" in build(flywheel).notes[-1]
    assert not any("armature" in note for note in build(flywheel, armature=[("*", 0.01)]).notes)


def test_a_floating_base_starts_on_the_floor_and_feels_its_weight(flywheel):
    robot = build(flywheel, floating=True)
    assert robot.base()[0] == pytest.approx([0, 0, 0.1])
    position, orientation, _, _, specific_force = advance(robot, 500).base()
    assert position == pytest.approx([0, 0, 0.1], abs=1e-3)  # contacts are soft
    assert orientation == pytest.approx([0, 0, 0, 1], abs=1e-6)
    assert specific_force == pytest.approx([0, 0, 9.81], abs=1e-3)


def test_in_free_fall_the_accelerometer_reads_zero_and_velocity_is_in_the_base_frame(flywheel):
    robot = build(flywheel, floating=True, height=5)
    robot.data.qpos[3:7] = np.sqrt(0.5), np.sqrt(0.5), 0, 0  # rolled a quarter turn: the base's y points up
    _, _, velocity, _, specific_force = advance(robot, 100).base()
    assert velocity == pytest.approx([0, -0.981, 0], abs=1e-6)
    assert specific_force == pytest.approx([0, 0, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pose": [("spun", 0)]}, "--pose: 'spun' matches no joint. Did you mean 'spin'"),
        ({"pose": [("spin", 31)]}, "outside the limits of 'spin', -30 to 30"),
        ({"height": 1}, "--floating-base"),
    ],
)
def test_bad_options_are_named(flywheel, options, message):
    with pytest.raises(UserError, match=message):
        build(flywheel, **options)


def test_a_simulation_that_blows_up_stops_and_leaves_no_file(flywheel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    robot = build(flywheel)
    robot.effort[:] = 1e30
    with pytest.raises(UserError, match="broke down"):
        robot.step()
    assert [path.name for path in tmp_path.iterdir()] == ["urdf"]
