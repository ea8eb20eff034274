"""Read pendulum logs: a servo swings a weighted arm after a goal position. Angles are 0 with the arm hanging down."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.errors import UserError

GRAVITY = 9.80665  # [m/s²]
MAX_BYTES = 64 << 20
MIN_SECONDS, MAX_SECONDS = 0.5, 600.0
MAX_TOTAL_SECONDS = 3600.0
MAX_GAP = 0.5  # [s]
MAX_ANGLE = 4 * math.pi
_SWITCH = {"true": 1.0, "false": 0.0}

# Key: unit and largest value. The limits are far above any pendulum rig, and catch grams and millimetres.
_RIG = {"mass": ("kg", 100.0), "arm_mass": ("kg", 100.0), "length": ("m", 3.0), "kp": ("", 1e6), "vin": ("V", 200.0)}


@dataclass(frozen=True, eq=False)
class ServoLog:
    """One recording. The arrays have a value for each entry."""

    path: Path
    motor: str
    """The servo's name in lower case, letters and digits only; empty if the log has none."""
    mass: float
    """Point mass at the tip [kg]."""
    arm_mass: float
    """Mass of the arm, a uniform rod [kg]."""
    length: float
    """[m]"""
    kp: float
    """The firmware's position gain, in its own unit."""
    vin: float
    """Supply voltage [V]."""
    time: NDArray[np.float64]
    """From the first entry, increasing [s]."""
    position: NDArray[np.float64]
    """[rad]"""
    goal: NDArray[np.float64]
    """[rad]"""
    enabled: NDArray[np.bool_]
    """Whether the driver is on."""
    first_speed: float
    """[rad/s]"""

    @property
    def rig(self) -> tuple[float, float, float]:
        """What tells one assembly of the pendulum from another."""
        return self.mass, self.arm_mass, self.length

    @property
    def inertia(self) -> float:
        """Of the arm and its weight, about the shaft [kg m²]."""
        return (self.mass + self.arm_mass / 3) * self.length**2

    @property
    def weight_torque(self) -> float:
        """Gravity's torque with the arm level [N m]."""
        return (self.mass + self.arm_mass / 2) * GRAVITY * self.length

    def resample(self, dt: float, count: int) -> list[NDArray[np.float64]]:
        """Return the goal, ``enabled`` as 0 or 1, and the position, at ``count`` times ``dt`` [s] apart."""
        goal, enabled, position = (
            np.interp(np.arange(count) * dt, self.time, column) for column in (self.goal, self.enabled, self.position)
        )
        return [goal, enabled.round(), position]


def find_logs(paths: Iterable[Path]) -> list[Path]:
    """Return the files that ``paths`` name, each once; a folder stands for the JSON files in it."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = sorted(file for file in path.iterdir() if file.suffix.lower() == ".json") if path.is_dir() else [path]
        if not files:
            raise UserError(f"{path} holds no .json file")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def read_logs(paths: Iterable[Path], vin: float | None = None) -> list[ServoLog]:
    """Read logs. ``vin`` [V] is the supply voltage of those that state none."""
    logs, seconds = [], 0.0
    for path in paths:
        try:
            logs.append(_read(path, vin))
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        seconds += logs[-1].time[-1]
        if seconds > MAX_TOTAL_SECONDS:
            raise UserError(f"the logs last more than {MAX_TOTAL_SECONDS:.0f} s in all; a few minutes are enough")
    return logs


def _read(path: Path, vin: float | None) -> ServoLog:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UserError(f"larger than the limit of {MAX_BYTES >> 20} MB")
        data = json.loads(content)
    except UserError:
        raise
    except OSError as error:
        raise UserError(error.strerror) from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"not valid JSON: {error}") from None
    data = _record(data, "the file")
    if not isinstance(data.get("entries"), list) or len(data["entries"]) < 2:
        raise UserError("not a pendulum log: it needs a list 'entries' with two or more items")
    if data.get("vin") is None and vin is None:
        raise UserError("'vin' is missing; give the supply voltage with --vin")
    data = {"arm_mass": 0.0, "vin": vin, **data}
    rig = {key: _rig_value(data, key) for key in _RIG}
    if rig["mass"] + rig["arm_mass"] == 0:
        raise UserError("'mass' and 'arm_mass' are both 0; the weight is what gives torques their scale")

    entries = [_record(entry, f"entry {row}") for row, entry in enumerate(data["entries"], 1)]
    time, position, goal, enabled = (
        np.array([_number(entry, key, f"entry {row}: ") for row, entry in enumerate(entries, 1)])
        for key in ("timestamp", "position", "goal_position", "torque_enable")
    )
    _check_motion(time, position, goal)
    last_of_stamp = np.append(np.diff(time) > 0, True)
    return ServoLog(
        path=path,
        motor="".join(c for c in str(data.get("motor", "")).lower() if c.isascii() and c.isalnum()),
        time=(time - time[0])[last_of_stamp],
        position=position[last_of_stamp],
        goal=goal[last_of_stamp],
        enabled=enabled[last_of_stamp] > 0.5,
        first_speed=_number({"speed": 0.0} | entries[0], "speed", "entry 1: "),
        **rig,
    )


def _record(value: object, what: str) -> dict[str, Any]:
    """Return a JSON object without its nulls, and with its keys spelled as BAM does now."""
    if not isinstance(value, dict):
        raise UserError(f"not a pendulum log: {what} must be a JSON object, not {value!r:.40}")
    return {key.strip().lower().replace("-", "_"): item for key, item in value.items() if item is not None}


def _number(record: dict[str, Any], key: str, where: str = "") -> float:
    if key not in record:
        raise UserError(f"{where}'{key}' is missing")
    try:
        value = float(_SWITCH.get(str(record[key]).lower(), record[key]) if key == "torque_enable" else record[key])
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not math.isfinite(value):
        raise UserError(f"{where}'{key}' is {record[key]!r:.40}, not a finite number")
    return value


def _rig_value(data: dict[str, Any], key: str) -> float:
    value, (unit, largest), may_be_zero = _number(data, key), _RIG[key], key.endswith("mass")
    if not 0 <= value <= largest or (value == 0 and not may_be_zero):
        least = "at least" if may_be_zero else "above"
        raise UserError(f"'{key}' is {value:g}; it must be {least} 0 and at most {largest:g} {unit}".rstrip())
    return value


def _check_motion(time: NDArray[np.float64], position: NDArray[np.float64], goal: NDArray[np.float64]) -> None:
    steps = np.diff(time)
    if steps.min() < 0:
        raise UserError(f"entry {steps.argmin() + 2}: 'timestamp' goes back by {-steps.min():g} s")
    if not MIN_SECONDS <= time[-1] - time[0] <= MAX_SECONDS:
        raise UserError(f"it lasts {time[-1] - time[0]:g}; allowed: {MIN_SECONDS} to {MAX_SECONDS:.0f}, in seconds")
    if steps.max() > MAX_GAP:
        raise UserError(f"entry {steps.argmax() + 2} follows a gap of {steps.max():g} s; split the log there")
    for key, values in (("position", position), ("goal_position", goal)):
        if abs(values[row := np.abs(values).argmax()]) > MAX_ANGLE:
            raise UserError(f"entry {row + 1}: '{key}' is {values[row]:g}, more than two turns; angles must be in rad")
