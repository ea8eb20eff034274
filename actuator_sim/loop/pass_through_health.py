"""What the pass-through is holding back, and where it cannot show the emulated robot truthfully."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from actuator_sim.config.pass_through import UNSHOWN_FAULTS
from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY
from actuator_sim.loop.findings import WARN, Finding, Problem, joint_list
from actuator_sim.loop.limited_speeds import LimitedSpeeds
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.pass_through import PassThrough

_TOLERANCE = 1.02


def pass_through_finding(loop: Loop, commands: PassThrough) -> Finding:
    """Return the ``pass-through`` status."""
    settings = loop.settings
    values = {"command output": settings.command_output, "bench voltage [V]": f"{settings.bench_voltage:g}"}
    return Finding("pass-through", values, [*_problems(loop, commands), *_faults(loop)])


def _problems(loop: Loop, commands: PassThrough) -> Iterator[Problem]:
    names, drives, field = partial(joint_list, loop.settings.joints), commands.drives, loop.settings.command_output
    commanded, by_position = commands.commanded != 0, field == "position"
    row, largest = (0, LARGEST_POSITION) if by_position else (1, LARGEST_VELOCITY)
    cases = {
        "holding position" if by_position else "commanding zero speed": commanded & ~commands.following,
        "ramping back": commands.following & (commands.level < 1),
        f"the commands hold no {field}, which is all that is passed on": drives.has_command
        & ~commanded
        & ~(np.abs(loop.origins.targets[row]) <= largest),
        "the emulated supply is above bench_voltage, so the robot is weaker than it would be on it": commands.following
        & (drives.supply > _TOLERANCE * drives.bench_voltage),
    }
    if loop.settings.command_array_topic and commanded.any():
        cases["the array waits for a first position of"] = commands.takes_commands & np.isnan(commands.sent)
    if isinstance(commands, LimitedSpeeds):
        inferred = commands.following & (drives.ki > 0) & ~commands.integrals.reports_effort
        moving = inferred & (commands.sent != 0)
        cases["no effort in the states, so the load is inferred from the speed loop's integral, and may drift"] = moving
    yield from ((WARN, f"{words}: {names(joints)}") for words, joints in cases.items() if joints.any())


def _faults(loop: Loop) -> Iterator[Problem]:
    for group in loop.pipeline.config.groups:
        for key in UNSHOWN_FAULTS:
            if loop.pipeline.live.get(f"{group.faults.block.path}.{key}").any():
                yield WARN, f"the robot's motion does not show the fault {key} of {group.name}"
