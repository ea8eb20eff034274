"""The top-level parameters, and the limits on a set-up's size."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

MAX_JOINTS = 4096
MAX_GROUPS = 256
MAX_BATTERIES = 64
MAX_EVENTS = 1024

_TOPIC = re.compile(r"(~/|/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


def _setting(doc: str, unit: str, default: Any, **options: Any) -> Any:
    return field(default=default, metadata={"parameter": Parameter(doc, unit, default, fixed=True, **options)})


def _choice(doc: str, *choices: str) -> Any:
    return _setting(doc, "", choices[0], kind=str, choices=choices)


@dataclass(frozen=True)
class Settings:
    """The keys beside ``actuators``, ``batteries`` and ``script``."""

    joints: tuple[str, ...] = _setting(
        "Joint names, in the order of every array that has no names.", "", (), kind=str, sequence=True
    )
    continuous_joints: tuple[str, ...] = _setting(
        "Names or shell patterns of joints that turn without end. They take the short way to a position target.",
        "",
        (),
        kind=str,
        sequence=True,
    )
    rate: float = _setting(
        "How often states are expected, or how often the timer ticks.", "Hz", 1000.0, minimum=0.1, maximum=100_000
    )
    tick: str = _choice(
        "`state` ticks when every joint has a new state. `timer` ticks at `rate`, on the latest state.",
        "state",
        "timer",
    )
    wait: str = _choice(
        "`spin` keeps looking for the next state, which answers it sooner and takes a whole core.", "sleep", "spin"
    )
    device: str = _setting(
        "`auto` (a GPU that passes a check at the start, else the CPU), `cpu`, `cuda` or `cuda:N`.",
        "",
        "auto",
        kind=str,
    )
    coupling: str = _choice(
        "`same_tick` solves motors and battery together. With `lagged`, they are a tick apart.", "same_tick", "lagged"
    )
    effort_source: str = _choice(
        "`model` takes the effort from the drives. To shadow a robot, `measured` takes it from the states, and "
        "`motion` estimates it as inertia times acceleration (smoothed over 20 ms) plus friction.",
        "model",
        "measured",
        "motion",
    )
    effort_output: str = _choice(
        "`total` publishes the delivered effort. `correction` publishes delivered minus demanded effort, "
        "for a robot that runs its own PD loop.",
        "total",
        "correction",
    )
    command_output: str = _choice(
        "Turns on the pass-through, for a robot that takes only this kind of command. "
        "The node then sends it reshaped commands instead of efforts, and ignores other kinds of target.",
        "none",
        "position",
        "velocity",
    )
    bench_voltage: float = _setting(
        "With `command_output`: the voltage of the robot's real supply, which should be at least the pack's.",
        "V",
        0.0,
        minimum=0,
    )
    command_latency: float = _setting(
        "With `command_output`: the time from a state's measurement until the answer to it acts in the robot. "
        "For a driver that reads and writes in one cycle, this is usually that cycle.",
        "s",
        0.0,
        minimum=0,
        maximum=0.1,
    )
    command_timeout: float = _setting(
        "How long commands may stop before `on_command_timeout` acts; 0 for no limit.", "s", 0.5, minimum=0
    )
    on_command_timeout: str = _choice(
        "When commands stop, `hold` keeps only the position target, `damp` only damps, "
        "and `zero` switches the driver off.",
        "hold",
        "damp",
        "zero",
    )
    trajectory_start: str = _choice(
        "Where a new trajectory starts: at the measured `state`, or at the last `target`, "
        "as with joint_trajectory_controller's `interpolate_from_desired_state`.",
        "state",
        "target",
    )
    state_timeout: float = _setting(
        "How long a joint's states may stop before it gets no effort. "
        "0 sets no limit, and also keeps the failsafe from noticing a frozen node.",
        "s",
        0.25,
        minimum=0,
    )
    on_recovery: str = _choice(
        "After stale states, a cut-off, or a command timeout with `damp` or `zero`: "
        "`ramp` brings the effort back, and `latch` keeps the joint off until a reset.",
        "ramp",
        "latch",
    )
    engage_time: float = _setting(
        "How long effort takes to ramp back, and a correction to fade out.", "s", 1.0, minimum=0
    )
    battery_rate: float = _setting(
        "How often the battery's topics, demanded efforts, and motor currents and temperatures are published; "
        "0 for every tick.",
        "Hz",
        100.0,
        minimum=0,
    )
    effort_array_topic: str = _setting(
        "Also publish efforts here, as a Float64MultiArray in `joints` order. It is for a forward_command_controller "
        "on the effort interface only: any other would take N·m for radians or speeds.",
        "",
        "",
        kind=str,
    )
    effort_joint_topic: str = _setting(
        "Also publish each effort as a Float64, with `{joint}` standing for the joint's name.", "", "", kind=str
    )
    command_array_topic: str = _setting(
        "With `command_output`: also publish the commands here, as a Float64MultiArray in `joints` order, without "
        "joints whose `command_interfaces` are `[]`. A joint that has had no command is held.",
        "",
        "",
        kind=str,
    )

    @property
    def passes_through(self) -> bool:
        """Whether the robot takes reshaped commands, so that the node publishes no effort."""
        return self.command_output != "none"

    @property
    def shadow(self) -> bool:
        """Whether the robot runs by itself, so that the node takes no commands and publishes no effort."""
        return self.effort_source != "model"

    def joint_topics(self) -> list[str]:
        """Return the topic of each joint under ``effort_joint_topic``, or none."""
        return [self.effort_joint_topic.replace("{joint}", name) for name in self.joints if self.effort_joint_topic]

    def problems(self) -> list[str]:
        """Return what is wrong between the keys."""
        found = []
        if len(self.joints) > MAX_JOINTS:
            raise ConfigError(f"joints: {len(self.joints)} are too many; the limit is {MAX_JOINTS}")
        if len(set(self.joints)) < len(self.joints) or "" in self.joints:
            odd = next(name for name in self.joints if not name or self.joints.count(name) > 1)
            found.append(f"joints: {odd!r} is empty or listed twice")
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            found.append(f"device: {self.device!r} is not allowed. Allowed: auto, cpu, cuda, cuda:N")
        if self.effort_joint_topic and "{joint}" not in self.effort_joint_topic:
            found.append(f"effort_joint_topic: {self.effort_joint_topic!r} must hold {{joint}}")
        topics = {"effort_array_topic": [self.effort_array_topic], "effort_joint_topic": self.joint_topics()}
        for key, names in topics.items():
            if bad := [name for name in names if name and not is_topic(name)]:
                found.append(f"{key}: {bad[0]!r} is not a ROS topic name (letters, digits, _ and /)")
            if self.shadow and any(names):
                found.append(
                    f"{key}: is not allowed with effort_source '{self.effort_source}', which publishes no effort"
                )
        if self.shadow and self.effort_output != "total":
            found.append("effort_output: 'correction' needs effort_source 'model'")
        return found + self._pass_through_problems()

    def _pass_through_problems(self) -> list[str]:
        if not self.passes_through:
            given = [key for key, default in NO_PASS_THROUGH.items() if getattr(self, key) != default]
            return [f"{key}: has no effect without command_output: set that to position or velocity" for key in given]
        found = [
            f"{key}: {getattr(self, key)!r} is not allowed with command_output, which sends the robot a command for "
            "each state, and no effort. Leave it out"
            for key in ("tick", "effort_source", "effort_output", "effort_array_topic", "effort_joint_topic")
            if getattr(self, key) != SETTINGS[key].default
        ]
        if not self.bench_voltage:
            found.append("bench_voltage: is required with command_output: the voltage [V] of the robot's real supply")
        if (name := self.command_array_topic) and not is_topic(name):
            found.append(f"command_array_topic: {name!r} is not a ROS topic name (letters, digits, _ and /)")
        return found


SETTINGS: Mapping[str, Parameter] = {entry.name: entry.metadata["parameter"] for entry in fields(Settings)}
NO_PASS_THROUGH: Mapping[str, Any] = {
    key: SETTINGS[key].default for key in ("command_output", "bench_voltage", "command_latency", "command_array_topic")
}
"""The changes that turn the pass-through off."""


def is_topic(name: str) -> bool:
    """Return whether ROS takes ``name`` as it stands, with no substitution."""
    return len(name) < 200 and _TOPIC.fullmatch(name) is not None
