"""Changes to a pipeline that a running robot must not feel: a reset, a pause, and a new zero for its positions."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuator_sim.actuators.clamping.position_based import ClampingPositionBased
from actuator_sim.actuators.correction import set_out_from
from actuator_sim.actuators.drives import neural_laws as network
from actuator_sim.actuators.drives.base import DriveOutputSpace
from actuator_sim.actuators.drives.neural_base import DriveNeuralBase
from actuator_sim.actuators.faults import JointFaults
from actuator_sim.actuators.input_processors.backlash import InputProcessorBacklash
from actuator_sim.actuators.input_processors.delay import DelayLine
from actuator_sim.actuators.input_processors.encoder import InputProcessorEncoder
from actuator_sim.actuators.input_processors.quantization import InputProcessorQuantization
from actuator_sim.actuators.input_processors.slew import InputProcessorSlew
from actuator_sim.actuators.joint import level_after_reset
from actuator_sim.actuators.tick.last_values import LastValue
from actuator_sim.codegen.blocks import is_built_in
from actuator_sim.codegen.steps import Member
from actuator_sim.flags import LARGEST_POSITION
from actuator_sim.pipeline.joints import JointBatch
from actuator_sim.pipeline.pipeline import Pipeline, between_ticks

_POSITION_FIELDS: dict[type, dict[str, Any]] = {
    DelayLine: {"ring": np.s_[..., 0]},
    InputProcessorSlew: {"reached": np.s_[:]},
    JointFaults: {"frozen_at": np.s_[:], "last_position": np.s_[:]},
    DriveNeuralBase: {"memory": np.s_[:, network.POSITION]},
}
"""The state fields that remember a position, each with its entries that do."""
_ABSOLUTE_COLUMNS = {"position", "target_position"}
_MOST_TRIALS = 12


def reset_smoothly(pipeline: Pipeline) -> None:
    """Reset all worlds, as `Pipeline.reset` does, with no jump in effort.

    A joint that was off or ramping, or that the fresh pack and motors make stronger, goes on up the ramp from where
    it was. Any other acts in full, and keeps its integrator and its slewed target unless it misses a tick.
    A standing correction fades.
    """
    settings, batches = pipeline.config.settings, pipeline.joint_batches
    if settings.shadow:
        pipeline.reset()
        return
    pipeline.flush()
    kept = {state: state.numpy().copy() for batch in batches for state in _control_state(batch)}
    if settings.effort_output == "total":
        _lower_ramps(pipeline, kept)
    pipeline.reset()
    _restore(kept)
    for correction in (batch.correction.current for batch in batches if batch.correction):
        set_out_from(correction, kept[correction.last])


@between_ticks
def set_correction(pipeline: Pipeline, efforts: ArrayLike) -> None:
    """Make the correction fade or cross-fade from ``efforts`` [N·m], a number a joint: those that the robot has.

    With ``effort_output: total`` it does nothing.
    """
    efforts = np.broadcast_to(efforts, (pipeline.worlds, len(pipeline.joint_names)))
    for batch in pipeline.joint_batches:
        if batch.correction is not None:
            set_out_from(batch.correction.current, efforts[:, batch.columns].ravel())


@between_ticks
def restart_motion(pipeline: Pipeline) -> None:
    """Forget the motion so far, because the next state does not follow from it. Charge, heat and ramps stay."""
    pipeline.restart_control()
    if pipeline.config.settings.effort_source == "motion":  # its filter starts again once the joint has been off
        pipeline.inputs.enabled[:] = False
        pipeline.step(0.0)
        pipeline.inputs.enabled[:] = True


def can_shift(pipeline: Pipeline) -> NDArray[np.bool_]:
    """Return for each joint whether whole turns make no difference to it, so that `shift_positions` may take them."""
    free = np.ones(len(pipeline.joint_names), bool)
    for batch in pipeline.joint_batches:
        for part in batch.members:
            free[batch.columns] &= _ignores_turns(part, batch)
        for part in batch.actuator.input_processors:
            if isinstance(part, InputProcessorBacklash | InputProcessorEncoder) or not is_built_in(type(part)):
                free[batch.named_columns(part)] = False
    return free


@between_ticks
def shift_positions(pipeline: Pipeline, shift: ArrayLike) -> None:
    """Subtract ``shift`` [rad], of shape (joints,) or (worlds, joints), from every position that built-in parts keep.

    The caller subtracts the same from the positions and position targets that it writes from here on.
    """
    for batch in pipeline.joint_batches:
        by_slot = np.broadcast_to(np.asarray(shift, np.float64), pipeline.outputs.effort.shape)[
            :, batch.columns
        ].ravel()
        for member in batch.members.values() if by_slot.any() else ():
            _shift_member(member, by_slot)


def _control_state(batch: JointBatch) -> list[Any]:
    """Return the arrays that the present effort rests on, and that hold no commands."""
    actuator = batch.actuator
    slews = [part for part in actuator.input_processors if isinstance(part, InputProcessorSlew)]
    members = [batch.members[part] for part in (*slews, actuator.drive, actuator.friction) if part]
    members.append(batch.correction or batch.joint)
    return [getattr(member.current, name) for member in members for name in member.fields]


def _restore(kept: dict[Any, NDArray[Any]]) -> None:
    for array, values in kept.items():
        array.assign(values)


def _lower_ramps(pipeline: Pipeline, kept: dict[Any, NDArray[Any]]) -> None:
    """Put into ``kept`` the ramps' levels at which no joint is stronger after a reset than before it."""

    def trial() -> NDArray[np.float32]:
        _restore(kept)
        pipeline.step(0.0)
        pipeline.flush()
        return pipeline.outputs.effort.copy()

    pipeline.restart_control()  # so that all trials have the same noise and the same empty delay lines
    before, demand = trial(), pipeline.outputs.demanded_effort.copy()
    pipeline.reset()
    by_duty = np.zeros(len(pipeline.joint_names), bool)
    for batch in pipeline.joint_batches:
        by_duty[batch.columns] = batch.actuator.drive.output_space == DriveOutputSpace.DUTY
    share = np.ones_like(before)
    for _ in range(_MOST_TRIALS):  # under a limit, effort falls less than the level does
        for batch in pipeline.joint_batches:
            link, power = batch.joint.current.link_level, batch.joint.current.power_level
            # The link's ramp stands for both from here on, and the power's starts afresh.
            kept[link] = level_after_reset(kept[link], kept.pop(power, 1.0), share[:, batch.columns].ravel())
        after = trial()
        # Gains that the script sets back ask for another effort. A duty drive's demand also follows the charge.
        same_request = by_duty | (pipeline.outputs.demanded_effort == demand)
        stronger = same_request & (np.abs(after) > 1.001 * np.abs(before))
        if not stronger.any():
            return
        share = np.divide(before, after, out=np.ones_like(before), where=stronger)


def _ignores_turns(part: Any, batch: JointBatch) -> bool | NDArray[np.bool_]:
    if not is_built_in(type(part)) or (isinstance(part, LastValue) and part.signal in _ABSOLUTE_COLUMNS):
        return False
    if isinstance(part, ClampingPositionBased):
        return part.repeats and batch.continuous
    return not (isinstance(part, DriveNeuralBase) and _ABSOLUTE_COLUMNS.intersection(part.input_columns))


def _shift_member(member: Member, shift: NDArray[np.float64]) -> None:
    if isinstance(member.part, InputProcessorQuantization):
        member.part.shift_grid(shift)
    fields = next((fields for kind, fields in _POSITION_FIELDS.items() if isinstance(member.part, kind)), {})
    for name, entries in fields.items() if member.fields else ():
        array = getattr(member.current, name)
        host = array.numpy()
        positions = host[entries]
        positions[:] = np.where(np.abs(positions) <= LARGEST_POSITION, positions - shift, positions)  # not sentinels
        if not array.device.is_cpu:
            array.assign(host)
