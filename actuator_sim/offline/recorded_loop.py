"""What a `Loop` needs to read a recording: its messages in their turn, and the rules that the recorded robot had."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from actuator_sim.config.settings import Settings
from actuator_sim.loop.decoders import only_joints
from actuator_sim.offline.recording import Recording
from actuator_sim.report.output import span

_PIECE = 2_000  # messages


def scheduled(
    recording: Recording, step: Callable[..., None]
) -> Iterator[tuple[tuple[str, bytes], int, int, int, int]]:
    """Yield each message in its turn, with its entries in the schedule. ``step`` is that of `progress`."""
    schedule, reading = recording.schedule, enumerate(recording.messages())
    early: dict[int, tuple[str, bytes]] = {}
    owned = schedule.owned

    def message(wanted: int) -> tuple[str, bytes]:
        while wanted not in early:
            number, (topic, _, data) = next(reading)
            early[number] = topic, (number in owned and only_joints(data, owned[number])) or data
        return early.pop(wanted)

    columns = schedule.order, schedule.now, schedule.dates, schedule.stamps, schedule.marks
    for begin in range(0, len(schedule.order), _PIECE):
        order, *others = (column[begin : begin + _PIECE].tolist() for column in columns)
        yield from zip(map(message, order), *others, strict=True)
        step(count=len(order))


def as_recorded(recording: Recording, settings: Settings, timeout_chosen: bool) -> tuple[Settings, list[str]]:
    """Return the settings with the watchdogs and the wrapping positions that the recorded robot had, and notes.

    A controller holds its command until the next, so `command_timeout` acts only where the node got the commands, or
    where the user has chosen it.
    """
    lapses = recording.node_got_commands or timeout_chosen
    notes = [
        f"{topic} is silent for up to {span(silence / 1e9)}, and its last command is held. "
        f"To let it lapse as in the node, add --set command_timeout={settings.command_timeout:g}"
        for topic, silence in recording.schedule.silences.items()
        if not lapses
        and topic not in recording.motions
        and recording.bag.kind != "table"
        and 0 < settings.command_timeout * 1e9 < silence
    ]
    recorded = replace(
        settings,
        command_timeout=settings.command_timeout * lapses,
        state_timeout=recording.schedule.state_timeout / 1e9,
        continuous_joints=(*settings.continuous_joints, *recording.wrapping),
    )
    return recorded, notes
