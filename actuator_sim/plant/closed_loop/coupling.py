"""Joins a pipeline to its bodies: the arrays that the kernels share with the host, and their launches."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.errors import UserError, suggest
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.handover import can_shift, shift_positions
from actuator_sim.pipeline.runner import capture
from actuator_sim.plant.closed_loop import kernels
from actuator_sim.plant.closed_loop.bodies import Bodies
from actuator_sim.plant.closed_loop.job import Job
from actuator_sim.plant.controller import Array, RobotState
from actuator_sim.plant.robot import Robot
from actuator_sim.plant.upright import Stance, least_height

TARGETS = {"position": "target_position", "velocity": "target_velocity", "effort": "feedforward"}
"""The array that each of a command's targets goes to."""
_STATE = [field.name for field in fields(RobotState)][1:]


class _Shared:
    """Arrays of float64 in one block, as ``views`` on the host and ``arrays`` on the device."""

    def __init__(self, shapes: Mapping[str, tuple[int, int]], device: Any) -> None:
        starts = list(accumulate(map(math.prod, shapes.values()), initial=0))
        self._host = wp.zeros(starts[-1], dtype=wp.float64, device="cpu", pinned=device.is_cuda)
        self._device = wp.zeros_like(self._host, device, pinned=False) if device.is_cuda else self._host
        self.views: dict[str, Array] = {}
        self.arrays: dict[str, Any] = {}
        for start, (name, shape) in zip(starts, shapes.items(), strict=False):
            self.views[name] = self._host.numpy()[start : start + math.prod(shape)].reshape(shape)
            self.arrays[name] = wp.array(ptr=self._device.ptr + 8 * start, shape=shape, dtype=wp.float64, device=device)

    def upload(self) -> None:
        if self._device is not self._host:
            wp.copy(self._device, self._host)

    def download(self) -> None:
        if self._device is not self._host:
            wp.copy(self._host, self._device)
            wp.synchronize_stream(self._device.device)


def joint_columns(robot: Robot, names: Sequence[str], job: Job) -> list[int]:
    """Return the place of each of the parameters' joints among the model's."""
    if not names:
        raise UserError(f"{job.given.source} has no joints for a controller to drive")
    places = {name: number for number, name in enumerate(robot.joints)}
    if missing := [name for name in names if name not in places]:
        more = f", nor {len(missing) - 1} more of the parameters' joints" * (len(missing) > 1)
        raise UserError(f"{job.scene.model} has no joint '{missing[0]}'{more}. {suggest(missing[0], robot.joints)}")
    return [places[name] for name in names]


