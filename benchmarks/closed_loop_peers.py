"""Other ways to walk a policy in many worlds. Each function sets up, and returns the call that runs for a time [s]."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import warp as wp
from mujoco.batch import Batch

from actuator_sim import Pipeline
from actuator_sim.config.load import load_file
from actuator_sim.pipeline.runner import capture
from actuator_sim.plant.controller import RobotInfo, RobotState

Run = Callable[[float], Any]
_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


@dataclass(frozen=True)
class Walker:
    """A ``folder`` with model.xml and robot.yaml, whose joints are in the model's order, and its policy's class."""

    folder: Path
    policy: Any

    def model(self, actuators: str | None) -> tuple[Any, Any]:
        """Return the model and its first state, with a ``servo`` or a ``motor`` on each joint, or with neither."""
        spec = mujoco.MjSpec.from_file(str(self.folder / "model.xml"))
        for actuator in list(spec.actuators):
            spec.delete(actuator)
        for key in spec.keys:
            key.ctrl = []
        for joint, kp, kd in zip(self.joints(), *self.gains(), strict=True) if actuators else ():
            actuator = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            if actuators == "servo":
                actuator.set_to_position(kp=kp, kv=kd)
        model = spec.compile()
        mujoco.mj_resetDataKeyframe(model, data := mujoco.MjData(model), 0)
        return model, data

    def joints(self) -> list[str]:
        return list(load_file(self.folder / "robot.yaml").settings.joints)

    def gains(self) -> list[np.ndarray]:
        (group,) = load_file(self.folder / "robot.yaml").groups
        return [np.array(group.drive.column(name)) for name in ("kp", "kd")]

    def walking(self, worlds: int, timestep: float, read: Callable[[], Any], advance: Callable[..., None]) -> Run:
        """``read`` gives rows of qpos and qvel, and ``advance`` takes targets and a number of steps."""
        policy = self.policy(RobotInfo(self.joints(), worlds, []))
        steps = round(policy.period / timestep)

        def run(duration: float) -> Any:
            for call in range(round(duration / policy.period)):
                advance(policy(_state(call * policy.period, *read())), steps)
            return read()[0][:, :3].copy()

        return run


def _state(time: float, qpos: np.ndarray, qvel: np.ndarray) -> RobotState:
    turn = qpos[:, 3:7]
    if len(qpos) == 1:
        speed = np.empty((1, 3))
        mujoco.mju_rotVecQuat(speed[0], qvel[0, :3], turn[0] * (1, -1, -1, -1))
    else:
        twice = 2 * np.cross(qvel[:, :3], turn[:, 1:])
        speed = qvel[:, :3] + turn[:, :1] * twice + np.cross(twice, turn[:, 1:])
    return RobotState(time, qpos[:, 7:], qvel[:, 6:], None, qpos[:, :3], turn, speed, qvel[:, 3:6], None, None)


def bare_mujoco(walker: Walker, worlds: int) -> Run:
    """The floor: MuJoCo's own position actuators and no battery, a whole control period in each call, on one core."""
    model, data = walker.model("servo")
    if worlds == 1:
        rows, controls = (data.qpos[None], data.qvel[None]), data.ctrl[None]
    else:
        batch = Batch(model, worlds, 1)
        mujoco.mj_getState(model, data, batch.state[0], _STATE)
        batch.state[1:] = batch.state[0]
        rows, controls = (batch.qpos, batch.qvel), batch.ctrl

    def advance(targets: np.ndarray, steps: int) -> None:
        controls[:] = targets
        if worlds == 1:
            mujoco.mj_step(model, data, steps)
        else:
            batch.step(nstep=steps)

    return walker.walking(worlds, model.opt.timestep, lambda: rows, advance)


def _stacked(bodies: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([body.qpos for body in bodies]), np.array([body.qvel for body in bodies])


def plain_loop(walker: Walker, packs: dict[str, list[float]]) -> Run:
    """What a user would write: an ``MjData`` for each world, and one `Pipeline` with these values for all."""
    model, data = walker.model(None)
    worlds = len(next(iter(packs.values())))
    pipeline = Pipeline.from_yaml(walker.folder / "robot.yaml", worlds)
    for key, values in packs.items():
        pipeline.set(f"batteries.main.{key.removeprefix('main.')}", values)
    bodies = [copy.copy(data) for _ in range(worlds)]
    views = [(body, body.qpos[7:], body.qvel[6:], body.qfrc_applied[6:]) for body in bodies]
    inputs, efforts = pipeline.inputs, pipeline.outputs.effort

    def advance(targets: np.ndarray, steps: int) -> None:
        inputs.target_position[:] = targets
        for _ in range(steps):
            for world, (_, position, velocity, _) in enumerate(views):
                inputs.position[world], inputs.velocity[world] = position, velocity
            pipeline.step(model.opt.timestep)
            for (body, _, _, applied), effort in zip(views, efforts, strict=True):
                applied[:] = effort
                mujoco.mj_step(model, body)

    return walker.walking(worlds, model.opt.timestep, lambda: _stacked(bodies), advance)


def mujoco_warp_alone(walker: Walker, worlds: int, device: str = "cpu") -> Run:
    """MuJoCo Warp's captured step with its own position actuators, and no battery."""
    import mujoco_warp

    model, data = walker.model("servo")
    with wp.ScopedDevice(device):
        physics, state = mujoco_warp.put_model(model), mujoco_warp.put_data(model, data, nworld=worlds, njmax=128)
        mujoco_warp.forward(physics, state)
        step = capture(lambda: mujoco_warp.step(physics, state), wp.get_device())

    def advance(targets: np.ndarray, steps: int) -> None:
        state.ctrl.assign(targets.astype(np.float32))
        for _ in range(steps):
            step()

    def read() -> tuple[np.ndarray, np.ndarray]:
        return state.qpos.numpy().astype(float), state.qvel.numpy().astype(float)

    return walker.walking(worlds, model.opt.timestep, read, advance)


def bam_controller(walker: Walker, worlds: int) -> Run:
    """BAM's MuJoCo controller in each world, with its Go1 actuator and its simplest friction, and no battery."""
    from bam.actuators import actuators
    from bam.model import models
    from bam.mujoco import MujocoController

    model = walker.model("motor")[0]
    law = models["m1"]()
    law.set_actuator(actuators["unitree_go1"]())
    law.actuator.kp, law.actuator.damping = walker.gains()
    law.actuator.vin = 24.0  # which the controller reads, though this actuator has no use for it
    law.armature.value, law.friction_base.value = model.dof_armature[6:], model.dof_frictionloss[6:]
    law.max_torque.value, law.friction_viscous.value = 1e3, model.dof_damping[6:]
    joints, controllers = walker.joints(), []
    for _ in range(worlds):  # it writes its friction into the model
        own = copy.copy(model)
        controllers.append(MujocoController(law, joints, own, mujoco.MjData(own)))
        mujoco.mj_resetDataKeyframe(own, controllers[-1].mujoco_data, 0)
    bodies = [controller.mujoco_data for controller in controllers]

    def advance(targets: np.ndarray, steps: int) -> None:
        for controller, target in zip(controllers, targets, strict=True):
            controller.q_target = target
            for _ in range(steps):
                controller.update()
                mujoco.mj_step(controller.mujoco_model, controller.mujoco_data)

    return walker.walking(worlds, model.opt.timestep, lambda: _stacked(bodies), advance)
