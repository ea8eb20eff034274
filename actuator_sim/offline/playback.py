"""Plays a recording to a `Loop`, judged by its own stamps, rate and controllers."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from actuator_sim.config.keys import merge
from actuator_sim.config.load import load_given
from actuator_sim.config.ros_yaml import Given, gather
from actuator_sim.config.schema import Config
from actuator_sim.config.settings import Settings
from actuator_sim.errors import UserError
from actuator_sim.loop.loop import Listener, Loop
from actuator_sim.loop.routes import BadMessage, JointArrays
from actuator_sim.loop.topics import COMMANDS, STATES
from actuator_sim.loop.watchdog import from_mask
from actuator_sim.offline import servo_voltage, variants
from actuator_sim.offline.bag_reader import Bag, is_table
from actuator_sim.offline.findings import Findings
from actuator_sim.offline.mapped_bag import MappedBag
from actuator_sim.offline.recorded_loop import as_recorded, scheduled
from actuator_sim.offline.recording import Recording
from actuator_sim.offline.schedule import LEFT_OUT, RESTART
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.handover import restart_motion
from actuator_sim.pipeline.runner import quiet_warp
from actuator_sim.pipeline.statistics import Sums
from actuator_sim.pipeline.tape import Tape
from actuator_sim.report.output import PATIENCE, listing, progress, require_tools

_LONG_GAP = 10_000_000_000  # ns without a message, past which the loop is polled less often than it asks
_GAP_POLLS = 10_000

playback_pipeline = partial(Pipeline, offline=True, statistics=True, recorded_motion=True, note_refusals=True)
"""Builds the kind of pipeline that a `Playback` plays to."""


def overridden_keys(overrides: Sequence[str], given: Given) -> dict[str, Any]:
    """Return, by full name, the values that texts such as ``series_cells=6`` give."""
    return {
        key: value
        for text in overrides
        for key, value in variants.override(text, load_given(given), given.values).items()
    }


class Playback:
    """A parameter file and a recording, matched to each other. ``notes`` says what a user should know of that.

    ``params`` may be several files. ``states``, ``commands`` and ``measured`` are as for `Recording`.
    ``overrides`` are texts such as ``series_cells=6``. The recording plays ``repeat`` times on end.
    Its servos ran on ``recorded_voltage`` [V].
    """

    def __init__(
        self,
        params: Path | Sequence[Path],
        bag: Bag,
        states: Sequence[str] = (),
        commands: Sequence[str] = (),
        measured: bool = False,
        node: str | None = None,
        overrides: Sequence[str] = (),
        repeat: int = 1,
        recorded_voltage: float | None = None,
    ) -> None:
        self._given = gather([params] if isinstance(params, Path) else params, node)
        self._overrides = {text: overridden_keys([text], self._given) for text in overrides}
        self._changes = overridden_keys(overrides, self._given)
        self._chosen = set(self._changes)
        self._with_overrides = partial(Playback, params, bag, states, commands, measured, node, repeat=repeat)
        simulated = merge(self._given.values, self._changes).get("use_sim_time")
        self.recording = Recording(bag, self.configure({}), states, commands, measured, simulated)
        self._changes = merge(self._changes, self.recording.changes)
        self.config = self.configure({})
        self.repeat, self.recorded_voltage = repeat, recorded_voltage
        self.notes = servo_voltage.review(self.config, recorded_voltage, self.recording.node_ran)
        self.ticks = 0
        self.shift: int | None = None
        """How far [ns] the loop's time is ahead of the latest state's own stamp, if that had one."""
        taken = {STATES.name: listing(self.recording.states), COMMANDS.name: listing(self.recording.commands)}
        self._findings, self._now, self._date_shift = Findings(taken), 0, 0

    @property
    def date(self) -> int:
        """The time of recording [ns] that the loop has reached, without the recorder's delays."""
        return self._now + self._date_shift

    def configure(self, changes: Mapping[str, Any]) -> Config:
        """Return the set-up with these dotted keys changed."""
        return load_given(self._given, merge(self._changes, changes))

    def vary(self, keys: Sequence[str]) -> None:
        """Take note that a sweep gives these keys their values."""
        self._chosen.update(keys)

    def play(self, pipeline: Pipeline, listener: Listener, title: str, keep: bool) -> Tape | None:
        """Play every pass, and return the ticks of one if asked to ``keep`` them. Long work shows its ``title``."""
        settings, notes = as_recorded(self.recording, pipeline.config.settings, "command_timeout" in self._chosen)
        self.notes += notes
        rollout = pipeline.options.rollout
        count, taped = len(self.recording.schedule.order), keep or (rollout and self.repeat > 1)
        with progress(title, self.repeat * count, "messages", PATIENCE) as step, np.errstate(all="ignore"):
            with pipeline.taping() if taped else nullcontext() as tape:
                self._pass(pipeline, settings, listener, 0, step)
            for number in range(1, self.repeat):
                if tape and rollout:
                    pipeline.play(tape)
                    step(count=count)
                else:
                    self._pass(pipeline, settings, listener, number, step)
        pipeline.flush()
        if self.recorded_voltage is None and (keys := servo_voltage.supply_keys(self.config, self._chosen)):
            sums = pipeline.statistics.total.read("battery")
            servo_voltage.check_change(self.config, keys, sums, self._sums_on_own_supply)
        self.notes += [f"the script's change was refused: {problem}" for problem in pipeline.script.refused]
        self.notes = list(dict.fromkeys((*self.notes, *self._findings.notes())))
        return tape if keep else None

    @cached_property
    def _sums_on_own_supply(self) -> Sums:
        """The packs' sums in a replay that leaves the servos' supply as the file has it."""
        kept = [text for text, keys in self._overrides.items() if not servo_voltage.supply_keys(self.config, keys)]
        plain = self._with_overrides(kept)
        rollout = playback_pipeline(plain.config, rollout=True)
        plain.play(rollout, Listener(), "Replaying on the file's supply", keep=False)
        return rollout.statistics.total.read("battery")

    def _pass(
        self, pipeline: Pipeline, settings: Settings, listener: Listener, number: int, step: Callable[..., None]
    ) -> None:
        loop = Loop(pipeline, listener, simulated=True, settings=settings)  # the schedule has dealt with set clocks
        has_outputs = not pipeline.options.rollout
        schedule, findings, handlers = self.recording.schedule, self._findings, self.recording.handlers(loop)
        start, end = int(schedule.now[0]), int(schedule.now[-1])
        earlier = number * int(schedule.dates[-1] - schedule.dates[0] + 1)
        shaking = findings.watch(loop, start, start - number * (end - start)).oscillation
        loop.states.ignore_velocity(self.recording.contradicted)
        self._now, ticks, decode = start, 0, self.recording.state_decoder()
        for (topic, data), now, date, stamp, mark in scheduled(self.recording, step):
            if now > self._now and loop.started:
                if loop.deadline < now:
                    self._poll_until(loop, now)
                if now >= findings.due:
                    findings.look(self._now)
            if mark == RESTART and loop.started and loop.indirect.active:  # a trajectory has gone on during the hole
                loop.follow(max(0, date + earlier - now - self._date_shift), now)
            self._now, self._date_shift = now, date + earlier - now
            if mark == LEFT_OUT:
                continue
            if not stamp:
                if topic in handlers:
                    handlers[topic](data, now)
                continue
            state = decode(data)  # it has a stamp in the schedule, so it has been decoded before
            self.shift, state.stamp = stamp - state.stamp if state.stamp > 0 else None, stamp
            if mark == RESTART:
                restart_motion(pipeline)
            try:
                if mark:
                    _after_break(loop, state, now)
                else:
                    loop.on_state(state, now)
            except BadMessage as cause:
                loop.drop(STATES.name, cause)
            if shaking.wanted and has_outputs and loop.ticks > ticks:
                ticks = loop.ticks
                shaking.record()
        if loop.started and loop.deadline <= end:
            loop.poll(end)
        findings.look(end, last=True)
        listener.end(end)
        self.ticks += loop.ticks
        if not number:
            self._review(loop)
        # The next pass starts as this one did, but for charge and heat.
        loop.commands.reset()
        pipeline.inputs.load_current[:] = pipeline.inputs.charger_connected[:] = 0
        restart_motion(pipeline)

    def _poll_until(self, loop: Loop, end: int) -> None:
        stride = (end - self._now) // _GAP_POLLS if end - self._now > _LONG_GAP else 0
        while (now := max(loop.deadline, self._now + stride)) < end:
            self._now = now
            loop.poll(now)

    def _review(self, loop: Loop) -> None:
        recording, joints = self.recording, np.array(self.config.settings.joints, dtype=object)
        dropped = [f"dropped {count} on {cause}" for cause, count in loop.dropped.items()]
        stateless = from_mask(loop.heard.unheard, len(joints))
        idle = loop.commands.silences()[1].all(axis=0)
        if len(joints) and (stateless.all() or (recording.commands and idle.all())):
            kind, names = ("state", recording.states) if stateless.all() else ("command", list(recording.commands))
            missing = f"no usable {kind} on {listing(names)} for {listing(joints)}"
            raise UserError("; ".join((missing, *dropped, *recording.bag.notes)))
        if stateless.any():
            self.notes.append(f"no states for {listing(joints[stateless])}, which draw nothing")
        if recording.commands and (idle := idle & ~stateless & ~loop.commands.uncommanded).any():
            self.notes.append(f"no commands for {listing(joints[idle])}, which draw nothing{recording.unused()}")
        if (estimated := loop.states.estimated & ~recording.contradicted).any():
            self.notes.append(f"velocity is estimated from positions for {listing(joints[estimated])}")
        for name in loop.pipeline.custom_inputs if recording.commands else ():
            if not any(topic.endswith(f"/inputs/{name}") for topic in recording.others):
                self.notes.append(f"the bag has no ~/inputs/{name}, so that input stays at 0")
        self.notes += dropped


