"""A user's controller: what it is given, what it may return, and how it is loaded and called.

This module needs neither ROS nor MuJoCo. Positions are in rad or m, efforts in N·m or N, and times in s.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import math
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.machinery import PathFinder
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuator_sim.config.base import DifferentialBase
from actuator_sim.errors import UserError, suggest
from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY

Array = NDArray[np.float64]
ControllerClass = Callable[["RobotInfo"], Any]
_LARGEST = {"position": LARGEST_POSITION, "velocity": LARGEST_VELOCITY, "effort": 1e30, "kp": 1e30, "kd": 1e30}
_FORMS = "FILE.py:Class or package.module:Class"
_CONTROLLER_FOLDERS: set[str] = set()


@dataclass(frozen=True)
class RobotInfo:
    """What a controller is built with. It steers ``worlds`` copies of the robot at once."""

    joint_names: list[str]
    """In the order of the parameter ``joints``, which is that of every array's columns."""
    worlds: int
    """How many copies there are: one in a run, and many in a sweep."""
    battery_names: list[str]
    """In the order of the columns of ``voltage`` and ``state_of_charge``."""
    base: DifferentialBase | None = None
    """The parameters' ``base``, which turns a twist into the speeds of its ``wheels``."""


@dataclass(slots=True)
class RobotState:
    """What a controller is called with. The values have no noise, and the arrays are yours to keep or change."""

    time: float
    """In s. The first call is at 0, and each later one on the first tick at or after a multiple of ``period``."""
    position: Array
    """In rad or m; shape (worlds, joints)."""
    velocity: Array
    """In rad/s or m/s; shape (worlds, joints)."""
    effort: Array
    """What the joints got in the last tick, in N·m or N; shape (worlds, joints)."""
    base_position: Array
    """In m in the world, with z up, and 0 for a fixed base; shape (worlds, 3)."""
    base_orientation: Array
    """A quaternion (w, x, y, z) from the base's frame to the world's; shape (worlds, 4)."""
    base_linear_velocity: Array
    """In m/s, in the base's frame; shape (worlds, 3)."""
    base_angular_velocity: Array
    """In rad/s, in the base's frame; shape (worlds, 3)."""
    voltage: Array
    """On the bus, in V; shape (worlds, batteries)."""
    state_of_charge: Array
    """0 to 1, or NaN for a source that has no capacity; shape (worlds, batteries)."""


class Targets(NamedTuple):
    """What a controller returns to command more than positions. It holds until the next call.

    Each field has the shape (worlds, joints), or is one number for all. The gains may also have one value a joint.
    A target that is left out is not commanded, and a gain that is left out keeps its value.

    A PD drive still damps a joint that has no velocity target, so pure torque control is
    ``Targets(effort=torques, kd=0)``.
    """

    position: ArrayLike | None = None
    """In rad or m."""
    velocity: ArrayLike | None = None
    """In rad/s or m/s."""
    effort: ArrayLike | None = None
    """In N·m or N."""
    kp: ArrayLike | None = None
    """Replaces the drive's ``kp``."""
    kd: ArrayLike | None = None
    """Replaces the drive's ``kd``."""


class ControllerFailure(Exception):
    """A controller raised, or returned what cannot be a command. The message says which."""


class OneWorldOnly(ControllerFailure):
    """A controller returned one row for several worlds, so it can steer only one at a time."""


class NotBuilt(ControllerFailure):
    """A controller failed before it saw any state, so no world's parameters can be to blame."""


def load_controller(given: str | ControllerClass) -> ControllerClass:
    """Return the class that ``FILE.py:Class`` or ``package.module:Class`` names. A class is returned as it is."""
    if not isinstance(given, str):
        if not callable(given):
            raise UserError(f"the controller must be a class, or a text of the form {_FORMS}, not {given!r:.80}")
        if not (inspect.isclass(given) or inspect.isroutine(given) or isinstance(given, partial)):
            raise UserError(
                f"give the class {type(given).__name__} as the controller, and not an instance: each run builds its "
                "own. functools.partial can give it further arguments"
            )
        return given
    source, _, name = given.rpartition(":")
    if not source or not name.isidentifier():
        raise UserError(f"--controller {given}: write {_FORMS}")
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(f"--controller {given}: importing it raised {_described(error)}") from error
    if not callable(found := getattr(module, name, None)):
        own = [key for key, one in vars(module).items() if isinstance(one, type) and one.__module__ == module.__name__]
        raise UserError(f"--controller {given}: {source} has no class {name}. {suggest(name, own)}")
    return found  # type: ignore[no-any-return]


