"""A robot's model file and what is done to it, as ``plant``, ``run`` and ``sweep`` take them. It imports no MuJoCo."""

from __future__ import annotations

import glob
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actuator_sim.errors import UserError, suggest

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config
    from actuator_sim.plant.robot import Robot

Settings = Sequence[tuple[str, float]]
"""(shell pattern of joint names, value) pairs; later ones win."""

PAYLOAD_FORM = "LINK=KG[@X,Y,Z]"
PUSH_FORM = "TIME[:DURATION]=FX,FY,FZ[@LINK]"
PUSH_DURATION = 0.1
"""[s], unless another is given."""
STEEPEST = 90.0
"""Degrees of slope."""
_LARGEST = 1e9
_PER_JOINT = ("pose", "armature", "default_armature", "damping", "max_effort")


@dataclass(frozen=True)
class Payload:
    """A point ``mass`` [kg] on a link: at a ``place`` [m] in the link's frame, or else at its centre of mass."""

    link: str
    mass: float
    place: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.mass < _LARGEST:
            raise UserError(f"--payload {self.link}: {self.mass:g} is not a mass in kg")

    @classmethod
    def parse(cls, text: str) -> Payload:
        """Read a text such as ``gripper=0.3`` or ``trunk=2@0.1,0,0.05``."""
        problem = UserError(f"--payload {text:.80}: write {PAYLOAD_FORM}, in kg and m, such as gripper=0.3")
        if not (found := re.fullmatch(r"([^=]+)=([^@]+)(?:@(.+))?", text)):
            raise problem
        link, mass, place = found.groups()
        return cls(link.strip(), _numbers(mass, 1, problem)[0], _numbers(place, 3, problem) if place else None)


@dataclass(frozen=True)
class Push:
    """A ``force`` [N] in the world's frame on a link's centre of mass, by default the base's. Times are in s."""

    time: float
    force: tuple[float, ...]
    duration: float = PUSH_DURATION
    link: str | None = None

    def __post_init__(self) -> None:
        if not (self.time >= 0 and self.duration > 0):
            raise UserError("--push: its time must be 0 or more, and its duration more than 0")

    @classmethod
    def parse(cls, text: str) -> Push:
        """Read a text such as ``2=0,60,0`` or ``2:0.5=0,0,-10@hand``."""
        problem = UserError(f"--push {text:.80}: write {PUSH_FORM}, in s and N, such as 2=0,60,0")
        if not (found := re.fullmatch(r"([^:=]+)(?::([^=]+))?=([^@]+)(?:@(.+))?", text)):
            raise problem
        time, duration, force, link = found.groups()
        times = _numbers(f"{time},{duration or PUSH_DURATION}", 2, problem)
        return cls(times[0], _numbers(force, 3, problem), times[1], link and link.strip())


def _numbers(text: str, count: int, problem: UserError) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        raise problem from None
    if len(numbers) != count or not all(abs(number) < _LARGEST for number in numbers):
        raise problem
    return numbers


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Each field is the option of that name, which ``actuator_sim run --help`` explains."""

    model: Path
    floating_base: bool = False
    keyframe: str | None = None
    pose: Settings = ()
    height: float | None = None
    armature: Settings = ()
    default_armature: Settings = ()
    damping: Settings = ()
    max_effort: Settings = ()
    payload: Sequence[Payload] = ()
    push: Sequence[Push] = ()
    slope: float = 0.0
    xacro: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not abs(self.slope) <= STEEPEST:
            raise UserError(f"--slope: {self.slope:g} is not an angle from -{STEEPEST:g} to {STEEPEST:g} degrees")
        for name in _PER_JOINT[1:]:
            if bad := [value for _, value in getattr(self, name) if not 0 <= value < math.inf]:
                raise UserError(f"--{name.replace('_', '-')}: {bad[0]:g} is not a number of 0 or more")

    def robot(self, period: float, kp: Settings = (), kd: Settings = (), config: Config | None = None) -> Robot:
        """Load the model, for steps of ``period`` [s]. ``kp`` and ``kd`` are those of the robot's own PD.

        The robot is the tree of links that has the joints of ``config`` or, by default, the model's first joint.
        """
        from actuator_sim.plant.model import load_model
        from actuator_sim.plant.robot import Robot

        model = load_model(
            self.model,
            period=period,
            floating_base=self.floating_base,
            keyframe=self.keyframe,
            payloads=self.payload,
            pushed=[push.link for push in self.push if push.link],
            driven=config.settings.joints if config else (),
            xacro=self.xacro,
        )
        per_joint = {name: getattr(self, name) for name in _PER_JOINT}
        rotors = config.armatures() if config else {}
        of_motors = [(glob.escape(joint), rotors[joint]) for joint in model.joints if joint in rotors]
        per_joint["default_armature"] = [*of_motors, *self.default_armature]
        return Robot(model, period, height=self.height, kp=kp, kd=kd, pushes=self.push, slope=self.slope, **per_joint)


def several(given: Any) -> list[Any]:
    """Return an option that may be repeated as a list, though it was given once or not at all."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def make_scene(model: str | os.PathLike[str], **options: Any) -> Scene:
    """Return a scene from its fields by name, as Python or the command line gives them.

    A value for each joint may be one number or a dictionary by pattern. A payload may be a text or a dictionary of
    masses by link, and a push a text.
    """
    names = [field.name for field in fields(Scene)]
    if unknown := [name for name in options if name not in names]:
        raise UserError(f"there is no option '{unknown[0]}'. {suggest(unknown[0], names).partition(' Allowed')[0]}")
    for name in options.keys() & _PER_JOINT:
        given = options[name].items() if isinstance(options[name], Mapping) else several(options[name])
        options[name] = [one if isinstance(one, tuple) else ("*", one) for one in given]
    payloads = options.get("payload")
    if isinstance(payloads, Mapping):
        payloads = [Payload(link, mass) for link, mass in payloads.items()]
    options["payload"] = [one if isinstance(one, Payload) else Payload.parse(str(one)) for one in several(payloads)]
    options["push"] = [one if isinstance(one, Push) else Push.parse(str(one)) for one in several(options.get("push"))]
    options["xacro"] = several(options.get("xacro"))
    return Scene(model=Path(model), **options)
