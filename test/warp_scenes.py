"""Small models for the bodies in MuJoCo Warp, and checks that hold on any device."""

import mujoco
import numpy as np
import yaml

from actuator_sim.config.ros_yaml import gather
from actuator_sim.plant.closed_loop.job import Job, UserClass
from actuator_sim.plant.closed_loop.simulation import run_worlds
from actuator_sim.plant.closed_loop.warp_bodies import WarpBodies
from actuator_sim.plant.scene import Push, Scene

DT, MASS, INERTIA = 0.002, 2.0, 0.05
_STUDS = "".join(f'<geom size="0.01" pos="{x / 20} {y / 20} 0"/>' for x in range(-4, 4) for y in range(-4, 4))
SLED = f"""<mujoco><option timestep="{DT / 2}" {{}}/><worldbody><geom type="plane" size="0 0 1"/>
<body name="sled" pos="0 0 0.05"><freejoint/><inertial mass="{MASS - 0.5}" pos="0 0 0" diaginertia="1 1 1"/>{_STUDS}
<body><joint name="wheel" axis="0 0 1" armature="{INERTIA - 0.01}"/>
<inertial mass="0.5" pos="0 0 0" diaginertia="0.01 0.01 0.01"/></body></body></worldbody></mujoco>"""
"""A plate on 64 studs, more than the first buffers hold, with a flywheel on top."""
PARAMETERS = {
    "joints": ["wheel"],
    "rate": 1 / DT,
    "actuators": {"all": {"drive": {"kp": 5, "kd": 0.5}, "motor": {"kt": 0.5, "resistance": 1}}},
    "batteries": {"main": {"preset": "li_ion", "series_cells": 4, "cutoff_voltage": 3.0, "cutoff_delay": 0.01}},
}
CHARGE = "batteries.main.initial_state_of_charge"


class Turn:
    period = 0.01

    def __init__(self, robot):
        self.target = np.full((robot.worlds, 1), 0.5)

    def __call__(self, state):
        return self.target


def sled(folder, options="", **scene):
    (folder / "sled.xml").write_text(SLED.format(options))
    return Scene(model=folder / "sled.xml", **scene)


def sled_job(folder, scene=(), **options):
    (folder / "sled.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": PARAMETERS}}))
    given = gather([folder / "sled.yaml"])
    return Job(given=given, scene=sled(folder, **dict(scene)), commands=UserClass(Turn), duration=0.6, **options)


def check_overflow(folder, device):
    """The sled falls onto more contacts than there is room for, and lands as it does in MuJoCo."""
    robot = sled(folder, height=0.03).robot(DT)
    bodies = WarpBodies(robot, 3, device)
    first = dict(bodies.sizes)
    bodies.stepper(lambda: None, True)(60)
    mujoco.mj_step(robot.physics, robot.data, 60 * robot.substeps)
    assert robot.data.ncon > first["nconmax"] and robot.data.nefc > first["njmax"] and not bodies.broken()
    # One lost or doubled tick would be 1.2 mm at the impact.
    np.testing.assert_allclose(bodies.qpos.numpy(), np.tile(robot.data.qpos, (3, 1)), atol=2e-5)
    np.testing.assert_allclose(bodies.qvel.numpy(), np.tile(robot.data.qvel, (3, 1)), atol=2e-3)


def check_verdicts(folder, **back_end):
    """A full pack passes and an empty one cuts off, with MuJoCo's figures, through a push; and the run repeats."""
    worlds, scene = [{CHARGE: 0.9}, {CHARGE: 0.0001}], {"push": [Push(0.2, (40, 0, 0))]}
    expected = run_worlds(sled_job(folder, scene), worlds)
    results, again = (run_worlds(sled_job(folder, scene, **back_end), worlds) for _ in range(2))
    assert [one["passed"] for one in results] == [one["passed"] for one in expected] == [True, False]
    assert repr(results) == repr(again)
    for ours, theirs in zip(results, expected, strict=True):
        assert [one["cause"] for one in ours["failures"]] == [one["cause"] for one in theirs["failures"]]
        assert theirs["base_position"][0] > 0.05
        np.testing.assert_allclose(ours["base_position"], theirs["base_position"], atol=5e-3)  # the sled hops
        errors = [one["joints"]["wheel"]["tracking_error"] for one in (ours, theirs)]
        np.testing.assert_allclose(*errors, rtol=0.01)


def check_policy(folder, controller, charges, **back_end):
    """A walking policy passes and fails as in MuJoCo, and gets as far."""
    common = {"given": gather([folder / "robot.yaml"]), "scene": Scene(model=folder / "model.xml"), "duration": 3.0}
    worlds = [{CHARGE: charge} for charge in charges]
    expected, results = (
        run_worlds(Job(commands=UserClass(controller), **common, **options), worlds) for options in ({}, back_end)
    )
    assert [one["passed"] for one in results] == [one["passed"] for one in expected] == [True, False]
    assert results[1]["failures"][0]["cause"] == expected[1]["failures"][0]["cause"]
    assert expected[0]["base_position"][0] > 2
    np.testing.assert_allclose(results[0]["base_position"], expected[0]["base_position"], atol=0.05)
