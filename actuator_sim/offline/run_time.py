"""Finds how long each pack lasts, by playing a recording's ticks again and again until it ends.

It ends when it switches off, when a driver that it feeds is latched off by a trip, or when its computer resets.

Where that would take long, two things shorten it. Ticks are thinned out, as far as one pass then still takes the same
energy, and peaks are put back once they could trip something. And each pack gets the ``time_scale`` at which it lasts
for a number of passes that can be afforded. When it then ends, its world goes back two passes and comes to the end
again at a lower scale.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.batteries.constant_resistance import BatteryConstantResistance
from actuator_sim.actuators.batteries.supply import BatterySupply
from actuator_sim.codegen.blocks import is_built_in
from actuator_sim.config.schema import Config
from actuator_sim.flags import Cutoff, Limit
from actuator_sim.offline import servo_voltage
from actuator_sim.offline.peak_watch import PeakWatch, find_peaks, missed_share, same_peaks
from actuator_sim.offline.time_scales import TimeScales
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.ends import (
    Ends,
    battery_sums,
    by_battery,
    ends_so_far,
    ends_within_run,
    has_time_scale,
    is_scaled,
    no_ends,
)
from actuator_sim.pipeline.statistics import Sums
from actuator_sim.pipeline.tape import Tape
from actuator_sim.pipeline.trips import battery_setting, fed_joints, protection_delays
from actuator_sim.report.output import PATIENCE, progress

LONGEST = 1000 * 3600.0
"""No pack is followed for longer [s]."""

_WORK = 3e7  # ticks of one joint or battery in one world that count as quick: a fraction of a second on a core
_LEAST_WORLDS = 6  # fewer are no quicker, since the kernel takes several at once
_LAUNCH = 30_000  # the same work for a launch from Python
_COARSE, _HOT, _FINE = 25, 100, 400  # passes that a pack would last for: at the least, with hot motors, near its end
_SHORTER = 4  # times, which passes get each time that a world goes back
_GROWTH = 0.25  # of the time so far, which a pass of a protected pack takes at most
_BRIEF = 900.0  # s; a pack that trips sooner is not scaled, since its RC pairs would lag behind
_BRIEF_PASSES = 2000  # unless it would take more of them
_PATIENCE = 4  # times the life of its charge, after which a pack that goes on is given up
_SCRIPT_PASSES = 5000  # at most, in real time, while the script has changes to come
_LONGEST_TICK = 0.02  # s, after thinning
_TICKS_IN_A_DELAY = 10  # of a protection, likewise
_SAME_ENERGY = 0.005
_LARGEST_SCALE = 1e6
_WEAKENING = ~(Limit.CURRENT | Limit.EFFORT | Limit.POWER)  # voltage, heat and trips; power is the end itself
_PROTECTIONS = "cutoff_voltage", "overvoltage", "overcurrent"

_Point = list[NDArray[Any]]  # of a run, to go back to: arrays with a row for each world


def is_needed(config: Config) -> bool:
    """Return whether any pack's end may lie beyond what is played."""
    kinds = {battery.model.block.kind for battery in config.batteries}
    return has_time_scale(config) or bool(kinds - {BatteryConstantResistance, BatterySupply})


def run_times(played: Pipeline, tape: Tape | None, passes: int, build: Callable[..., Pipeline]) -> Ends:
    """Return each pack's end. ``played`` has been through the tape ``passes`` times; ``build`` makes a rollout.

    Without a tape, only ends within those passes are known.
    """
    if not tape:
        return ends_within_run(played)
    sums, config, recorded = battery_sums(played), played.config, played.options.recorded_voltage
    ends, scaled, holds_charge = ends_so_far(played), is_scaled(played), np.isfinite(played.outputs.capacity)
    holds_charge &= np.isfinite(played.outputs.state_of_charge)
    if sums["duration"].any() and (scaled or (holds_charge & (ends.cause == 0)).any()):
        script = tuple(event for event in config.script if not event.parameter.endswith(".time_scale"))
        # As its pack runs down, a servo must raise its duty to repeat the motion.
        changed = len(script) < len(config.script)
        if recorded is None and (volts := servo_voltage.as_played(config, sums)).any():
            recorded, changed = volts, True
        rollout = played
        if changed or not played.options.rollout:
            rollout = build(replace(config, script=script), recorded_voltage=recorded)
        with progress("Running the pack down", None, "passes", PATIENCE) as step:
            run = _RunDown(rollout, tape, step)
            if scaled or changed or passes > 1:
                sums = run.first_pass(tape)
                if scaled:
                    ends.add(sums, 1.0, ends.cause == 0)
            run.finish(ends, sums, holds_charge & (ends.cause == 0))
    ends.time[~holds_charge & (ends.cause == 0)] = math.nan
    return ends