class Coupling:
    """Write ``orders`` and `send` them, run ticks, then `look` and read ``seen``. `kernels.Wiring` has their names."""

    def __init__(self, job: Job, robot: Robot, pipeline: Pipeline, bodies: Bodies) -> None:
        self._pipeline, self._bodies, self._device = pipeline, bodies, pipeline.device
        self.dt, self.columns = 1 / pipeline.config.settings.rate, joint_columns(robot, pipeline.joint_names, job)
        joints, batteries, worlds = pipeline.outputs.effort.shape, pipeline.outputs.voltage.shape, pipeline.worlds
        self._orders = _Shared(dict.fromkeys((*TARGETS.values(), "origin"), joints), self._device)
        widths = [joints[1]] * 3 + [3, 4, 3, 3] + [batteries[1]] * 2
        shapes = {name: (worlds, width) for name, width in zip(_STATE, widths, strict=True)}
        events = worlds, kernels.WATCHED + len(job.requirements)
        self._seen = _Shared({"news": (1, 1), "events": events, **shapes}, self._device)
        self.orders, self.seen = self._orders.views, self._seen.views
        self._state = [self.seen[name] for name in _STATE]
        for name in TARGETS.values():
            self.orders[name][:] = math.nan
        self.seen["events"][:], self.seen["base_orientation"][:, 0] = math.inf, 1
        self._seen.upload()
        self.send = self._orders.upload
        self.send()

        self.base = _base(robot, job)
        self._can_shift = can_shift(pipeline)
        wiring: Any = kernels.Wiring()
        self.wiring = wiring
        wiring.dt, wiring.places = self.dt, self._places(robot)
        wiring.body_of, wiring.parted = bodies.body_of, bodies.parted
        full = partial(wp.full, device=self._device)
        wiring.ticks, wiring.looks = full(worlds, 0, wp.int32), full(worlds, 0, wp.int32)
        wiring.earlier_velocity, wiring.zigzags = full(joints, 0.0), full(joints, 0, wp.int32)
        wiring.position_errors = wp.zeros(joints, dtype=kernels.ErrorSums, device=self._device)
        wiring.speed_errors = wp.zeros_like(wiring.position_errors)
        wiring.peak_error, wiring.peak_cut, wiring.peak_tilt = (
            full(joints, 0.0),
            full(joints, 0.0),
            full((worlds, 1), 0.0),
        )
        wiring.lowest_height, wiring.lowest_charge = full((worlds, 1), math.inf), full(batteries, math.inf)
        for name in vars(kernels.Wiring)["vars"]:
            if name.startswith(("in_", "out_")):
                setattr(wiring, name, self.of_pipeline(name.partition("_")[2]))
        for name, array in (self._orders.arrays | self._seen.arrays).items():
            setattr(wiring, name, array)
        self._watches: list[tuple[Any, ...]] = []
        self._written: dict[str, bytes] = {}
        self._looks: dict[bool, Callable[[], None]] = {}

    def of_pipeline(self, name: str) -> Any:
        """Return one of the pipeline's inputs or outputs, as a device array with a row for each world."""
        inputs, outputs = self._pipeline.device_inputs, self._pipeline.device_outputs
        return getattr(inputs if hasattr(inputs, name) else outputs, name)

    def write_input(self, name: str, values: NDArray[Any]) -> None:
        """Give all worlds one row of another of the pipeline's inputs, such as ``status`` or ``inputs/NAME``."""
        if self._written.get(name) != (row := values.tobytes()):
            self._written[name], layout = row, self._pipeline.layout
            custom = name.removeprefix("inputs/")
            view = getattr(layout.inputs, name) if custom == name else layout.custom_inputs[custom]
            view[:] = values
            if self._pipeline.options.staged:
                (layout.arrays[name] if custom == name else layout.custom_input(custom)).assign(view.ravel())

    def watch(self, number: int, values: Any, columns: Sequence[int], sign: float, most: float) -> None:
        """Have each `tick` run `kernels.watch` for the requirement of this number."""
        chosen = wp.array(columns, dtype=wp.int32, device=self._device)
        self._watches.append((values, chosen, sign, most, kernels.WATCHED + number))

    def tick(self) -> None:
        """Launch one tick's kernels, from the bodies' state to their efforts."""
        self._launch(kernels.sense, self._bodies.qpos, self._bodies.qvel)
        self._pipeline.launch(self.dt)
        self._launch(kernels.act, self._bodies.qfrc_applied)
        for arguments in self._watches:
            self._launch(kernels.watch, *arguments)

    def look(self, judging: bool = True) -> None:
        """Bring ``seen`` up to date. Without ``judging`` that changes nothing of the run."""
        if judging in self._looks:
            self._looks[judging]()
        else:
            work = partial(self._launch, kernels.observe, self.base, self._bodies.qpos, self._bodies.qvel, judging)
            work()
            self._looks[judging] = capture(work, self._device)
        self._seen.download()

    def state(self, time: float) -> RobotState:
        """Return a copy of what the last `look` saw."""
        return RobotState(time, *map(np.ndarray.copy, self._state))

    def follow_far_joints(self, running: NDArray[np.bool_]) -> None:
        """Move the origin of each joint that has turned far by whole turns, since float32 would lose its angle."""
        away = self.seen["position"] - self.orders["origin"]
        if (far := self._can_shift & running[:, None] & (np.abs(away) > kernels.FAR)).any():
            shift = np.where(far, math.tau * np.rint(away / math.tau), 0.0)
            shift_positions(self._pipeline, shift)
            self.orders["origin"] += shift
            self.send()

    def _launch(self, kernel: Any, *arguments: Any) -> None:
        wp.launch(kernel, self._pipeline.worlds, [self.wiring, *arguments], device=self._device)

    def _places(self, robot: Robot) -> Any:
        places: Any = wp.zeros(len(self.columns), dtype=kernels.JointPlace, device="cpu").numpy().copy()
        places["coordinate"], places["dof"] = robot.coordinates[self.columns], robot.dofs[self.columns]
        places["least"], places["most"] = robot.effort_limits[:, self.columns]
        places["wraps"] = np.isin(self._pipeline.joint_names, self._pipeline.config.settings.continuous_joints)
        places["can_shift"] = self._can_shift
        return wp.array(places, dtype=kernels.JointPlace, device=self._device)


def _base(robot: Robot, job: Job) -> Any:
    base: Any = kernels.Base()
    base.coordinate, base.max_tilt, base.min_height = -1, job.max_tilt, -math.inf
    if (joint := robot.base_joint) is None:
        return base
    stance = Stance(robot)
    base.coordinate, base.dof = int(robot.physics.jnt_qposadr[joint]), int(robot.physics.jnt_dofadr[joint])
    base.up, base.centre = wp.vec3d(*stance.up), wp.vec3d(*stance.centre)
    base.to_world = wp.quatd(*robot.floor_orientation[[1, 2, 3, 0]])
    base.floor, base.min_height = stance.floor, least_height(stance.standing, job.min_height)
    return base