def open_log(
    paths: Sequence[Path],
    config: Callable[[], Config],
    states: Sequence[str],
    commands: Sequence[str],
    decimal: str | None,
    following: bool = False,
) -> Bag:
    """Return a bag, or a table as one for the set-up that ``config`` gives. The user has named these topics."""
    if not is_table(paths):
        set_up = config()
        return MappedBag(paths, set_up.messages, set_up.settings.joints, states, commands)
    if states or commands:
        raise UserError(f"--states and --commands choose a bag's topics, and {paths[0]} is a table")
    require_tools("pandas")
    from actuator_sim.offline.table_bag import TableBag  # a bag needs no pandas

    return TableBag(paths[0], config(), decimal, following)


@contextmanager
def open_playback(given: argparse.Namespace, axes: Sequence[variants.Axis] = ()) -> Iterator[Playback]:
    """Yield what the options of `add_replay_arguments` ask for, while its bag is open. ``axes`` are a sweep's."""
    quiet_warp()
    if axes:
        added = variants.added_blocks(axes, load_given(gather([given.params], given.node)))
        given = argparse.Namespace(**{**vars(given), "set": [*given.set, *added]})

    def config() -> Config:
        parameters = gather([given.params], given.node)
        return load_given(parameters, overridden_keys(given.set, parameters))

    with open_log(given.bag, config, given.states, given.commands, given.decimal) as bag:
        choices = given.states, given.commands, given.measured, given.node
        yield Playback(given.params, bag, *choices, given.set, given.repeat, given.recorded_voltage)


def _after_break(loop: Loop, state: JointArrays, now: int) -> None:
    """Hand over a state whose motion need not follow from the last, so that no speed is worked out across the two."""
    velocity, estimated = loop.pipeline.inputs.velocity[0], loop.states.estimated.copy()
    before = velocity[estimated]
    loop.on_state(state, now, answer=not estimated.any())
    velocity[estimated] = before
