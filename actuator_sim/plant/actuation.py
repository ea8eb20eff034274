"""What a compiled model says of each joint's actuator: the efforts that it can give, its damping and its rotor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_UNLIMITED = np.array([-np.inf, np.inf])
_ON_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))


def effort_limits(physics: Any) -> Array:
    """Return rows of the least and the most effort [N·m or N] for every joint. Each range holds 0.

    It is the sum of what the joint's actuators can give, directly or through a fixed tendon, within the joint's own
    ``actuatorfrcrange``, which is also where a URDF's effort limit is kept.
    """
    sums: dict[int, Array] = {}
    for joint, efforts in _actuator_efforts(physics):
        sums[joint] = sums.get(joint, 0) + efforts
    limits = [
        _within(sums.get(joint, _UNLIMITED), physics.jnt_actfrclimited[joint], physics.jnt_actfrcrange[joint])
        for joint in range(physics.njnt)
    ]
    least, most = np.transpose(limits)
    return np.array([np.minimum(least, 0), np.maximum(most, 0)])


def has_rotor(physics: Any) -> NDArray[np.bool_]:
    """Return whether each joint may have a motor: in a model with actuators, only those that one drives directly."""
    driven = physics.actuator_trnid[np.isin(physics.actuator_trntype, _ON_JOINT), 0]
    return np.isin(np.arange(physics.njnt), driven) if physics.nu else np.ones(physics.njnt, bool)


def commands(physics: Any) -> dict[int, str | None]:
    """Return the joints that an actuator drives, each with "position" or "velocity" where it is a servo of that."""
    found: dict[int, str | None] = {joint: None for joint, _ in _actuator_efforts(physics)}
    servos = np.isin(physics.actuator_trntype, _ON_JOINT) & (
        physics.actuator_biastype == int(mujoco.mjtBias.mjBIAS_AFFINE)
    )
    for column, command in ((2, "velocity"), (1, "position")):
        joints = physics.actuator_trnid[servos & (physics.actuator_biasprm[:, column] < 0), 0]
        found |= dict.fromkeys(joints.tolist(), command)
    return found


def couplings(physics: Any) -> NDArray[np.intp]:
    """Return the equality constraints by which one joint follows another, as a URDF's mimic joint does."""
    on_joints = physics.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)
    return np.flatnonzero(on_joints & (physics.eq_obj2id >= 0) & physics.eq_active0)


def move_to_joints(physics: Any) -> None:
    """Move the damping and armature that newer MJCF files can give an actuator to its joint, to the same effect."""
    for name in ("damping", "armature"):
        for actuator, value in enumerate(values := getattr(physics, f"actuator_{name}", [])):
            if physics.actuator_trntype[actuator] in _ON_JOINT:
                dof = physics.jnt_dofadr[physics.actuator_trnid[actuator, 0]]
                getattr(physics, f"dof_{name}")[dof] += value * _gear(physics, actuator) ** 2
                values[actuator] = 0


def _actuator_efforts(physics: Any) -> Iterator[tuple[int, Array]]:
    """Yield a joint, and a range of effort that an actuator or a tendon gives it."""
    tendons: dict[int, Array] = {}
    for actuator, (target, _) in enumerate(physics.actuator_trnid.tolist()):
        group = int(physics.actuator_group[actuator])
        if group >= 0 and int(physics.opt.disableactuator) >> group & 1:
            continue
        forces = _scaled(_force_range(physics, actuator), _gear(physics, actuator))
        if physics.actuator_trntype[actuator] in _ON_JOINT:
            yield target, forces
        elif physics.actuator_trntype[actuator] == int(mujoco.mjtTrn.mjTRN_TENDON):
            tendons[target] = tendons.get(target, 0) + forces
    for tendon, forces in tendons.items():
        forces = _within(forces, physics.tendon_actfrclimited[tendon], physics.tendon_actfrcrange[tendon])
        for wrap in physics.tendon_adr[tendon] + np.arange(physics.tendon_num[tendon]):
            if physics.wrap_type[wrap] == int(mujoco.mjtWrap.mjWRAP_JOINT):
                yield int(physics.wrap_objid[wrap]), _scaled(forces, physics.wrap_prm[wrap])


def _force_range(physics: Any, actuator: int) -> Array:
    """A motor's control is its force, so ``ctrlrange`` bounds that. A servo's is a target, and bounds no force."""
    forces = _UNLIMITED
    gain, bias, dynamics = (getattr(physics, f"actuator_{kind}type")[actuator] for kind in ("gain", "bias", "dyn"))
    if gain == int(mujoco.mjtGain.mjGAIN_FIXED) and bias == int(mujoco.mjtBias.mjBIAS_NONE):
        control = _row(physics, "actuator_ctrladr", actuator)
        clamped = not physics.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
        if clamped and dynamics != int(mujoco.mjtDyn.mjDYN_INTEGRATOR):
            forces = _within(forces, physics.actuator_ctrllimited[control], physics.actuator_ctrlrange[control])
        forces = _within(forces, physics.actuator_actlimited[actuator], physics.actuator_actrange[actuator])
        forces = _scaled(forces, physics.actuator_gainprm[actuator, 0])
    return _within(forces, physics.actuator_forcelimited[actuator], physics.actuator_forcerange[actuator])


def _gear(physics: Any, actuator: int) -> float:
    return float(physics.actuator_gear[_row(physics, "actuator_outadr", actuator), 0])


def _row(physics: Any, addresses: str, actuator: int) -> int:
    """In newer versions an actuator can have several controls and outputs, whose first rows ``addresses`` holds."""
    return int(getattr(physics, addresses)[actuator]) if hasattr(physics, addresses) else actuator


def _within(span: Array, limited: bool, bounds: Array) -> Array:
    return np.clip(span, *bounds) if limited else span


def _scaled(span: Array, factor: float) -> Array:
    return np.sort(span * factor) if factor else np.zeros(2)