class _RunDown:
    def __init__(self, rollout: Pipeline, tape: Tape, step: Callable[..., None]) -> None:
        self._rollout, self._tape, self._step = rollout, tape, step
        self._stride = 1
        """How many ticks each of the tape's stands for, once it is thinned."""
        self._scale = np.ones((rollout.worlds, len(rollout.battery_names)))
        TimeScales(rollout).set(self._scale, self._scale)
        # A user's own battery need not know of time_scale.
        kinds = (battery.model.block.kind for battery in rollout.config.batteries)
        self._scalable = np.array([is_built_in(kind) for kind in kinds])
        self._fed, self._watch = fed_joints(rollout.config), PeakWatch(rollout)
        self._delay = np.full(self._scale.shape, math.inf)
        """The shortest [s] of each pack's protections that are in use."""
        for key in _PROTECTIONS:
            limit, delay = battery_setting(rollout, key), protection_delays(rollout, key)
            self._delay = np.minimum(self._delay, np.where((limit > 0) & (limit < math.inf), delay, math.inf))
        self._statistics, self._states = rollout.statistics.total, _state_arrays(rollout)

    def first_pass(self, tape: Tape) -> Sums:
        """Return the sums of one pass from the start, in real time."""
        self._rollout.reset()
        return self._pass(tape)

    def finish(self, ends: Ends, first: Sums, wanted: NDArray[np.bool_]) -> None:
        """Find the ends that are ``wanted``. ``first`` are the sums of a pass in real time."""
        if not wanted.any():
            return
        self._duration, self._wanted = float(first["duration"].max()), wanted
        needed = self._lifetime(first)[wanted].max() / self._duration
        self._whole_tape = self._tape
        sums = self._thin_out(first, self._work() * min(needed, _FINE) / _WORK)
        self._missed = missed_share(first["peak_current"], sums)
        self._found = found = no_ends(wanted.shape)
        found.add(sums, 1.0, wanted)
        self._usual = self._statistics.read("joint")["causes"]
        # The script's changes keep real time, and the load after the last of them sets the scale.
        scripted = any(event.time or event.duration < math.inf for event in self._rollout.config.script)
        for _ in range(int(np.clip(100 * _WORK / self._work(), _FINE, _SCRIPT_PASSES))):
            if not scripted or not self._going().any():
                break
            scripted = self._rollout.script.next_time < math.inf
            sums = self._count_pass()
        if not scripted:
            self._hasten(self._lifetime(sums))
        found.cause[found.time > LONGEST], found.time = 0, np.minimum(found.time, LONGEST)
        for name, values in vars(found).items():
            getattr(ends, name)[wanted] = values[wanted]

    def _hasten(self, lifetime: NDArray[np.float64]) -> None:
        """Play to the end in long passes. A world in which one brings news goes back, and goes on in shorter ones."""
        found, rollout, duration = self._found, self._rollout, self._duration
        # A user's own battery may keep its charge anywhere.
        reversible = rollout.runner.queues or bool(self._scalable.all())
        passes = np.clip(_WORK / self._work(), _COARSE, _FINE) if reversible else _FINE
        protected = np.isfinite(self._delay) | self._watch.has_given_levels
        coarse = np.where(protected & (lifetime < _BRIEF), lifetime / _BRIEF_PASSES, lifetime / passes)
        patience = found.time + _PATIENCE * np.maximum(lifetime, passes * duration)
        step, wary_until = coarse, np.zeros_like(coarse)  # [s] of the pack's time, for a pass
        start = earlier = latest = self._save()
        scales = TimeScales(rollout)
        for _ in range(_PATIENCE * _BRIEF_PASSES):
            if not (going := self._going() & (found.time < patience)).any():
                break
            step = np.minimum(np.where(found.time > wary_until, _SHORTER * step, step), coarse)
            # A cold pack may trip in its first minutes, before it has warmed itself.
            taken = np.where(protected, np.minimum(step, _GROWTH * found.time), step)
            self._scale = np.where(going & self._scalable, np.clip(taken / duration, 1, _LARGEST_SCALE), 1)
            scales.set(self._scale, found.time)
            taken, was_short = self._scale * duration, found.short_by != 0
            sums = self._count_pass()
            if self._tape is not self._whole_tape and (going & self._watch.would_trip(sums, self._missed)).any():
                # Thinning has left out a peak that may end a pack.
                if reversible:
                    scales.set(np.ones_like(taken), found.time)
                    self._spare_peaks(start)
                    self._restore(latest)
                    continue
                self._tape = self._whole_tape
            # A long pass stretches a winding's swings of heat, which matters once heat limits the motor.
            coarse = np.where(self._shortfalls() & Limit.HEAT, np.minimum(coarse, lifetime / _HOT), coarse)
            tripped = (found.cause != 0) & (found.cause != Cutoff.EMPTY)
            brief = going & tripped & (found.time < _BRIEF)
            fine = np.maximum(found.time / np.where(brief, _BRIEF_PASSES, _FINE), duration)
            again = reversible & going & ((found.cause != 0) | ((found.short_by != 0) & ~was_short))
            again &= (taken > 1.3 * fine) | (brief & (wary_until < _BRIEF) & (coarse > 1.3 * fine))
            wary_until = np.where(again, np.maximum(found.time + 2 * taken, _BRIEF * brief), wary_until)
            step = np.where(again, np.where(brief, fine, np.maximum(taken / _SHORTER, fine)), step)
            if (back := again.any(axis=1)).any():
                point = _chosen((again & brief).any(axis=1), start, earlier)
                self._restore(_chosen(back, point, self._save()))
                latest = _chosen(back, point, latest)
            earlier, latest = latest, self._save()

    def _spare_peaks(self, start: _Point) -> None:
        """Put each pack's peak back on the thinned tape, or else take the whole one. ``start`` has sound packs."""
        self._restore(start)
        peaks, around = find_peaks(self._rollout, self._whole_tape, self._wanted, self._stride)
        self._restore(start)
        thin = self._whole_tape.thinned(self._stride, self._rollout.config, around)
        self._missed = missed_share(peaks, self._pass(thin))
        self._tape = thin if same_peaks(self._missed)[self._wanted].all() else self._whole_tape

    def _going(self) -> NDArray[np.bool_]:
        return np.asarray(self._wanted & (self._found.cause == 0) & (self._found.time < LONGEST))

    def _count_pass(self) -> Sums:
        found, going, sums = self._found, self._going(), self._pass(self._tape)
        new = self._shortfalls(self._usual) & ~sums["stop_causes"]  # those are the end itself
        first = going & (new != 0) & (found.short_by == 0)
        found.short[first], found.short_by[first] = found.time[first], new[first]
        found.add(sums, self._scale, going)
        return sums

    def _save(self) -> _Point:
        states = (array.numpy().reshape(self._rollout.worlds, -1) for array in self._states)
        return [values.copy() for values in (*vars(self._found).values(), *states)]

    def _restore(self, point: _Point) -> None:
        ends = list(vars(self._found).values())
        for values, saved in zip(ends, point, strict=False):
            values[:] = saved
        for array, saved in zip(self._states, point[len(ends) :], strict=True):
            array.assign(saved.reshape(array.numpy().shape))

    def _pass(self, tape: Tape) -> Sums:
        self._statistics.clear()
        self._rollout.play(tape)
        self._step()
        return battery_sums(self._rollout)

    def _shortfalls(self, usual: NDArray[np.int32] | int = 0) -> NDArray[np.int32]:
        """Return, by pack, the last pass's causes that a run-down pack or a hot motor may bring about."""
        bits = self._statistics.read("joint")["causes"] & _WEAKENING & ~usual
        return by_battery(bits, self._fed)

    def _lifetime(self, sums: Sums) -> NDArray[np.float64]:
        """Return roughly how long [s] the packs' charge would last, which only serves to choose the scale."""
        outputs = self._rollout.outputs
        charge = np.nan_to_num(3600.0 * outputs.capacity * outputs.state_of_charge) + sums["charge"]
        return np.asarray(np.minimum(charge * self._duration / np.maximum(sums["most_charge"], 1e-30), LONGEST))

    def _work(self) -> float:
        rollout, tape = self._rollout, self._tape
        slots = max(rollout.worlds, _LEAST_WORLDS) * (len(rollout.joint_names) + len(rollout.battery_names))
        return float(tape.count * slots + _LAUNCH * (tape.calls + (5 if rollout.runner.queues else tape.count)))

    def _thin_out(self, first: Sums, gain: float) -> Sums:
        """Keep up to ``gain`` times fewer ticks, if each pack fares the same on them. Return their first pass."""
        longest = min(_LONGEST_TICK, self._delay[self._wanted].min() / _TICKS_IN_A_DELAY)
        stride = int(min(gain, 1.01 * longest * self._tape.count / self._duration))
        while stride > 1:
            sums = self.first_pass(thin := self._tape.thinned(stride, self._rollout.config))
            same = np.abs(sums["energy"] - first["energy"]) <= _SAME_ENERGY * np.abs(first["energy"])
            if (same & (sums["first_cause"] == 0) & (sums["stop_causes"] == 0))[self._wanted].all():
                self._tape, self._stride = thin, stride
                return sums
            stride //= 2
        return self.first_pass(self._tape)


def _state_arrays(pipeline: Pipeline) -> list[Any]:
    """Return the parts' states, but for rings of past inputs and the state objects of users' own classes."""
    members = (member for batch in pipeline.tick.batches for member in batch.members.values())
    plain = (member for member in members if not any(field.rows for field in member.fields.values()))
    return [getattr(member.current, name) for member in plain for name in member.fields]


def _chosen(worlds: NDArray[np.bool_], these: _Point, others: _Point) -> _Point:
    """Return the first point's values in these worlds, and the second's in the rest."""
    return [np.where(worlds[:, None], *pair) for pair in zip(these, others, strict=True)]
