"""`Loop`: the control loop's rules around a one-world pipeline. The node and a replay both drive it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from actuator_sim.config.settings import Settings
from actuator_sim.flags import Status
from actuator_sim.loop.commands import JointCommands
from actuator_sim.loop.indirect import IndirectCommand
from actuator_sim.loop.limited_positions import LimitedPositions
from actuator_sim.loop.limited_speeds import LimitedSpeeds
from actuator_sim.loop.origins import Origins
from actuator_sim.loop.partial_states import PartialStates
from actuator_sim.loop.pass_through import PassThrough
from actuator_sim.loop.routes import BadMessage, JointArrays
from actuator_sim.loop.states import JointStates
from actuator_sim.loop.timeline import BURST, Timeline
from actuator_sim.loop.watchdog import NEVER, Watchdog, from_mask
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.handover import reset_smoothly, set_correction

_WAITING_PERIOD = 10_000_000  # ns between the batteries' steps before the first state
_GAP_STEPS = 100  # a long gap is cut into at most this many steps, so that protection can act within it
_OFF = Status.STALE | Status.WAITING | Status.LIMP


class Listener:
    """Takes what a `Loop` produces, and by itself ignores it. Times are in ns; the numbers are in the outputs."""

    def effort(self, stamp: int) -> None:
        """A tick is done, in answer to the state with this stamp."""

    def limited(self, commands: PassThrough, stamp: int, now: int) -> None:
        """The pass-through has new commands, for the robot as of the state with this stamp."""

    def report(self, now: int) -> None:
        """The battery and telemetry messages are due."""

    def powered(self, battery: int, on: bool) -> None:
        """A pack has switched on or off."""

    def end(self, now: int) -> None:
        """A replay has played its recording once."""


class Loop:
    """Hand it each decoded message with the node's time ``now`` [ns], and call `poll` once that reaches ``deadline``.

    A message that it cannot use raises `BadMessage`, for the caller to `drop`. Run it under
    ``np.errstate(all="ignore")``: a number too large for float32 becomes infinite, which the pipeline handles.

    ``simulated`` says that ``now`` is a simulator's time, so that a leap of the stamps is real, not a set clock.
    ``settings`` replace the pipeline's for the loop's own rules. The pipeline must keep statistics.
    """

    def __init__(
        self, pipeline: Pipeline, listener: Listener, simulated: bool = False, settings: Settings | None = None
    ) -> None:
        self.pipeline, self.settings, self._listener = pipeline, settings or pipeline.config.settings, listener
        settings, size = self.settings, len(pipeline.joint_names)
        self.dropped: Counter[str] = Counter()
        self.origins = Origins(pipeline, settings)
        self.states = JointStates(settings, self.origins, self.dropped, simulated)
        self.commands = JointCommands(pipeline, settings, self.origins)
        self.indirect = self.commands.indirect
        reshaper = LimitedPositions if settings.command_output == "position" else LimitedSpeeds
        self.pass_through = reshaper(pipeline, settings, self.origins) if pipeline.options.reshapes else None
        self.heard = Watchdog(size, settings.state_timeout)
        self.ticks = self.skipped = 0
        """Ticks so far, and states passed over in an overload."""
        self.gaps = self.jumps = 0
        """How often time has leapt ahead by more than the state timeout while states came, and how often back."""
        self.started = not size
        """Whether a state has come, or none is needed."""
        self.deadline = 0
        self._timed = settings.tick == "timer" or not size
        self._period = round(1e9 / settings.rate)
        self._report_period = round(1e9 / max(settings.battery_rate, 1e-6)) if settings.battery_rate else 0
        self._timeline = Timeline(settings.state_timeout)
        self._cutoffs, self._last_cutoffs = pipeline.outputs.cutoff[0].data, [0] * len(pipeline.battery_names)
        self._has_custom_parts = any(batch.custom for batch in pipeline.joint_batches)
        self._partial = PartialStates(self.heard)
        self._now = self._next_step = self._next_report = 0
        self._update_status(0)

    @property
    def on_clock(self) -> bool:
        """Whether the next step comes from the node's clock rather than from a state."""
        return self._timed or not self.started or self.heard.silent == self.heard.everything

    @property
    def stale(self) -> bool:
        """Whether states have come, and then all of them have stopped."""
        return self.started and self.heard.silent == self.heard.everything

    @property
    def has_time(self) -> bool:
        """Whether the node's clock has begun. A simulated one reads 0 until then."""
        return self._now > 0

    def on_state(self, state: JointArrays, now: int, answer: bool = True) -> None:
        """Take a state from the robot, and tick if that is due. Without ``answer`` it is only stored."""
        if not 0 < self._now <= now:
            self._rebase(now)
        self._now, states, heard = now, self.states, self.heard
        if not (mask := states.store(state, now)):
            return
        clock, partial = states.clock, self._partial
        if clock.jumped:
            self._start_time_again()
        if due := mask == heard.everything:
            partial.stamp, partial.time = states.stamp, clock.time
        else:
            due = partial.add(mask, states.stamp, clock.time, clock.jumped)
        if heard.note(mask, now) or now >= heard.deadline or now >= self.commands.watchdog.deadline:
            self._update_status(now)
        if self._timed:
            if not self.started:
                self._start(now)
        elif due:
            if not answer:
                self.skipped += 1
                return
            if not self.started:
                self._start(now)
            gap, step = self._timeline.by_state(partial.time, now)
            if gap:
                self.gaps += gap > self._timeline.timeout
                self._pass_gap(gap)
            self._step(step, partial.stamp)
            if not self._report_period:
                self._listener.report(now)

    def on_command(self, command: JointArrays, now: int) -> None:
        """Take targets, gains or custom inputs. Those of one message act on the same tick."""
        if not 0 < self._now <= now:
            self._rebase(now)
        self._now, commands = now, self.commands
        if (mask := commands.store(command)) and commands.watchdog.note(mask, now):
            self._update_status(now)

    def on_indirect(self, command: IndirectCommand, now: int, clocks: Sequence[int] = ()) -> None:
        """Take a trajectory, a setpoint or a twist. Its stamp is on one of ``clocks``: the states', or the node's."""
        if not 0 < self._now <= now:
            self._rebase(now)
        stamp = self._partial.stamp or now
        self._now, own = now, (now, stamp) if self.on_clock else (stamp, now)
        if (mask := self.indirect.take(command, clocks or own)) and self.commands.watchdog.note(mask, now):
            self._update_status(now)

    def follow(self, nanoseconds: int, now: int) -> None:
        """Move the targets of trajectories and twists on by a step. They do not lapse meanwhile."""
        mask = self.indirect.advance(nanoseconds, self.heard.silent & ~self.heard.unheard)
        if mask and self.commands.watchdog.note(mask, now):
            self._update_status(now)

    def pass_on(self, now: int) -> None:
        """In the pass-through, send any targets that have come or lapsed since the last tick, without waiting."""
        if self.pass_through and self.ticks and self.pass_through.has_news:
            self.pass_through.reshape(now)
            self._listener.limited(self.pass_through, now if self.stale else self._partial.stamp, now)

    def on_battery_input(self, name: str, battery: int, value: float, now: int) -> None:
        """Take a value of one of the pipeline's inputs, such as ``load_current`` [A]. It holds until the next."""
        if not abs(value) < 1e6:
            raise BadMessage("not finite, or past 1e6 A")
        getattr(self.pipeline.inputs, name)[0, battery] = value

    def drop(self, topic: str, cause: BadMessage) -> None:
        """Count a message that could not be used, in ``dropped``."""
        self.dropped[f"{topic}: {cause}"] += 1

    def poll(self, now: int) -> None:
        """Do what the node's clock has made due: timeouts, timer ticks, steps without states, and reports."""
        if not 0 < self._now <= now:
            self._rebase(now)
        self._now = now
        if now >= self.heard.deadline or now >= self.commands.watchdog.deadline:
            self._update_status(now)
        on_clock, stepped = self.on_clock, False
        if on_clock and now >= self._next_step:
            period = self._period if self.started else max(self._period, _WAITING_PERIOD)
            self._next_step = _following(self._next_step, period, now)
            self._step_on_clock(now)
            stepped = True
        if now >= self._next_report if self._report_period else stepped:
            self._next_report = _following(self._next_report, self._report_period, now)
            self._listener.report(now)
        self.deadline = min(
            self.heard.deadline,
            self.commands.watchdog.deadline,
            self._next_step if on_clock else NEVER,
            self._next_report if self._report_period else NEVER,
        )

    def reset(self) -> None:
        """Go back to the initial state, with no jump in effort. Drivers are off until the next command.

        A robot that takes a correction knows nothing of this, so its targets and gains stay.
        """
        with self.pipeline.statistics.paused():
            reset_smoothly(self.pipeline)
        if self.settings.effort_output == "total":
            self.commands.reset()
        self._interrupt_commands()
        self._timeline.restart()
        self._update_status(self._now)
        self._report_switching()

    def change_clock(self, now: int) -> None:
        """Go on from ``now`` on another clock, with no time passing."""
        self._timeline.rebase(now)
        self.heard.rebase(now)
        self.commands.watchdog.rebase(now)
        self._now = self._next_step = self._next_report = self.deadline = now

    def interrupt(self, now: int, correction: ArrayLike | None = None) -> None:
        """Count the time up to the next tick as one with drivers off, after which effort ramps back.

        ``correction`` [N·m] is the one that the robot has, if that is no longer the last tick's.
        """
        if correction is not None:
            self.pipeline.outputs.effort[:] = correction
        if self.started:
            self.states.backlog_until = now + BURST
            self._pass_gap(self._timeline.resume(now))

    def _start(self, now: int) -> None:
        self.started = True
        self._timeline.restart()
        self._next_step = self.deadline = now

    def _step(self, nanoseconds: int, stamp: int) -> None:
        if self.indirect.active:
            self.follow(nanoseconds, self._now)
        self.origins.place(nanoseconds)
        if commands := self.pass_through:
            commands.before_tick(nanoseconds * 1e-9, self._now)
        self.pipeline.step(nanoseconds * 1e-9)
        if commands:
            commands.after_tick(nanoseconds * 1e-9, self._now)
            commands.reshape(self._now)
            self._listener.limited(commands, stamp, self._now)
        self._listener.effort(stamp)
        self.ticks += 1
        self._report_switching()

    def _report_switching(self) -> None:
        if (cutoffs := self._cutoffs.tolist()) != self._last_cutoffs:
            for battery, (before, after) in enumerate(zip(self._last_cutoffs, cutoffs, strict=True)):
                if bool(before) != bool(after):
                    self._listener.powered(battery, not after)
            self._last_cutoffs = cutoffs

    def _step_on_clock(self, now: int) -> None:
        if not self.started:
            # Only the batteries move: the script and the delay lines begin with the first state.
            dt = (step := self._timeline.by_clock(now)) * 1e-9
            if self.indirect.active:
                self.follow(step, now)
            self.pipeline.time = -dt
            self.pipeline.step(dt)
            self.pipeline.restart_control()
            self._report_switching()
            return
        step = self._timeline.by_clock(now) if self._timed else self._timeline.idle(now)
        stale = self.stale
        if step > self._timeline.timeout + self._period:  # the clock leapt, or the process was held up
            self.gaps += not stale
            self._pass_gap(step)
            step = 0
        self._step(step, now if stale else self._partial.stamp)

    def _pass_gap(self, nanoseconds: int) -> None:
        if self.indirect.active:
            self.follow(nanoseconds, self._now)
        status = self.pipeline.inputs.status
        kept, published = status.copy(), self.pipeline.outputs.effort.copy()
        status |= Status.STALE
        steps = min(_GAP_STEPS, math.ceil(nanoseconds / _WAITING_PERIOD)) or 1
        self.origins.place(nanoseconds)
        for _ in range(steps):
            self.pipeline.step(nanoseconds * 1e-9 / steps)
            self._report_switching()
        status[:] = kept
        self._interrupt_commands()
        if self.settings.effort_output == "correction":  # the robot has seen nothing of those steps' fade
            self.pipeline.outputs.effort[:] = published
            set_correction(self.pipeline, published)

    def _interrupt_commands(self) -> None:
        if self.pass_through:
            self.pass_through.interrupt()

    def _update_status(self, now: int) -> None:
        heard, commanded = self.heard, self.commands.watchdog
        before = heard.silent, commanded.silent, commanded.unheard
        heard.update(now)
        commanded.update(now)
        self.deadline = min(self.deadline, heard.deadline, commanded.deadline)
        if before == (heard.silent, commanded.silent, commanded.unheard) and commanded.unheard != commanded.everything:
            return
        status = self.pipeline.inputs.status[0]
        new = Status.STALE * from_mask(heard.silent, len(status)) | (
            0 if self.settings.shadow else self.commands.status()
        )
        woken = (status & _OFF != 0) & (new & _OFF == 0)
        status[:] = new
        self.origins.look()
        if self._has_custom_parts and np.any(woken):
            self.pipeline.reset_custom_state(woken)  # until now they have seen NaN targets, or wound up

    def _rebase(self, now: int) -> None:
        """The node's clock has begun, or jumped back."""
        if now < self._now:
            self._start_time_again()
        if now != self._now:
            self.change_clock(now)

    def _start_time_again(self) -> None:
        self.jumps += 1
        self._interrupt_commands()
        self._timeline.restart()
        self.pipeline.restart_control()


def _following(due: int, period: int, now: int) -> int:
    """Return the next time on a timer's grid. Missed periods are skipped."""
    return due + period if due + period > now else now + period
