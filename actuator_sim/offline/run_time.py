"""Finds how long each pack lasts, by playing a recording's ticks again and again until the pack switches off.

Where that would take long, two things shorten it. Ticks are thinned out, as far as one pass then still takes the same
energy. And each pack gets the ``time_scale`` at which it lasts for a number of passes that can be afforded.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.batteries.constant_resistance import BatteryConstantResistance
from actuator_sim.config.schema import Config
from actuator_sim.flags import Limit
from actuator_sim.offline import servo_voltage
from actuator_sim.offline.output import PATIENCE, progress
from actuator_sim.pipeline.rollout import Rollout
from actuator_sim.pipeline.tally import TalliedPipeline
from actuator_sim.pipeline.tape import Tape

LONGEST = 1000 * 3600.0
"""No pack is followed for longer [s]."""

_WORK = 3e8  # ticks of one joint or battery in one world that count as quick: about two seconds on a core
_LEAST_WORLDS = 6  # fewer are no quicker, since the kernel takes several at once
_LAUNCH = 30_000  # the same work for a launch from Python
_PASSES = 100, 400  # the least and the most that a pack is scaled to last for
_BRIEF = 900.0  # s; a pack that lasts less is not scaled, since its RC pairs would lag behind
_BRIEF_PASSES = 2000  # unless it would take more of them
_PATIENCE = 4  # times that many, after which a pack that goes on is given up
_SCRIPT_PASSES = 5000  # at most, in real time, while the script has changes to come
_LONGEST_TICK = 0.02  # s, after thinning
_TICKS_IN_A_DELAY = 10  # of a protection, likewise
_SAME_ENERGY = 0.005
_LARGEST_SCALE = 1e6
_PROTECTIONS = {"cutoff": "cutoff_voltage", **{name: name for name in ("overvoltage", "overcurrent")}}
_ROUGH = "at this size, run times can be some per cent short: fewer variants or a shorter bag give closer ones"

Sums = Mapping[str, NDArray[Any]]


@dataclass
class Ends:
    """Each array has the shape (worlds, batteries). A pack with no ``cause`` lasts for more than its ``time``."""

    time: NDArray[np.float64]
    """[s]; NaN for a pack that has no capacity and did not trip."""
    cause: NDArray[np.int32]
    """A `Cutoff`, or 0."""
    energy: NDArray[np.float64]
    """What it gave in that time [J]."""
    short: NDArray[np.float64]
    """When [s] the pass began in which one of its joints first fell short for a new reason, or NaN."""
    short_by: NDArray[np.int32]
    """That reason, as `Limit` bits."""

    def add(self, sums: Sums, scale: NDArray[np.float64] | float, going: NDArray[np.bool_]) -> None:
        """Count a pass of the packs that are ``going``, each up to its first cut-off."""
        self.time += np.where(going, scale * np.minimum(sums["first_cutoff"], sums["age"]), 0)
        self.energy += np.where(going, scale * sums["first_energy"], 0)
        self.cause[going] = sums["first_cause"][going]


def is_needed(config: Config) -> bool:
    """Return whether any pack's end may lie beyond what is played."""
    kinds = {battery.model.block.kind for battery in config.batteries}
    return _has_time_scale(config) or bool(kinds - {BatteryConstantResistance})


def _has_time_scale(config: Config) -> bool:
    scaled = any(battery.pack.column("time_scale") != [1] for battery in config.batteries)
    return scaled or any(event.parameter.endswith(".time_scale") for event in config.script)


