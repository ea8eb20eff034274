"""A body for each world, in MuJoCo on the CPU."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, Protocol

import mujoco
import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.pipeline.runner import capture
from actuator_sim.plant.actuation import Array
from actuator_sim.plant.robot import Robot

Worlds = NDArray[np.intp]
_STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)
_FIELDS = ("qpos", "qvel", "qfrc_applied", "xfrc_applied")
_BODIES_PER_THREAD = 4  # with fewer, waking a thread costs more than it saves


class Bodies(Protocol):
    """Copies of a `Robot`, as it stands. The first three are Warp arrays with a row for each world.

    ``body_of`` and ``parted`` are those of the kernels' `Wiring`.
    """

    qpos: Any
    qvel: Any
    qfrc_applied: Any
    body_of: Any
    parted: Any

    def stepper(self, tick: Callable[[], None], capturable: bool) -> Callable[[int], None]:
        """Return a call that runs a number of ticks. Each is ``tick``, which launches kernels, then the physics."""

    def push(self, forces: Array) -> None:
        """Set ``xfrc_applied``, of shape (links, 6), in all worlds."""

    def drop(self, worlds: Worlds) -> None:
        """Set ``body_of`` to -1 for worlds that have ended."""

    def broken(self) -> dict[int, str]:
        """Return the worlds still running whose physics has gone wrong, each with a few words on how."""


class MujocoBodies:
    """`Bodies` that are stepped on up to ``threads`` cores. A single world runs in the robot's own ``MjData``.

    Worlds start on one body, and a world gets its own only once its efforts differ. Until a pack limits a joint, it
    changes no effort, so most of a sweep's healthy packs never need one.
    """

    def __init__(self, robot: Robot, worlds: int, threads: int) -> None:
        self._robot, self._threads, self._errors = robot, threads, dict[int, str]()
        physics, data = robot.physics, robot.data
        if worlds == 1:
            views = {name: getattr(data, name).reshape(1, -1) for name in _FIELDS}
            self._warnings = data.warning.number[None]
            self._step: Callable[[], None] = partial(mujoco.mj_step, physics, data, robot.substeps)
        else:
            self._states = np.empty((worlds, mujoco.mj_stateSize(physics, _STATE)))
            self._warnings = np.zeros((worlds, len(data.warning)), np.int32)
            self._batch: Any = None
            if find_spec("mujoco.batch"):  # from 3.17 on
                from mujoco.batch import Batch

                self._batch = Batch(physics, worlds, min(threads, max(1, worlds // _BODIES_PER_THREAD)))
                self._states, self._warnings = self._batch.state, self._batch.warning[:, :, 1]
            mujoco.mj_getState(physics, data, self._states[0], _STATE)
            self._states[1:] = self._states[0]
            views = {name: self._states[:, _columns(physics, name)] for name in _FIELDS}
            self._step = self._step_many
        self._efforts, self._forces = views["qfrc_applied"], views["xfrc_applied"]
        self.qpos, self.qvel, self.qfrc_applied = (_shared(views[name]) for name in _FIELDS[:3])
        self.body_of, self.parted = wp.zeros(worlds, dtype=wp.int32, device="cpu"), wp.zeros(1, wp.int32, "cpu")
        self._body_of, self._parted = self.body_of.numpy(), self.parted.numpy().data
        self._stepped = np.zeros(1, np.int32)
        self._quiet = self._warnings.tobytes()

    def stepper(self, tick: Callable[[], None], capturable: bool) -> Callable[[int], None]:
        launch, step = capture(tick, wp.get_device("cpu")) if capturable else tick, self._step

        def advance(ticks: int) -> None:
            for _ in range(ticks):
                launch()
                try:
                    step()
                except mujoco.FatalError as error:
                    self._errors[0] = str(error)

        return advance

    def push(self, forces: Array) -> None:
        self._forces[:] = forces.ravel()

    def drop(self, worlds: Worlds) -> None:
        self._body_of[worlds] = -1
        running = np.flatnonzero(self._body_of >= 0)
        self._rehouse(running[self._body_of[self._body_of[running]] < 0])

    def broken(self) -> dict[int, str]:
        if not self._errors and self._warnings.tobytes() == self._quiet:
            return {}
        self._quiet, errors, self._errors = self._warnings.tobytes(), self._errors, {}
        for body in np.flatnonzero(self._warnings.any(axis=1)).tolist():
            errors[body] = mujoco.mjtWarning(int(self._warnings[body].argmax())).name
        return {world: errors[body] for world, body in enumerate(self._body_of.tolist()) if body in errors}

    def _step_many(self) -> None:
        if self._parted[0]:
            self._parted[0] = 0
            guests = np.flatnonzero((self._body_of >= 0) & (self._body_of != np.arange(len(self._body_of))))
            self._rehouse(guests[(self._efforts[guests] != self._efforts[self._body_of[guests]]).any(axis=1)])
        if self._batch is None or len(self._stepped) == 1:
            self._step_in_turn()
            return
        try:
            self._batch.step(self._stepped, self._robot.substeps)
        except mujoco.batch.SimulationError as error:
            self._errors |= {body: self._batch.error(body) for body in error.ids.tolist()}

    def _step_in_turn(self) -> None:
        physics, data, warnings = self._robot.physics, self._robot.data, self._robot.data.warning.number
        for body in self._stepped.tolist():
            mujoco.mj_setState(physics, data, state := self._states[body], _STATE)
            try:
                mujoco.mj_step(physics, data, self._robot.substeps)
            except mujoco.FatalError as error:
                self._errors[body] = str(error)
                mujoco.mj_resetData(physics, data)
            mujoco.mj_getState(physics, data, state, _STATE)
            if any(warnings.data):
                self._warnings[body] += warnings
                warnings[:] = 0

    def _rehouse(self, leaving: Worlds) -> None:
        """Give these worlds copies of their bodies: one for all that leave the same body with the same efforts."""
        hosts: dict[tuple[int, bytes], int] = {}
        for world, body in zip(leaving.tolist(), self._body_of[leaving].tolist(), strict=True):
            efforts = self._efforts[world].copy()
            self._body_of[world] = host = hosts.setdefault((body, efforts.tobytes()), world)
            if host == world:
                self._states[world], self._warnings[world] = self._states[body], self._warnings[body]
                self._efforts[world] = efforts
        self._stepped = np.flatnonzero(self._body_of == np.arange(len(self._body_of))).astype(np.int32)


def _columns(physics: Any, name: str) -> slice:
    """Return where a field is in a state, whose fields follow each other in the order of their bits."""
    bit = int(getattr(mujoco.mjtState, f"mjSTATE_{name.upper()}"))
    first = mujoco.mj_stateSize(physics, _STATE & (bit - 1))
    return slice(first, first + mujoco.mj_stateSize(physics, bit))


def _shared(view: Array) -> Any:
    """Return a Warp array on the same memory."""
    return wp.array(ptr=view.ctypes.data, shape=view.shape, strides=view.strides, dtype=wp.float64, device="cpu")
