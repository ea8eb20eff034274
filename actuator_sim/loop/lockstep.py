"""What the node, the plant and ``actuator_sim controller`` tell each other on hidden topics. Stamps are in ns.

The node answers a state at once, so a command that answers the same state would act a tick late, or by chance on time.
The plant therefore shows a state to the controller first, and to the node only once the command has been sent.
Each message is JSON in a std_msgs/String, which keeps every bit of a number.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, TypeVar

from actuator_sim.loop.decoders import read_text
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.wire import text_message

NO_NODE = "The node may still be compiling, or not be running"
"""For the log of one who waits."""


@dataclass
class LastTick:
    """From the node: its names, and its batteries after the tick that answered the state with this ``stamp``."""

    stamp: int
    joints: list[str]
    batteries: list[str]
    rate: float
    on_wall_clock: bool
    """Whether its time goes on while the robot's stands still."""
    commanded: bool
    """Whether a command has reached it."""
    voltage: list[float]
    state_of_charge: list[float]
    failures: dict[str, int]
    """Each cut-off and trip since the first command, in words, with the stamp of its first tick."""
    base: dict[str, Any] | None = None
    """The keys under ``base`` in its parameters."""


@dataclass
class PlantState:
    """From the plant: the whole robot at one instant."""

    stamp: int
    previous: int
    """In lockstep, the stamp of the state before. 0 if the plant waits for nobody."""
    rate: float
    commanded: bool
    """False while its own PD has had no command."""
    joints: list[str]
    motion: list[list[float]]
    """Rows of position, velocity and the last tick's effort."""
    base: list[float] | None
    """Position, orientation (w, x, y, z), and linear and angular velocity in its own frame; or None if it is fixed."""
    stance: list[float] | None
    """A free base's tilt [degrees], and the height [m] of its centre of mass: now, and when standing."""


@dataclass
class NextCall:
    """From the controller: it has sent its command for the state ``answered``, and wants the first from ``due`` on."""

    answered: int
    due: int


_Message = TypeVar("_Message", LastTick, PlantState, NextCall)


def write_json(message: LastTick | PlantState | NextCall) -> bytes:
    """Return the serialised message."""
    return text_message(json.dumps(vars(message)))


def read_json(kind: type[_Message], data: bytes) -> _Message:
    """Return what `write_json` was given. Raises `BadMessage`."""
    try:
        return kind(**json.loads(read_text(data)))
    except (TypeError, ValueError):
        raise BadMessage("not from this version of actuator_sim") from None