def _import_module(name: str) -> Any:
    if "" not in sys.path:  # as under `python -m`, the working folder counts
        sys.path.append("")
    return importlib.import_module(name)


def _import_file(path: Path) -> Any:
    """The file runs afresh under a name that shadows no module, and can import its neighbours."""
    if not (path := path.expanduser()).is_file():
        raise UserError(f"no such controller file: {path}")
    _offer_neighbours(str(path.resolve().parent))
    spec: Any = importlib.util.spec_from_file_location(f"_controller_{path.stem}", path.resolve())
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _offer_neighbours(folder: str) -> None:
    """Make a folder's modules importable, in place of those of the same name beside an earlier controller."""
    others = _CONTROLLER_FOLDERS - {folder}
    _CONTROLLER_FOLDERS.add(folder)
    place = next((number for number, entry in enumerate(sys.path) if entry in others), len(sys.path))
    if folder not in sys.path[:place]:
        sys.path[place:] = [folder, *(entry for entry in sys.path[place:] if entry != folder)]
    for name, module in list(sys.modules.items()) if others else ():
        top, origin = name.partition(".")[0], getattr(getattr(module, "__spec__", None), "origin", None) or ""
        theirs = any(origin.startswith((f"{other}/{top}.", f"{other}/{top}/")) for other in others)
        if theirs and PathFinder.find_spec(top, [folder]):
            del sys.modules[name]


def _described(error: BaseException) -> str:
    """Return an exception in one line, with the last place in the user's own code that it passed."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if frame.filename != __file__]
    own = [frame for frame in frames if "-packages" not in frame.filename and not frame.filename.startswith("<")]
    place = "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in (own or frames)[-1:])
    text = " ".join(str(error).split())
    return f"{type(error).__name__}{': ' * bool(text)}{text:.300}{place}"


class Controller:
    """Builds a user's class and calls it. Both raise `ControllerFailure`. ``period`` [s] is 0 for every tick."""

    def __init__(self, kind: ControllerClass, robot: RobotInfo) -> None:
        self._robot, self._shape = robot, (robot.worlds, len(robot.joint_names))
        try:
            self._instance = kind(robot)
        except (Exception, SystemExit) as error:
            raise NotBuilt(f"building the controller raised {_described(error)}") from error
        period = getattr(self._instance, "period", None) or 0.0
        if not (isinstance(period, Real) and 0 <= float(period) < math.inf):
            raise NotBuilt(f"the controller's period is {period!r:.40}, and not a number of seconds")
        self.period = float(period)

    def __call__(self, state: RobotState) -> dict[str, Array]:
        """Return the fields of `Targets` that it gives, in shapes that broadcast to (worlds, joints)."""
        try:
            returned = self._instance(state)
        except (Exception, SystemExit) as error:
            raise ControllerFailure(f"the controller raised {_described(error)}") from error
        if not isinstance(returned, Targets):
            return {"position": self._checked("position", returned, whole=True)}
        given = zip(Targets._fields, returned, strict=True)
        return {name: self._checked(name, values) for name, values in given if values is not None}

    def bad_values(self, command: dict[str, Array]) -> dict[int, str]:
        """Return what is wrong in each world whose command has NaN, an absurdly large value or a negative gain."""
        found: dict[int, str] = {}
        for name, values in command.items():
            least = 0 if name in ("kp", "kd") else -_LARGEST[name]
            if least <= values.min() and values.max() < _LARGEST[name]:
                continue
            spread = np.broadcast_to(values, self._shape)
            for world, joint in np.argwhere(~((least <= spread) & (spread < _LARGEST[name]))).tolist():
                value = spread[world, joint]
                text = "NaN" if math.isnan(value) else f"{value:g}"
                found.setdefault(
                    world, f"the controller returned {text} as the {name} of {self._robot.joint_names[joint]}"
                )
        return found

    def _checked(self, name: str, values: Any, whole: bool = False) -> Array:
        """With ``whole`` it is all that was returned, and so cannot be a single number."""
        try:
            array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
        except (TypeError, ValueError):
            array = np.asarray(None)
        if array.dtype.kind not in "fiu":
            what = "None" if values is None else f"a {type(values).__name__}"
            raise ControllerFailure(f"the controller returned {what} as its {name}, not an array of numbers")
        if array.shape == self._shape or (not array.shape and not whole):
            return array
        one_row = array.shape in (self._shape[1:], (1, self._shape[1]))
        if one_row and (self._shape[0] == 1 or name in ("kp", "kd")):
            return array
        raise (OneWorldOnly if one_row else ControllerFailure)(
            f"the controller returned its {name} in the shape {array.shape}, not (worlds, joints) = {self._shape}"
        )
