"""Which set-ups the pass-through can reshape commands for, and the terms of each drive that it can."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from actuator_sim.actuators.drives.pd import DrivePD
from actuator_sim.actuators.drives.servo import DriveServo
from actuator_sim.actuators.drives.velocity import DriveVelocity
from actuator_sim.actuators.input_processors.backlash import InputProcessorBacklash
from actuator_sim.actuators.input_processors.encoder import InputProcessorEncoder
from actuator_sim.codegen.blocks import is_built_in

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config, Group

GAIN_KEYS: dict[str, dict[type, tuple[str, ...]]] = {
    "position": {DriveServo: ("kp", "error_gain"), DrivePD: ("kp",)},
    "velocity": {DriveVelocity: ("kp",), DrivePD: ("kd",)},
}
"""By ``command_output``, the drives that can be reshaped for. Those keys' product is the gain on the error."""
UNSHOWN_FAULTS = ("torque_loss", "frozen_encoder", "lost_commands")
"""They change the emulated drive in a way that the robot's commands do not follow."""
_DRIVES = {"position": "'servo' or 'pd'", "velocity": "'velocity', or 'pd' with a kd"}


def commanded_groups(config: Config) -> list[Group]:
    """Return the groups whose joints take commands."""
    return [group for group in config.groups if group.command_interfaces != ()]


def commanded_joints(config: Config) -> list[str]:
    """Return their joints, in the order of ``joints``."""
    taken = {joint for group in commanded_groups(config) for joint in group.joints}
    return [joint for joint in config.settings.joints if joint in taken]


def bench_voltages(config: Config, group: Group) -> list[float]:
    """Return the voltage [V] of the real supply of each of a group's joints."""
    return [own or config.settings.bench_voltage for own in group.joint.column("bench_voltage")]


def pass_through_problems(config: Config) -> Iterator[str]:
    """Yield what keeps a set-up's commands from being reshaped truthfully."""
    output, groups = config.settings.command_output, commanded_groups(config)
    if not groups:
        yield f"command_output: '{output}' needs joints that take commands"
    if config.messages.relay:
        yield "messages.relay: sends the robot efforts, and so cannot go with command_output. Leave one of them out"
    elif (mapped := config.messages.commands) and (gains := sorted(mapped.fields.keys() & {"kp", "kd"})):
        yield f"{mapped.key}.{gains[0]}: with command_output, the robot gets no gains. Put its own in the drive"
    scripted = {event.parameter for event in config.script}
    for group in groups:
        yield from _group_problems(group, output)
        for key in UNSHOWN_FAULTS:
            if (name := f"{group.faults.block.path}.{key}") in scripted or group.faults.departs([key]):
                yield f"{name}: no command makes a sound robot show this fault. Leave it out with command_output"


def _group_problems(group: Group, output: str) -> Iterator[str]:
    path, drive = f"actuators.{group.name}", group.drive
    if group.command_interfaces and output not in group.command_interfaces:
        yield (
            f"{path}.command_interfaces: lacks '{output}', which command_output sends. "
            "A robot with joints of both kinds needs a node for each"
        )
    elif not (keys := GAIN_KEYS[output].get(drive.block.kind)):
        yield (
            f"{drive.block.path}.type: with command_output '{output}' it must be {_DRIVES[output]}. "
            f"For {drive.block.kind.__name__}, the node cannot tell which {output} gives the emulated effort"
        )
    elif not all(drive.column(keys[0])):
        yield f"{drive.block.path}.{keys[0]}: must be the robot's own gain, above 0, for a {output} to have an effect"
    for part in (*group.input_processors, *group.clamping):
        if not is_built_in(part.block.kind):
            yield f"{part.block.path}: with command_output, only built-in processors and clamps can be reshaped for"
        elif part.block.kind in (InputProcessorBacklash, InputProcessorEncoder):
            yield f"{part.block.path}: with command_output, the drive must see the position that the robot reports"
    if group.motor is None and set(group.joint.column("measured_effort_unit")) != {"effort"}:
        yield f"{path}.motor: is required to turn a measured current into an effort"
