"""The manual's soft spring, as a drive that launches a kernel of its own."""

import warp as wp

from actuator_sim.actuators import DriveBase


@wp.kernel
def soft_spring(
    q: wp.array[float],
    goal: wp.array[float],
    gravity: wp.array[float],
    q_at: wp.array[wp.uint32],
    goal_at: wp.array[wp.uint32],
    dof_at: wp.array[wp.uint32],
    stiffness: wp.array[float],
    limit: wp.array[float],
    effort: wp.array[float],
):
    i = wp.tid()
    effort[i] = limit[i] * wp.tanh(stiffness[i] * (goal[goal_at[i]] - q[q_at[i]]) / limit[i])
    if gravity:
        effort[i] += gravity[dof_at[i]]


class SoftSpring(DriveBase):
    custom_inputs = ("gravity",)
    ignores_dt = True  # so that a Pipeline may capture it

    @classmethod
    def resolve_arguments(cls, args):  # one joint's numbers
        if args["limit"] <= 0:
            raise ValueError("limit must be above 0")
        return {"stiffness": args.get("stiffness", 0.0), "limit": args["limit"]}

    def __init__(self, stiffness, limit):  # arrays, with an entry a joint
        self.stiffness, self.limit = stiffness, limit

    def compute(
        self, positions, velocities, target_pos, target_vel, feedforward,
        pos_indices, vel_indices, target_pos_indices, target_vel_indices,
        forces, state, dt, device=None, *, custom_inputs=None,
    ):  # fmt: skip
        arrays = [positions, target_pos, custom_inputs["gravity"], pos_indices, target_pos_indices, vel_indices]
        wp.launch(soft_spring, len(forces), [*arrays, self.stiffness, self.limit], [forces], device=device)
