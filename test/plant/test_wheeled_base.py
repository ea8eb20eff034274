"""The example rover on a slope, against its closed form: with the node and the plant, and under `run`."""

import math
import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml
from recordings import twist, write_bag

import actuator_sim
from actuator_sim import cli
from actuator_sim.errors import UserError
from actuator_sim.plant.controller import load_controller

ROOT = Path(__file__).parents[2]
ROVER = ROOT / "docs/example/rover"
FILES = ROVER / "rover.yaml", ROVER / "rover.xml"
CREEP = 0.015  # the share by which wheels slip on MuJoCo's soft floor, at most


def cruising_speed(charge):
    current = 20 * 9.81 * math.sin(math.radians(10)) * 0.1 / (2 * 2)
    rest = 6 * np.interp(charge, np.linspace(0, 1, 6), [3.0, 3.45, 3.6, 3.7, 3.9, 4.2])
    return min(1.0, 0.1 * (rest - 2 * current * 6 * 0.04 - current * 3) / 2)


@pytest.mark.parametrize("charge", [1, 0.15])
def test_under_run_it_climbs_as_fast_as_its_pack_allows(charge):
    speeds = []

    class Watched(load_controller(f"{ROVER}/to_goal.py:ToGoal")):
        def __call__(self, state):
            speeds.append(state.base_linear_velocity[0, 0])
            return super().__call__(state)

    result = actuator_sim.run(*FILES, Watched, 10, slope=10, set={"initial_state_of_charge": charge})
    print(f"run at {charge:.0%}: {speeds[200]:.3f} m/s, for {cruising_speed(charge):.3f}")
    assert speeds[200] == pytest.approx(cruising_speed(charge), rel=CREEP)
    assert result.base_position[:2] == pytest.approx([6, 0], abs=0.06) and abs(speeds[-1]) < 0.02


def test_the_manuals_runs_pass_on_a_full_pack_only(monkeypatch):
    monkeypatch.chdir(ROVER)
    block = re.search("```sh\n(.*?)```", (ROOT / "docs/how-to/wheeled-bases.md").read_text(), re.DOTALL)[1]
    assert [cli.main(shlex.split(line)[1:]) for line in block.replace("\\\n", "").splitlines()] == [0, 3]


def test_recorded_twists_drive_it_round_a_circle_and_their_silence_stops_it(tmp_path):
    twists = [(number / 10, "/cmd_vel", twist(0.25, 0.5)) for number in range(59)]
    bag = write_bag(tmp_path / "bag", [*twists, (8, "/cmd_vel", twist(0, 0))])
    assert actuator_sim.run(*FILES, follow=bag).base_position[:2] == pytest.approx([0, 1], abs=0.05)


def test_a_sweep_refuses_to_vary_wheels_that_the_model_has_fixed():
    with pytest.raises(UserError, match="the model's wheels would stay"):
        actuator_sim.sweep(*FILES, f"{ROVER}/to_goal.py:ToGoal", 1, vary={"wheel_radius": [0.1, 0.2]})


@contextmanager
def on_ros(folder, charge, *options, node_options=()):
    """Yield a bench with the node and the plant, and the environment for a controller."""
    pytest.importorskip("rclpy")
    from node_harness import Bench

    parameters = yaml.safe_load(FILES[0].read_text())["/**"]["ros__parameters"]
    changes = ["-p", "use_sim_time:=true", "-p", f"batteries.main.initial_state_of_charge:={charge:f}", *node_options]
    bench = Bench(folder, parameters, changes)
    paths = os.pathsep.join((str(ROOT), os.environ.get("PYTHONPATH", "")))
    environment = os.environ | {"ROS_DOMAIN_ID": str(bench.domain), "PYTHONPATH": paths, "ROS_LOG_DIR": str(folder)}
    command = ["timeout", "300", sys.executable, "-m", "actuator_sim", "plant", FILES[1], "--rate=500", *options]
    plant = subprocess.Popen(command, env=environment)
    try:
        yield bench, environment
    finally:
        plant.terminate()
        plant.wait()
        bench.close()


@pytest.mark.parametrize(("charge", "options"), [(1, []), (0.15, ["--params", FILES[0]])])
def test_over_ros_it_reaches_its_goal_by_odom_and_cmd_vel(tmp_path, charge, options):
    with on_ros(tmp_path, charge, "--slope=10", "--speed=0", "--command-period=0.05", *options) as (_, environment):
        said = subprocess.check_output([sys.executable, ROVER / "to_goal.py"], env=environment, text=True, timeout=240)
    print(f"ROS at {charge:.0%}: {said}")
    seconds, speed = map(float, re.findall(r"\d+\.\d+", said))
    assert speed == pytest.approx(cruising_speed(charge), rel=CREEP) and 0 < seconds - 6.1 / speed < 1.5


def test_one_trajectory_sets_a_waiting_plant_going(tmp_path):
    with on_ros(tmp_path, 1, "--speed=0", node_options=["-p", "actuators.wheels.drive.ki:=200"]) as (bench, _):
        from builtin_interfaces.msg import Duration
        from nav_msgs.msg import Odometry
        from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

        heard, publisher = bench.listen(Odometry, "odom", 1), bench.publisher(JointTrajectory, "joint_trajectory")
        bench.until(lambda: "ready" in bench.log and publisher.get_subscription_count() == 2)
        point = JointTrajectoryPoint(positions=[5.0, 5.0], velocities=[0.0, 0.0], time_from_start=Duration(sec=2))
        publisher.publish(JointTrajectory(joint_names=["left_wheel", "right_wheel"], points=[point]))
        bench.until(lambda: heard and heard[-1].pose.pose.position.x > 0.4)
        end = heard[-1].header.stamp.sec + 3
        bench.until(lambda: heard[-1].header.stamp.sec >= end)
        assert heard[-1].pose.pose.position.x == pytest.approx(0.5, abs=0.02)


def test_the_class_gets_the_base_from_the_node_over_ros(tmp_path):
    with on_ros(tmp_path, 1, "--speed=0", node_options=["-p", "state_timeout:=0.0"]) as (_, environment):
        command = [
            "controller",
            f"--controller={ROVER}/to_goal.py:ToGoal",
            "--duration=0.2",
            "--ros-args",
            "-r",
            "__ns:=/",
        ]
        subprocess.run([sys.executable, "-m", "actuator_sim", *command], env=environment, timeout=240, check=True)
