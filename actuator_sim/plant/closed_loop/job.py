"""`Job`: all that decides a closed-loop run. It can be pickled, and so sent to a worker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from actuator_sim.config.keys import merge
from actuator_sim.config.ros_yaml import Given
from actuator_sim.errors import UserError
from actuator_sim.plant.closed_loop.requirements import Requirement
from actuator_sim.plant.controller import Array, Controller, ControllerClass, RobotInfo, RobotState, load_controller
from actuator_sim.plant.scene import Scene
from actuator_sim.plant.upright import MAX_TILT

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config

LONGEST_RUN = 86_400.0
"""[s]. A run that has no duration ends here."""
PHYSICS = ("mujoco", "mujoco_warp")
_CLOSED_LOOP = {"effort_source": "model", "effort_output": "total"}
_DRIVE_RATE = 1000.0  # Hz, for drives that the real robot runs by itself


class Commander(Protocol):
    """What gives a run its commands. `Controller` explains the members.

    A command may also hold what `Coupling.write_input` takes. A gain that is all NaN goes back to the parameters'.
    """

    period: float

    def __call__(self, state: RobotState) -> dict[str, Array]: ...

    def bad_values(self, command: dict[str, Array]) -> dict[int, str]: ...


class Commands(Protocol):
    """Makes a new `Commander` for each batch of worlds. It can be pickled, and prints as its name."""

    @property
    def files(self) -> list[Path]:
        """Those that it reads, which no output may replace."""

    @property
    def notes(self) -> Sequence[str]:
        """What the user should know of them."""

    @property
    def sources(self) -> Mapping[str, Any]:
        """The topics that they were read from, under the names of a replay's JSON."""

    def __call__(self, robot: RobotInfo) -> Commander: ...


@dataclass(frozen=True)
class UserClass:
    """The `Commands` of a controller class, or of a text that names one."""

    given: str | ControllerClass
    notes = ()

    @property
    def sources(self) -> Mapping[str, Any]:
        return {"states": [], "commands": [], "not_taken": [], "orders": {}, "not_counted": 0.0}

    @property
    def files(self) -> list[Path]:
        source = self.given.rpartition(":")[0] if isinstance(self.given, str) else ""
        return [Path(source).expanduser()] if source.endswith(".py") else []

    def __call__(self, robot: RobotInfo) -> Commander:
        return Controller(load_controller(self.given), robot)

    def __str__(self) -> str:
        return self.given if isinstance(self.given, str) else getattr(self.given, "__name__", "the controller")


@dataclass(frozen=True, kw_only=True)
class Job:
    """``given`` is what the parameter files hold, and ``changes`` override that by full name.

    The fields after ``commands`` are the options of ``actuator_sim run``, in s, degrees and m.
    """

    given: Given
    changes: Mapping[str, Any] = field(default_factory=dict)
    scene: Scene
    commands: Commands
    duration: float | None = None
    until_failure: bool = False
    requirements: Sequence[Requirement] = ()
    max_tilt: float = MAX_TILT
    min_height: float | None = None
    device: str = "cpu"
    physics: str | None = None

    def __post_init__(self) -> None:
        if self.duration is None and not self.until_failure:
            raise UserError("give --duration in seconds, or --until failure")
        if self.duration is not None and not 0 < self.duration <= LONGEST_RUN:
            raise UserError(f"--duration: {self.duration:g} must be above 0 and at most {LONGEST_RUN:g} s")
        if late := [push.time for push in self.scene.push if push.time >= (self.duration or LONGEST_RUN)]:
            raise UserError(f"--push: the run is over by {late[0]:g} s. Push sooner, or give a longer --duration")
        if not 0 < self.max_tilt <= 180:
            raise UserError(f"--max-tilt: {self.max_tilt:g} must be above 0 and at most 180 degrees")
        if self.min_height is not None and not self.min_height >= 0:
            raise UserError(f"--min-height: {self.min_height:g} must be 0 m or more")
        if self.physics not in (None, *PHYSICS):
            raise UserError(f"--physics: {self.physics!r:.40} is neither {' nor '.join(PHYSICS)}")
        if self.device.partition(":")[0] not in ("cpu", "cuda"):
            raise UserError(f"--device: {self.device!r:.40} is not cpu, cuda or cuda:N")
        if self.physics == "mujoco" and self.device != "cpu":
            raise UserError("--physics mujoco runs on the CPU only: leave out --device or --physics")

    @property
    def in_warp(self) -> bool:
        """Whether the bodies run in MuJoCo Warp."""
        return self.physics == "mujoco_warp" or self.device != "cpu"

    def configure(self, changes: Mapping[str, Any] | None = None) -> Config:
        """Return the set-up with these further keys changed."""
        return closed_loop_config(self.given, merge(self.changes, changes or {}))

    def notes(self) -> list[str]:
        """Return which of the parameters a closed loop does not follow, and the notes of its commands."""
        values = merge(self.given.values, self.changes)
        whole = "in the parameters; here the emulated drives give the body its whole effort"
        notes = [
            f"{key} is '{values[key]}' {whole}" for key, own in _CLOSED_LOOP.items() if values.get(key, own) != own
        ]
        if (output := values.get("command_output", "none")) != "none":
            notes.append(f"command_output is '{output}' {whole}, at {self.configure().settings.rate:g} Hz")
        return [*notes, *self.commands.notes]


def closed_loop_config(given: Given, changes: Mapping[str, Any]) -> Config:
    """Return the set-up with these keys changed.

    The body has no drives of its own, so a set-up that shadows or corrects a real robot gives its whole effort.
    """
    from actuator_sim.config.load import load_given  # which loads Warp

    config = load_given(given, merge(changes, _CLOSED_LOOP))
    if config.settings.passes_through and "rate" not in changes:  # the files' is only that of the robot's states
        config = replace(config, settings=replace(config.settings, rate=max(config.settings.rate, _DRIVE_RATE)))
    return config