def run_times(
    played: TalliedPipeline, tape: Tape | None, passes: int, build: Callable[..., Rollout], notes: list[str]
) -> Ends:
    """Return each pack's end. ``played`` has been through the tape ``passes`` times; ``build`` makes its like.

    Without a tape, only ends within those passes are known. What a user should know is added to ``notes``.
    """
    sums: Sums = played.pack_sums.read()
    config = played.config
    ends = _no_ends(sums["age"].shape)
    scaled = _has_time_scale(config) or bool((_setting(played, "time_scale") != 1).any())
    ends.add(sums, 1.0, np.full(ends.cause.shape, not scaled))
    holds_charge = np.isfinite(played.outputs.capacity) & np.isfinite(played.outputs.state_of_charge)
    if tape and sums["age"].any() and (scaled or (holds_charge & (ends.cause == 0)).any()):
        script = tuple(event for event in config.script if not event.parameter.endswith(".time_scale"))
        # As its pack runs down, a servo must raise its duty to repeat the motion.
        volts = servo_voltage.as_played(config, sums) if played.recorded_voltage is None else None
        changed = volts is not None or len(script) < len(config.script)
        if isinstance(played, Rollout) and not changed:
            rollout = played
        else:
            recorded = played.recorded_voltage if volts is None else volts
            rollout = build(replace(config, script=script), recorded_voltage=recorded)
        with progress("Running the pack down", None, "passes", PATIENCE) as step:
            run = _RunDown(rollout, tape, step)
            if scaled or changed or passes > 1:
                sums = run.first_pass(tape)
                if scaled:
                    ends.add(sums, 1.0, ends.cause == 0)
            run.finish(ends, sums, holds_charge & (ends.cause == 0))
        notes += [_ROUGH] * run.rough
    ends.time[~(holds_charge & bool(tape)) & (ends.cause == 0)] = math.nan
    return ends


def _no_ends(shape: tuple[int, ...]) -> Ends:
    return Ends(
        np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape), np.full(shape, math.nan), np.zeros(shape, np.int32)
    )


def _setting(pipeline: TalliedPipeline, key: str) -> NDArray[np.float64]:
    """Return a key that every battery has, with the shape (worlds, batteries)."""
    tables = (pipeline.live.get(f"{battery.pack.block.path}.{key}") for battery in pipeline.config.batteries)
    return np.array([np.resize(table, pipeline.worlds) for table in tables], float).reshape(-1, pipeline.worlds).T


