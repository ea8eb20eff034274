"""Times a robot's own messages against the standard ones: a tick from bytes to bytes, without ROS, and a replay.

    python benchmarks/messages.py

The own types have 20 slots, no names, and the sizes of a Unitree Go2's. Every tick has a new command and a new state of
12 joints. Figures are the CPU time of this thread.
"""

from __future__ import annotations

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import timing
import workload
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from actuator_sim import Pipeline, cli
from actuator_sim.config.load import load
from actuator_sim.fit.output import parameter_text
from actuator_sim.loop import topics, wire
from actuator_sim.loop.loop import Listener, Loop
from actuator_sim.loop.messages.command_edits import command_editor
from actuator_sim.loop.messages.command_relay import CommandRelay
from actuator_sim.loop.messages.decoder import MappedDecoder
from actuator_sim.loop.messages.definitions import fit_message
from actuator_sim.loop.messages.state_relay import StateRelay
from actuator_sim.loop.readers import TopicReader
from actuator_sim.offline.bag_definitions import type_members

JOINTS, SLOTS, RATE, TICKS = 12, 20, 1000, 10_000
MOTOR = (
    "uint8 on\nfloat32 position\nfloat32 velocity\nfloat32 effort\nfloat32 kp\nfloat32 kd\nint8 heat\nuint32[{}] spare"
)
DEFINITIONS = {
    "Order": MOTOR.format(2),
    "Reading": MOTOR.format(5),
    "Command": f"Order[{SLOTS}] motors\nuint8[84] spare\nuint32 sum",
    "State": f"uint32 time\nReading[{SLOTS}] motors\nfloat32 volts\nint32 amps\nuint8 charge\nuint16[15] cells\n"
    "uint8[168] spare\nuint32 sum",
}
MOTION = {key: f"motors[].{key}" for key in topics.FIELDS} | {"checksum": "sum"}
STATE = {"topic": "state", "type": "own/State"}
MAPPING = {
    "states": {**STATE, **MOTION, "stamp": "time * 0.001", "temperature": "motors[].heat"},
    "commands": {"topic": "command", "type": "own/Command", **MOTION, "kp": "motors[].kp", "kd": "motors[].kd"}
    | {"enabled": "motors[].on"},
    "battery": {**STATE, "voltage": "volts", "current": "amps * -0.001", "state_of_charge": "charge * 0.01"}
    | {"cell_voltage": "cells[] * 0.001"},
}
STORE = get_typestore(Stores.ROS2_JAZZY)
for name, text in DEFINITIONS.items():
    STORE.register(get_types_from_msg(text, f"own/msg/{name}"))
KINDS = {
    "JointState": (topics.COMMANDS.name, topics.JOINT_STATE, topics.STATES.name, topics.JOINT_STATE),
    "JointState, with gains": (topics.IMPEDANCE.public.name, topics.ARRAY, topics.STATES.name, topics.JOINT_STATE),
    "mapped, with gains": ("command", "own/msg/Command", "state", "own/msg/State"),
}


def parameters(relay: bool = False) -> dict[str, Any]:
    own = {"messages": MAPPING | {"relay": relay}, "state_timeout": 0, "command_timeout": 0}
    return workload.parameters(JOINTS, RATE) | own


def fitted(block: str) -> Any:
    messages, joints = load(parameters(relay=True)).messages, workload.joint_names(JOINTS)
    return fit_message(getattr(messages, block), messages, joints, lambda name: type_members(STORE.fielddefs[name]))


