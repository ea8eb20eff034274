"""Time a physics step of `actuator_sim.mjlab` beside mjlab's DC motor, on mjlab's Go1. It needs the extra ``mjlab``.

A step is all that mjlab does for its actuators: ``write_data_to_sim`` and ``update``. Both have the same gains, effort
limits and delay. mjlab's motor is a PD drive under a fixed torque-speed line. Ours is a PD drive, a current limit, a
motor's circuit with its inductance, undervoltage trips, and a pack with two RC pairs whose bus is solved each tick.
"""

from __future__ import annotations

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import yaml
from mjlab.actuator import DcMotorActuatorCfg
from mjlab.asset_zoo.robots import get_go1_robot_cfg
from mjlab.scene import Scene, SceneCfg
from mjlab.sim import MujocoCfg, Simulation, SimulationCfg
from timing import Call, command_line, print_headings, print_row, ratios, spread, start, time_in_turn
from workload import battery

from actuator_sim.mjlab import replace_actuators

DT = 0.005
DELAYS = {"3 steps": (3, 3), "0 to 3 steps, drawn each step": (0, 3), "none": (0, 0)}
PARAMETERS = {
    "joints": [f"{leg}_{link}_joint" for leg in ("FR", "FL", "RR", "RL") for link in ("hip", "thigh", "calf")],
    "actuators": {
        "hips": {"joints": ["*_hip_joint", "*_thigh_joint"], "preset": "unitree_go1"},
        "knees": {"joints": ["*_calf_joint"], "preset": "unitree_go1_knee"},
    },
    "batteries": {"main": battery(12)},
}


def with_dc_motors(least: int, most: int) -> Any:
    """Return mjlab's Go1 with its two actuator configs as DC motors, which mjlab fuses into one."""
    robot = get_go1_robot_cfg()
    kept = ("target_names_expr", "stiffness", "damping", "effort_limit", "armature")
    motors = tuple(
        DcMotorActuatorCfg(
            **{name: getattr(cfg, name) for name in kept},
            saturation_effort=cfg.effort_limit,
            velocity_limit=30.0,
            delay_min_lag=least,
            delay_max_lag=most,
        )
        for cfg in robot.articulation.actuators
    )
    return replace(robot, articulation=replace(robot.articulation, actuators=motors))


def stepper(robot: Any, worlds: int, device: str) -> Call:
    """Return a call that takes one step of the actuators, on joints that differ and are near their targets."""
    scene = Scene(SceneCfg(num_envs=worlds, entities={"robot": robot}), device)
    settings = SimulationCfg(nconmax=8, njmax=64, mujoco=MujocoCfg(timestep=DT))
    simulation = Simulation(num_envs=worlds, cfg=settings, spec=scene.spec, device=device)
    scene.initialize(simulation.mj_model, simulation.model, simulation.data)
    entity = scene["robot"]
    torch.manual_seed(0)
    position, velocity, error = torch.randn(3, worlds, 12, device=device)
    entity.write_joint_state_to_sim(position, velocity)
    entity.set_joint_position_target(position + 0.1 * error)

    def step() -> None:
        entity.write_data_to_sim()
        entity.update(DT)

    vars(step)["simulation"] = simulation
    return step


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--worlds", type=int, default=4096)
    options = start(parser)
    # The clock is this thread's, so neither side may hand work to another.
    torch.set_num_threads(1)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print_headings("Delay", "ours µs", "mjlab's DC motor µs", "mjlab / ours")
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "go1.yaml")).write_text(yaml.safe_dump({"/**": {"ros__parameters": PARAMETERS}}))
        for name, lags in DELAYS.items():
            robots = replace_actuators(with_dc_motors(*lags), file), with_dc_motors(*lags)
            ours, theirs = time_in_turn([[stepper(one, options.worlds, options.device)] for one in robots], "eager")
            print_row(name, spread(ours), spread(theirs), spread(ratios(theirs, ours)))


if __name__ == "__main__":
    main()