class _RunDown:
    def __init__(self, rollout: Rollout, tape: Tape, step: Callable[..., None]) -> None:
        self._rollout, self._tape, self._step = rollout, tape, step
        self._scale = _setting(rollout, "time_scale")
        # A user's own battery need not know of time_scale.
        kinds = (battery.model.block.kind for battery in rollout.config.batteries)
        self._scalable = np.array([kind.__module__.startswith("actuator_sim.") for kind in kinds])
        feeder = {joint: group.battery for group in rollout.config.groups for joint in group.joints}
        self._fed = [
            np.array([feeder[joint] == name for joint in rollout.joint_names], bool) for name in rollout.battery_names
        ]
        self.rough = False
        """Whether packs were scaled to far fewer passes than usual."""
        rollout.script.refused = []

    def first_pass(self, tape: Tape) -> Sums:
        """Return the sums of one pass from the start, in real time."""
        self._set_scale(np.ones_like(self._scale))
        self._rollout.reset()
        return self._pass(tape)

    def finish(self, ends: Ends, first: Sums, wanted: NDArray[np.bool_]) -> None:
        """Find the ends that are ``wanted``. ``first`` are the sums of a pass in real time."""
        if not wanted.any():
            return
        self._duration = float(first["age"].max())
        needed = self._lifetime(first)[wanted].max() / self._duration
        self._tape = self._thinned(first, wanted, self._work(self._tape) * min(needed, _PASSES[1]) / _WORK)
        self._passes = int(np.clip(4 * _WORK / self._work(self._tape), *_PASSES))
        self.rough = self._passes < min(float(needed), _PASSES[1] / 2)
        expected = np.full(wanted.shape, math.inf)
        for _ in range(3):
            found = self._run(wanted, expected)
            for name, values in vars(found).items():
                getattr(ends, name)[wanted] = values[wanted]
            # A pack that ended long before it was empty did so within few passes, which is coarse: look closer.
            coarse = self._scale_for(found.time) < np.where(found.time < _BRIEF, 0.99, 0.7) * self._scale
            wanted, expected = wanted & coarse & (found.cause != 0), found.time
            if not wanted.any():
                return

    def _run(self, wanted: NDArray[np.bool_], expected: NDArray[np.float64]) -> Ends:
        ends, script = _no_ends(wanted.shape), self._rollout.script

        def going() -> NDArray[np.bool_]:
            return np.asarray(wanted & (ends.cause == 0) & (ends.time < LONGEST))

        def play() -> Sums:
            sums = self._pass(self._tape)
            new = self._shortfalls() & ~usual
            for pack, fed in enumerate(self._fed):
                bits = np.bitwise_or.reduce(new[:, fed], axis=1)
                first = (bits != 0) & going()[:, pack] & (ends.short_by[:, pack] == 0)
                ends.short[first, pack], ends.short_by[first, pack] = ends.time[first, pack], bits[first]
            ends.add(sums, self._scale, going())
            return sums

        # The script's changes keep real time, and the load after the last of them sets the scale.
        ends.add(sums := self.first_pass(self._tape), 1.0, going())
        usual = self._shortfalls()
        scripted = any(event.time or event.duration < math.inf for event in self._rollout.config.script)
        for _ in range(max(_PATIENCE * self._passes, min(_SCRIPT_PASSES, int(10 * _WORK / self._work(self._tape))))):
            if not scripted or not going().any():
                break
            scripted = script.next_time < math.inf
            sums = play()
        if scripted:
            return ends
        lifetime = np.minimum(self._lifetime(sums), expected)
        self._set_scale(np.where(going(), self._scale_for(lifetime), 1))
        passes = (lifetime / self._scale)[going()].max(initial=0) / self._duration
        for _ in range(_PATIENCE * int(np.clip(passes, self._passes, _BRIEF_PASSES))):
            if not going().any():
                break
            play()
        ends.cause[ends.time > LONGEST], ends.time = 0, np.minimum(ends.time, LONGEST)
        return ends

    def _scale_for(self, lifetime: NDArray[np.float64]) -> NDArray[np.float64]:
        passes = np.where(lifetime < _BRIEF, _BRIEF_PASSES, self._passes)
        return np.where(self._scalable, np.clip(lifetime / (passes * self._duration), 1, _LARGEST_SCALE), 1)

    def _pass(self, tape: Tape) -> Sums:
        self._rollout.pack_sums.clear()
        self._rollout.joint_sums.clear()
        self._rollout.play(tape)
        self._rollout.flush()
        self._step()
        return self._rollout.pack_sums.read()

    def _shortfalls(self) -> NDArray[np.int32]:
        """Return the `Limit` bits of the last pass that a run-down pack or a hot motor brings about."""
        return np.asarray(self._rollout.joint_sums.read()["causes"] & (Limit.VOLTAGE | Limit.HEAT))

    def _lifetime(self, sums: Sums) -> NDArray[np.float64]:
        """Return roughly how long [s] the packs' charge would last, which only serves to choose the scale."""
        outputs = self._rollout.outputs
        charge = np.nan_to_num(3600.0 * outputs.capacity * outputs.state_of_charge) + sums["charge"]
        return np.asarray(np.minimum(charge * self._duration / np.maximum(sums["most_charge"], 1e-30), LONGEST))

    def _work(self, tape: Tape) -> float:
        rollout = self._rollout
        slots = max(rollout.worlds, _LEAST_WORLDS) * (len(rollout.joint_names) + len(rollout.battery_names))
        return float(tape.count * slots + _LAUNCH * (tape.calls + (5 if rollout.fused else tape.count)))

    def _thinned(self, first: Sums, wanted: NDArray[np.bool_], gain: float) -> Tape:
        """Return the tape with up to ``gain`` times fewer ticks, if each pack fares the same on it in one pass."""
        longest = _LONGEST_TICK
        for prefix, key in _PROTECTIONS.items():
            limit, delay = _setting(self._rollout, key), _setting(self._rollout, f"{prefix}_delay")
            longest = min(
                longest, delay[wanted & (limit > 0) & (limit < math.inf)].min(initial=math.inf) / _TICKS_IN_A_DELAY
            )
        stride = int(min(gain, 1.01 * longest * self._tape.count / self._duration))
        while stride > 1:
            sums = self.first_pass(thin := self._tape.thinned(stride))
            same = np.abs(sums["energy"] - first["energy"]) <= _SAME_ENERGY * np.abs(first["energy"])
            if (same & (sums["first_cause"] == 0))[wanted].all():
                return thin
            stride //= 2
        return self._tape

    def _set_scale(self, scale: NDArray[np.float64]) -> None:
        if (scale != self._scale).any():
            paths = (battery.pack.block.path for battery in self._rollout.config.batteries)
            tables = {
                f"{path}.time_scale": values[:, None].tolist() for path, values in zip(paths, scale.T, strict=True)
            }
            self._rollout.apply(tables)
            self._scale = scale
