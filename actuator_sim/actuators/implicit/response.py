"""How joints answer an impulse: one dense inverse mass matrix for each articulation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.int64]


class JointSpaceResponse:
    """The caller's inverse mass matrices [1/(kg·m²) or 1/kg], armature included. Keep them up to date with the pose.

    ``inverse_blocks`` has shape (articulations, n, n). A Warp array is used in place, so kernels may write it.
    Articulation a holds the ``dof_counts[a]`` degrees of freedom from ``dof_starts[a]`` on, in the top left corner
    of its block. By default each has n, and each follows the one before.

    With such a matrix A, an `Actuator` in implicit mode solves v' = v + h·A·(u − b), q' = q + h·v' and u = g(q', v')
    for its efforts u, up to 512 in one articulation. g is the drive's law through the effort clamps. b is the step's
    ``bias_force``, the gravity and Coriolis terms; with the true b, a joint at rest has its full stiffness.

        from types import SimpleNamespace
        import numpy as np
        import warp as wp
        from actuator_sim.actuators import Actuator, DrivePD, JointSpaceResponse
        arm = Actuator(wp.array([0, 1], dtype=wp.uint32), DrivePD(kp=wp.full(2, 5000.0), kd=wp.full(2, 2.0)))
        response = JointSpaceResponse(np.zeros((1, 2, 2)))  # one articulation of two degrees of freedom
        arm.set_effort_mode_implicit(response)
        state = SimpleNamespace(joint_q=wp.zeros(2), joint_qd=wp.zeros(2))
        control = SimpleNamespace(joint_target_q=wp.full(2, 0.01), joint_target_qd=wp.zeros(2), joint_f=wp.zeros(2))
        gravity = wp.array([3.0, 1.0], dtype=wp.float32)
        response.refresh_from_mass([[[0.06, 0.01], [0.01, 0.01]]])  # at each step, for the present pose
        arm.step(state, control, dt=0.005, bias_force=gravity)

    The solve does not see other actuators' efforts, nor the voltage and current limits of coupled joints. A step can be
    captured in a graph once it has run. Unlike newton 1.9's solve, this one takes motors and duty drives, and its
    clamps read the true velocity.
    """

    def __init__(
        self,
        inverse_blocks: wp.array3d[wp.float32] | ArrayLike,
        dof_starts: Sequence[int] | None = None,
        dof_counts: Sequence[int] | None = None,
        device: Any = None,
    ) -> None:
        if hasattr(inverse_blocks, "articulation_start"):
            raise ValueError(
                "JointSpaceResponse takes inverse mass matrices. For a Newton model, give the actuator "
                "newton.actuators.JointSpaceResponse(model), which computes them"
            )
        if not isinstance(inverse_blocks, wp.array):
            inverse_blocks = wp.array(_finite(inverse_blocks, "inverse_blocks"), dtype=wp.float32, device=device)
        shape = inverse_blocks.shape
        if len(shape) != 3 or shape[1] != shape[2] or 0 in shape or inverse_blocks.dtype != wp.float32:
            raise ValueError(f"inverse_blocks must be float32 of shape (articulations, n, n), not of shape {shape}")
        self.inverse_blocks = inverse_blocks
        self.dof_counts = _whole([shape[1]] * shape[0] if dof_counts is None else dof_counts, "dof_counts", shape[0])
        in_a_row = np.cumsum(self.dof_counts) - self.dof_counts
        self.dof_starts = _whole(in_a_row if dof_starts is None else dof_starts, "dof_starts", shape[0])
        if self.dof_counts.max() > shape[1]:
            raise ValueError(f"dof_counts holds {self.dof_counts.max()}, but the blocks have only {shape[1]} rows")
        order = np.lexsort((self.dof_counts, self.dof_starts))
        if np.any(np.diff(self.dof_starts[order]) < self.dof_counts[order][:-1]):
            raise ValueError("dof_starts and dof_counts put one degree of freedom in two articulations")

    def refresh_from_mass(self, mass_blocks: ArrayLike) -> None:
        """Invert mass matrices [kg·m² or kg], laid out like ``inverse_blocks``, on the host and store them in place."""
        mass = _finite(mass_blocks, "mass_blocks")
        if mass.shape != self.inverse_blocks.shape:
            raise ValueError(f"mass_blocks must have shape {self.inverse_blocks.shape}, not {mass.shape}")
        used = np.arange(mass.shape[1]) < self.dof_counts[:, None]
        corner = used[:, :, None] & used[:, None, :]
        mass = np.where(corner, mass, np.eye(mass.shape[1]))
        try:
            np.linalg.cholesky(mass)
        except np.linalg.LinAlgError:
            raise ValueError("mass_blocks holds a matrix that is not positive definite") from None
        self.inverse_blocks.assign((np.linalg.inv(mass) * corner).astype(np.float32))


def _finite(values: Any, name: str) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds a number that is not finite")
    return array


def _whole(values: Any, name: str, count: int) -> Numbers:
    array = np.asarray(values)
    if array.shape != (count,) or array.dtype.kind not in "iu" or array.min() < 0:
        raise ValueError(f"{name} must be {count} whole numbers, 0 or more, one for each block; not {values!r:.80}")
    return array.astype(np.int64)


@wp.kernel(enable_backward=False)
def _turn_wrenches(
    joints: wp.array[wp.int32],
    first_dofs: wp.array[wp.int32],
    parents: wp.array[wp.int32],
    parent_frames: wp.array[wp.transform],
    body_poses: wp.array[wp.transform],
    bias: wp.array[wp.float32],
) -> None:
    joint = joints[wp.tid()]
    turn = wp.transform_get_rotation(parent_frames[joint])
    if parents[joint] >= 0:
        turn = wp.transform_get_rotation(body_poses[parents[joint]]) * turn
    for first in range(first_dofs[joint], first_dofs[joint] + 6, 3):
        turned = wp.quat_rotate_inv(turn, wp.vec3(bias[first], bias[first + 1], bias[first + 2]))
        for axis in range(3):
            bias[first + axis] = turned[axis]


class Placement:
    """Where an actuator's slots lie in a response, which is a `JointSpaceResponse` or Newton's class of that name.

    Slot i is row ``rows[i]`` of block ``blocks[i]``. That block covers ``counts[i]`` degrees of freedom.
    """

    def __init__(self, response: Any, dofs: NDArray[Any], device: Any) -> None:
        self._device, self._model, self._floating = device, getattr(response, "model", None), None
        if not hasattr(response, "inverse_blocks") or not (self._model or hasattr(response, "dof_starts")):
            raise ValueError(f"response must be a JointSpaceResponse, not {type(response).__name__}")
        if response.inverse_blocks.device != device:
            raise ValueError(f"the response is on {response.inverse_blocks.device}, but the actuator is on {device}")
        dofs = dofs.astype(np.int64)
        starts, counts = self._read_model(dofs) if self._model else (response.dof_starts, response.dof_counts)
        order = np.lexsort((counts, starts))
        self.blocks = order[np.searchsorted(starts[order], dofs, side="right") - 1]
        self.rows, self.counts = dofs - starts[self.blocks], counts[self.blocks]
        if len(outside := dofs[(self.rows < 0) | (self.rows >= self.counts)]):
            raise ValueError(f"degree of freedom {outside[0]} is not in an articulation of the response")
        self._dof_count = int(self._model.joint_dof_count if self._model else (starts + counts).max())

    def local_bias(self, bias_force: Any, sim_state: Any, velocities: Any) -> Any:
        """Check a bias force, indexed like the state's ``velocities``, and return it in the response's frames."""
        if not isinstance(bias_force, wp.array):
            raise TypeError(f"bias_force must be a wp.array, not {type(bias_force).__name__}")
        dofs = max(len(velocities), self._dof_count)
        if bias_force.shape != (dofs,) or bias_force.dtype != wp.float32:
            raise ValueError(
                f"bias_force must be float32 with an entry for each degree of freedom, {dofs}; "
                f"it is {bias_force.dtype.__name__} of shape {bias_force.shape}"
            )
        if bias_force.device != self._device:
            raise ValueError(f"bias_force is on {bias_force.device}, but the actuator is on {self._device}")
        if self._floating is None:
            return bias_force
        # Newton gives a floating joint's wrench in the world's frame, and its response in the parent's.
        model: Any = self._model
        wp.copy(self._turned, bias_force, count=self._dof_count)
        frames = [model.joint_qd_start, model.joint_parent, model.joint_X_p, sim_state.body_q]
        wp.launch(_turn_wrenches, len(self._floating), [self._floating, *frames, self._turned], device=self._device)
        return self._turned

    def _read_model(self, dofs: Numbers) -> tuple[Numbers, Numbers]:
        """Return each articulation's first degree of freedom and their number, from a Newton model."""
        model: Any = self._model
        first_dofs = model.joint_qd_start.numpy().astype(np.int64)
        freedoms, coordinates = np.diff(first_dofs), np.diff(model.joint_q_start.numpy())
        if len(turning := np.intersect1d(dofs, np.flatnonzero(np.repeat(freedoms != coordinates, freedoms)))):
            raise ValueError(
                f"the implicit mode needs one position coordinate per degree of freedom, but {turning[0]} "
                "belongs to a ball or free joint"
            )
        if len(floating := np.flatnonzero((freedoms == 6) & (coordinates == 7))):
            self._floating = wp.array(floating, dtype=wp.int32, device=self._device)
            self._turned = wp.zeros(int(model.joint_dof_count), device=self._device)
        count = model.articulation_count
        starts = first_dofs[model.articulation_start.numpy()[:count]]
        return starts, first_dofs[model.articulation_end.numpy()[:count]] - starts