def own_message(kind: str, motor: str, spare: tuple[int, int], rows: np.ndarray, **fields: Any) -> bytes:
    columns = np.pad(rows, ((0, 5 - len(rows)), (0, SLOTS - JOINTS))).T.tolist()
    motors = [STORE.types[f"own/msg/{motor}"](1, *column, 0, np.zeros(spare[0], np.uint32)) for column in columns]
    message = STORE.types[f"own/msg/{kind}"](motors=motors, spare=np.zeros(spare[1], np.uint8), sum=0, **fields)
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def messages(kind: str, ticks: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield a command and a state for each tick."""
    motion, names = np.array(workload.motion(JOINTS, RATE)), workload.joint_names(JOINTS)
    named, array = wire.JointStateWriter(names, topics.FIELDS), wire.ArrayWriter(5 * JOINTS)
    gains, sign = (
        np.outer([0, workload.KP, workload.KD], np.ones(JOINTS)),
        command_editor(fitted("commands"), names).load,
    )

    def joint_state(rows: np.ndarray, tick: int) -> bytes:
        named.position[:], named.velocity[:] = rows[:2]
        return named.message((RATE + tick) * 10**9 // RATE)

    for tick in range(ticks):
        state, command = motion[:2, tick % RATE], np.vstack([motion[2:, tick % RATE], gains])
        if kind.startswith("mapped"):
            pack = {"volts": 0, "amps": 0, "charge": 0, "cells": np.zeros(15, np.uint16)}
            order = sign(own_message("Command", "Order", (2, 84), command)).message()
            yield order, own_message("State", "Reading", (5, 168), state, time=RATE + tick, **pack)
        else:
            order = array.message(command.ravel()) if "gains" in kind else joint_state(command, tick)
            yield order, joint_state(state, tick)


def ticks_of(kind: str, output: str = "") -> Callable[[], None]:
    """Return what plays a second to a loop. With an ``output``, that is through the relay."""
    given = parameters(relay=bool(output)) | {"effort_output": output or "total"}
    loop = Loop(Pipeline(load(given), statistics=True, note_refusals=True), listener := Listener())
    if output:
        commands: Any = CommandRelay(topics.COMMANDS, loop, fitted("commands"), len, len)
        states: Any = StateRelay(topics.STATES, loop, fitted("states"), fitted("battery"), len)
        listener.effort = lambda stamp: commands.on_tick()
    elif kind.startswith("mapped"):
        commands, states = (
            TopicReader(topic, loop, MappedDecoder(fitted(block), loop.settings.joints).decode)
            for topic, block in ((topics.COMMANDS, "commands"), (topics.STATES, "states"))
        )
    else:
        commands = TopicReader(topics.IMPEDANCE if "gains" in kind else topics.COMMANDS, loop)
        states = TopicReader(topics.STATES, loop)
    pairs, clock = list(messages(kind, RATE)), count(10**9, 10**9 // RATE)

    def play() -> None:
        with np.errstate(all="ignore"):
            for (command, state), now in zip(pairs, clock, strict=False):
                commands.read(command, now)
                states.read(state, now)
        assert not loop.dropped

    return play


def write_recording(kind: str, folder: Path) -> tuple[Path, Path]:
    """Return a new parameter file and a bag."""
    path, names = folder / str(list(KINDS).index(kind)), KINDS[kind]
    with rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as bag:
        both = [bag.add_connection(f"/{names[at]}", names[at + 1], typestore=STORE) for at in (0, 2)]
        for tick, pair in enumerate(messages(kind, TICKS)):
            for connection, data in zip(both, pair, strict=True):
                bag.write(connection, (RATE + tick) * 10**9 // RATE, data)
    joints_only = {block: dict(MAPPING[block]) for block in ("states", "commands")}  # as in the others
    del joints_only["states"]["temperature"]
    (file := folder / "robot.yaml").write_text(parameter_text(parameters() | {"messages": joints_only}))
    return file, path


def replay_of(kind: str, folder: Path) -> Callable[[], None]:
    file, path = write_recording(kind, folder)

    def replay() -> None:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert not cli.main(["replay", str(file), str(path), "--no-run-time"])

    return replay


def compare(title: str, calls: dict[str, Callable[[], None]], ticks: int, rounds: int) -> None:
    figures = timing.take_turns([partial(timing.mean_time, [call], 1) for call in calls.values()], rounds)
    timing.print_headings(title, "µs a tick", "/ JointState")
    for name, times in zip(calls, figures, strict=True):
        timing.print_row(
            name, timing.spread([one / ticks for one in times]), timing.spread(timing.ratios(times, figures[0]))
        )
    print()


def main() -> None:
    timing.start(timing.command_line(__doc__))
    relays = {f"relayed, {output}": ticks_of("mapped", output) for output in ("total", "correction")}
    compare("Loop", {kind: ticks_of(kind) for kind in KINDS} | relays, RATE, timing.ROUNDS)
    with tempfile.TemporaryDirectory() as folder:
        compare("Replay", {kind: replay_of(kind, Path(folder)) for kind in KINDS}, TICKS, 5)


if __name__ == "__main__":
    main()
