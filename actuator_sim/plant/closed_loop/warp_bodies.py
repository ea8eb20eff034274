"""A body for each world in MuJoCo Warp, on the pipeline's device and in one graph with its tick."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import mujoco
import numpy as np
import warp as wp

from actuator_sim.codegen.kernel_cache import despite_cache_problems
from actuator_sim.errors import UserError
from actuator_sim.flags import LARGEST_VELOCITY
from actuator_sim.pipeline.runner import capture, compile_notice
from actuator_sim.plant.actuation import Array
from actuator_sim.plant.closed_loop.bodies import Worlds
from actuator_sim.plant.robot import Robot

try:
    import mujoco_warp
    from mujoco_warp import OverflowType
except ModuleNotFoundError as error:
    raise UserError(f"{error}: install actuator_sim with the extra [mujoco-warp], on Python 3.11 or later") from None

wp.set_module_options({"enable_backward": False})

_FIRST_SIZES = {"nconmax": 48, "njmax": 64}  # a world's contacts and constraint rows
_LARGEST_SIZE = 1 << 16
_OVERFLOWS = {
    "nconmax": int(OverflowType.BROADPHASE | OverflowType.NARROWPHASE | OverflowType.CCD),
    "njmax": int(OverflowType.NEFC | OverflowType.NJMAX_NNZ),
}
_RUNAWAY = 1 << 30  # a bit of our own among a world's overflows
_FAILURES = {
    _RUNAWAY: "a speed grew without bound",
    int(OverflowType.HFIELD): "MuJoCo Warp lost contacts with the height field, which MuJoCo on the CPU may not",
    int(OverflowType.EPA_HORIZON): "MuJoCo Warp lost a contact between convex shapes, which MuJoCo on the CPU may not",
}
_NOTED = sum(_OVERFLOWS.values()) | sum(_FAILURES)
_CHANGING = ("qpos", "qvel", "qacc_warmstart", "time")
_FAR = 8.0  # periods from 0, past which a coordinate is brought back
_ON_THE_CPU = "Leave out --device and --physics to run it in MuJoCo on the CPU"


@wp.kernel
def _park(
    body_of: wp.array[wp.int32],
    start: wp.array[float],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    warm_start: wp.array2d[float],
    qfrc_applied: wp.array2d[float],
    overflow: wp.array[wp.int32],
) -> None:
    """Hold a world that has ended or diverged at its start, where it floods no buffer and holds up no solver."""
    world = wp.tid()
    for dof in range(qvel.shape[1]):
        if not wp.abs(qvel[world, dof]) < LARGEST_VELOCITY:
            overflow[world] = overflow[world] | _RUNAWAY
    if body_of[world] >= 0 and (overflow[world] & _RUNAWAY) == 0:
        return
    for coordinate in range(qpos.shape[1]):
        qpos[world, coordinate] = start[coordinate]
    for dof in range(qvel.shape[1]):
        qvel[world, dof] = 0.0
        warm_start[world, dof] = 0.0
        qfrc_applied[world, dof] = 0.0


@wp.kernel
def _recentre(
    periods: wp.array[wp.float64],
    near: wp.array2d[float],
    offset: wp.array2d[wp.float64],
    whole: wp.array2d[wp.float64],
) -> None:
    """Move whole periods of a far coordinate from MuJoCo Warp's float32 into ``offset``, and write out the sum."""
    world, coordinate = wp.tid()
    value, period = wp.float64(near[world, coordinate]), periods[coordinate]
    whole[world, coordinate] = offset[world, coordinate] + value
    if period > wp.float64(0.0) and wp.abs(value) > wp.float64(_FAR) * period:
        shift = period * wp.rint(value / period)
        near[world, coordinate] = float(value - shift)
        offset[world, coordinate] = offset[world, coordinate] + shift


