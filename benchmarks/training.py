"""Time a physics step of `actuator_sim.mjlab` beside mjlab's DC motor, on mjlab's Go1. It needs the extra ``mjlab``.

A step is all that mjlab does for its actuators: ``write_data_to_sim`` and ``update``. Both have the same gains, effort
limits and delay. mjlab's motor is a PD drive under a fixed torque-speed line. "The same motor" is that law in a
parameter file, and its efforts are checked against mjlab's. "Motor and pack" is a PD drive, a current limit, a motor's
circuit with its inductance, undervoltage trips, and a pack with two RC pairs whose bus is solved each tick.

On the CPU the figures are the CPU time of one core. With --all-cores they are wall time, which needs a quiet machine.
"""

from __future__ import annotations

import os
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import torch
import warp as wp
from mjlab.actuator import DcMotorActuatorCfg
from mjlab.asset_zoo.robots import get_go1_robot_cfg
from mjlab.scene import Scene, SceneCfg
from mjlab.sim import MujocoCfg, Simulation, SimulationCfg
from timing import Call, command_line, print_headings, print_row, ratios, spread, start, time_in_turn
from workload import battery, write_parameters

from actuator_sim.mjlab import replace_actuators

DT, NO_LOAD_SPEED, RESETS = 0.005, 30.0, 40
DELAYS = {"3 steps": (3, 3), "0 to 3 steps, drawn each step": (0, 3), "none": (0, 0)}
JOINTS = [f"{leg}_{link}_joint" for leg in ("FR", "FL", "RR", "RL") for link in ("hip", "thigh", "calf")]
_LINE = {"saturation_effort": [23.7, 23.7, 35.55] * 4, "velocity_limit": NO_LOAD_SPEED}
SAME, WITH_PACK = "the same motor", "motor and pack"
MODELS = {
    SAME: {"actuators": {"all": {"drive": {"kp": 1}, "clamping": {"dc_motor": _LINE}}}},
    WITH_PACK: {
        "actuators": {
            "hips": {"joints": ["*_hip_joint", "*_thigh_joint"], "preset": "unitree_go1"},
            "knees": {"joints": ["*_calf_joint"], "preset": "unitree_go1_knee"},
        },
        "batteries": {"main": battery(12)},
    },
}


def with_dc_motors(least: int, most: int) -> Any:
    """Return mjlab's Go1 with its two actuator configs as DC motors, which mjlab fuses into one."""
    robot = get_go1_robot_cfg()
    kept = ("target_names_expr", "stiffness", "damping", "effort_limit", "armature")
    motors = tuple(
        DcMotorActuatorCfg(
            **{name: getattr(cfg, name) for name in kept},
            saturation_effort=cfg.effort_limit,
            velocity_limit=NO_LOAD_SPEED,
            delay_min_lag=least,
            delay_max_lag=most,
        )
        for cfg in robot.articulation.actuators
    )
    return replace(robot, articulation=replace(robot.articulation, actuators=motors))


class Robots:
    """A robot in each world, on joints that differ and are near their targets."""

    def __init__(self, robot: Any, worlds: int, device: str) -> None:
        scene = Scene(SceneCfg(num_envs=worlds, entities={"robot": robot}), device)
        settings = SimulationCfg(nconmax=8, njmax=64, mujoco=MujocoCfg(timestep=DT))
        self.simulation = simulation = Simulation(num_envs=worlds, cfg=settings, spec=scene.spec, device=device)
        scene.initialize(simulation.mj_model, simulation.model, simulation.data)
        self.entity = scene["robot"]
        torch.manual_seed(0)
        position, velocity, error = torch.randn(3, worlds, len(JOINTS), device=device)
        self.entity.write_joint_state_to_sim(position, velocity)
        self.entity.set_joint_position_target(position + 0.1 * error)
        self._ids = torch.randperm(worlds, device=device)[:RESETS].sort().values

    def step(self) -> None:
        self.entity.write_data_to_sim()
        self.entity.update(DT)

    def reset(self) -> None:
        """Do what mjlab does when some episodes end, with ``dr.pd_gains`` among its events."""
        ids = self._ids
        self.entity.reset(ids)
        for one in self.entity.actuators:
            one.set_gains(ids, 0.9 * one.default_stiffness[ids], 0.9 * one.default_damping[ids])
        self.entity.write_data_to_sim()


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--worlds", type=int, default=4096)
    parser.add_argument("--all-cores", action="store_true")
    options = start(parser)
    device, wall = str(wp.get_device()), options.all_cores
    if not wall and device == "cpu":  # the clock is this thread's, so neither side may hand work to another
        torch.set_num_threads(1)
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

    def compare(model: str, what: str, *calls: Call) -> None:
        ours, theirs = time_in_turn([[call] for call in calls], "eager", wall=wall)
        print_row(model, what, spread(ours), spread(theirs), spread(ratios(theirs, ours)))

    print_headings("Ours is", "Delay", "ours µs", "mjlab's DC motor µs", "mjlab / ours")
    with tempfile.TemporaryDirectory() as folder:
        for (model, parameters), (delay, lags) in product(MODELS.items(), DELAYS.items()):
            file = Path(folder, "go1.yaml")
            write_parameters(file, {"joints": JOINTS, **parameters})
            robots = replace_actuators(with_dc_motors(*lags), file), with_dc_motors(*lags)
            ours, theirs = (Robots(robot, options.worlds, device) for robot in robots)
            compare(model, delay, ours.step, theirs.step)
            if model == SAME:
                torch.testing.assert_close(ours.simulation.data.ctrl[:], theirs.simulation.data.ctrl[:])
            elif delay == "3 steps":
                compare(model, f"{delay}: a reset of {RESETS} with new gains, and no step", ours.reset, theirs.reset)


if __name__ == "__main__":
    main()
