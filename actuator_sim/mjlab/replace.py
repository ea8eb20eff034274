"""Puts the joints of a parameter file on a pipeline, in a robot that mjlab already has actuators for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import mujoco
from mjlab.actuator import ActuatorCfg

from actuator_sim.config.overrides import Paths
from actuator_sim.errors import ConfigError
from actuator_sim.mjlab.actuator import PipelineActuatorCfg
from actuator_sim.mjlab.parameters import GAINS, file_config, paths
from actuator_sim.pipeline.runner import LOG
from actuator_sim.report.output import listing


def replace_actuators(
    robot: Any,
    parameters: Paths,
    *,
    set: Mapping[str, Any] | None = None,
    keep_gains: bool = True,
    statistics: bool = False,
    effort_range: bool = False,
) -> Any:
    """Return a copy of an ``EntityCfg`` in which the joints of the parameter files run on a pipeline.

    - ``robot`` is mjlab's ``EntityCfg``. Its joints keep their armature, friction and delay.
    - ``parameters`` is a parameter file, or several of which later ones override.
    - ``keep_gains`` also keeps their stiffness, damping and effort limit, for which the task's action scale was made.
      With ``False`` they get the file's.
    - ``set``, ``statistics`` and ``effort_range`` are as in `PipelineActuatorCfg`.

    Joints that the files lack keep mjlab's actuators and draw on no battery. A warning names them.
    """
    settings = dict(set or {})
    listed = file_config(parameters, settings).settings.joints
    spec = robot.spec_fn()  # which must outlive its joints
    joints = [joint.name.rpartition("/")[2] for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
    kept = [one.name for one in fields(ActuatorCfg)] + ([*GAINS, "effort_limit"] if keep_gains else [])
    common = {"parameters": paths(parameters), "set": settings, "statistics": statistics, "effort_range": effort_range}
    configs, taken, left = [], list[str](), list[str]()
    for cfg in robot.articulation.actuators if robot.articulation else ():
        patterns = cfg.target_names_expr if cfg.transmission_type == "joint" else ()
        matched = [joint for joint in joints if any(re.fullmatch(pattern, joint) for pattern in patterns)]
        ours, others = ([joint for joint in matched if (joint in listed) == wanted] for wanted in (True, False))
        taken, left = taken + ours, left + others
        if not ours:
            configs.append(cfg)
            continue
        given: dict[str, Any] = {name: value for name in kept if (value := getattr(cfg, name, None)) is not None}
        given |= common | _only(ours)
        configs.append(PipelineActuatorCfg(**given))
        if others:
            configs.append(replace(cfg, **_only(others)))
    if missing := [joint for joint in listed if joint not in taken]:
        problem = f"joints: the robot has no actuator for {listing(missing)}"
        raise ConfigError(problem + (f". It has one for {listing(left)}" if left else ""))
    if left:
        LOG.warning("joints: lacks %s, which keep mjlab's actuators and draw on no battery", listing(left))
    return replace(robot, articulation=replace(robot.articulation, actuators=tuple(configs)))


def _only(joints: Sequence[str]) -> dict[str, Any]:
    return {"target_names_expr": tuple(map(re.escape, joints))}