class WarpBodies:
    """`Bodies` that each have a row of their own. Raises `UserError` for a model that MuJoCo Warp cannot run.

    Its buffers for contacts and constraints have fixed sizes. So the state is kept before each tick's physics, and if
    a buffer overflows, the physics is taken again from there with a larger one.
    """

    def __init__(self, robot: Robot, worlds: int, device: Any) -> None:
        self._device, self._substeps, self.sizes = wp.get_device(device), robot.substeps, dict(_FIRST_SIZES)
        self._physics, self._errors = _without_extras(robot.physics), dict[int, str]()
        with wp.ScopedDevice(self._device), compile_notice(), _refusing():
            self._model = despite_cache_problems(partial(mujoco_warp.put_model, self._physics))
            self._model.opt.warn_overflow = 0
            if hasattr(mujoco_warp, "DeterminismType"):  # which the release that mjlab pins lacks
                self._model.opt.deterministic = int(mujoco_warp.DeterminismType.ALL)
            self._data = data = mujoco_warp.make_data(self._physics, worlds, **self.sizes)
            self.qpos = wp.array(np.tile(robot.data.qpos, (worlds, 1)), dtype=wp.float64)
            self.qvel, self.qfrc_applied = data.qvel, data.qfrc_applied
            data.qpos.assign(self.qpos.numpy().astype(np.float32))
            data.qvel.assign(np.tile(robot.data.qvel, (worlds, 1)).astype(np.float32))
            self.body_of, self.parted = wp.array(np.arange(worlds), dtype=wp.int32), wp.zeros(1, wp.int32)
            self._body_of = np.arange(worlds, dtype=np.int32)
            self._start, self._periods = wp.array(robot.data.qpos, wp.float32), wp.array(_periods(robot), wp.float64)
            self._offset = wp.zeros_like(self.qpos)
            self._publish()
            changing = [self.qpos, self._offset, *(getattr(data, name) for name in _CHANGING)]
            self._kept = [(array, wp.clone(array)) for array in changing]
            self._overflow = wp.zeros(worlds, wp.int32, "cpu", pinned=self._device.is_cuda)
            self._bits = self._overflow.numpy()
            despite_cache_problems(self._step)  # some features are refused only here
            self._restore()

    def stepper(self, tick: Callable[[], None], capturable: bool) -> Callable[[int], None]:
        def work() -> None:
            with wp.ScopedDevice(self._device):
                if capturable:
                    tick()
                self._step()

        launch = capture(work, self._device)

        def advance(ticks: int) -> None:
            nonlocal launch
            for _ in range(ticks):
                if not capturable:
                    tick()
                launch()
                if self._noted() and self._attend():
                    launch = capture(work, self._device)

        return advance

    def push(self, forces: Array) -> None:
        self._data.xfrc_applied.assign(np.tile(forces.astype(np.float32), (len(self._body_of), 1, 1)))

    def drop(self, worlds: Worlds) -> None:
        self._body_of[worlds] = -1
        self.body_of.assign(self._body_of)

    def broken(self) -> dict[int, str]:
        errors, self._errors = self._errors, {}
        return {world: cause for world, cause in errors.items() if self._body_of[world] >= 0}

    def _step(self) -> None:
        """Queue one tick's physics."""
        data = self._data
        for array, kept in self._kept:
            wp.copy(kept, array)
        data.overflow.zero_()
        state = data.qpos, data.qvel, data.qacc_warmstart, data.qfrc_applied, data.overflow
        for _ in range(self._substeps):
            wp.launch(_park, len(self._body_of), [self.body_of, self._start, *state])
            mujoco_warp.step(self._model, data)
        self._publish()
        wp.copy(self._overflow, data.overflow)

    def _publish(self) -> None:
        wp.launch(_recentre, self.qpos.shape, [self._periods, self._data.qpos, self._offset, self.qpos])

    def _restore(self) -> None:
        for array, kept in self._kept:
            wp.copy(array, kept)

    def _noted(self) -> int:
        """Wait for the last step, and return the bits that matter of all worlds together."""
        if self._device.is_cuda:
            wp.synchronize_stream(self._device)
        return int(np.bitwise_or.reduce(self._bits)) & _NOTED

    def _attend(self) -> bool:
        """Take the last step again until it fits, and note the worlds that failed. Return whether a buffer grew."""
        grown = False
        while small := [name for name, bits in _OVERFLOWS.items() if self._noted() & bits]:
            self.sizes |= {name: 2 * self.sizes[name] for name in small}
            with wp.ScopedDevice(self._device), compile_notice():
                shared = {name: getattr(self._data, name) for name in (*_CHANGING, "qfrc_applied", "xfrc_applied")}
                self._data, grown = replace(self._larger_data(), **shared), True
                self._restore()
                self._step()
        for bit, cause in _FAILURES.items():
            for world in np.flatnonzero(self._bits & bit).tolist():
                self._errors.setdefault(world, cause)
        return grown

    def _larger_data(self) -> Any:
        needed = f"{self.sizes['nconmax']} contacts and {self.sizes['njmax']} constraints in each of its worlds"
        if max(self.sizes.values()) > _LARGEST_SIZE:
            raise UserError(f"MuJoCo Warp would need room for {needed}. {_ON_THE_CPU}")
        try:
            return mujoco_warp.make_data(self._physics, len(self._body_of), **self.sizes)
        except (MemoryError, RuntimeError) as error:
            raise UserError(f"MuJoCo Warp has no memory for {needed} ({error}). {_ON_THE_CPU}") from error


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (NotImplementedError, ValueError) as error:
        raise UserError(f"MuJoCo Warp cannot run this model: {str(error).rstrip('.')}. {_ON_THE_CPU}") from error


def _without_extras(physics: Any) -> Any:
    """Return a copy with no sensors, which nothing reads, and no sleep, whose state a repeated step would lose."""
    physics = copy.copy(physics)
    physics.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    physics.opt.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
    return physics


def _periods(robot: Robot) -> Array:
    """Return the shift [rad or m] of each coordinate that changes no force, or 0 if there is none.

    A wheel can be turned back by whole turns, and a robot that is alone on a level floor can be moved along it.
    """
    physics, periods = robot.physics, np.zeros(robot.physics.nq)
    if physics.neq or physics.ntendon or physics.nflex:
        return periods
    loose = (physics.jnt_limited == 0) & (physics.jnt_stiffness == 0)
    periods[physics.jnt_qposadr[loose & (physics.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE))]] = math.tau
    if (base := robot.base_joint) is not None and loose[base]:
        solid = (physics.geom_contype | physics.geom_conaffinity) != 0
        solid[physics.pair_geom1] = solid[physics.pair_geom2] = True
        others = solid & (physics.body_rootid[physics.geom_bodyid] != robot.root)
        level = (physics.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)) & (robot.data.geom_xmat[:, 8] == 1)
        if level[others].all():
            periods[physics.jnt_qposadr[base] :][:2] = 1.0
    return periods
