"""Tells a loop that its own delay has made unstable from a robot that is merely working hard.

Without delay a PD law takes energy out of any motion that its targets do not ask for. So a joint is unstable if such a
motion follows its own effort, and either grows or has grown until the effort is at a limit.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.fft import rfft
from numpy.typing import NDArray

from actuator_sim.errors import counted
from actuator_sim.flags import Limit
from actuator_sim.loop.findings import Pause
from actuator_sim.pipeline import Pipeline

WINDOW = 256
"""Ticks that one check looks at."""
_LEAST_CYCLES = 3  # within the window
_LEAST_SPEED = 0.3  # amplitude [rad/s] that counts as an oscillation
_GROWTH = 1.2  # from each quarter of the window to the next
_ASKED = 0.1  # the share of a motion in the targets from which it counts as asked for
_LIKENESS = 0.85  # the least correlation of acceleration and effort
_SUSPECTS = 8  # joints examined in one check
_SATURATED = Limit.VOLTAGE | Limit.CURRENT | Limit.HEAT | Limit.EFFORT  # with any other cause the driver is off
_VELOCITY, _EFFORT, _DEMAND, _AIM, _AIMED_SPEED, _FEEDFORWARD, _LIMIT = range(7)


@dataclass(frozen=True)
class Oscillation:
    """Joints that shake at ``frequency`` [Hz], answering their effort ``lag`` ticks late."""

    joints: list[str]
    frequency: float
    lag: int

    def advice(self) -> str:
        """Return the cause and its cures, in words for the user."""
        shaking = f"{', '.join(self.joints)} shaking at {self.frequency:.0f} Hz, which no target asks for"
        if not self.lag:
            return (
                f"unstable from too little inertia, not from the battery: {shaking}. One tick's effort overshoots. "
                "Give the model its rotors' inertia (armature in MuJoCo), lower kd and kp, raise the rate, or set "
                "effort_mode: implicit"
            )
        return (
            f"unstable from loop delay, not from the battery: {shaking}. The transport delay is about "
            f"{counted(self.lag, 'tick')}. Lower kd and kp, raise the rate, or set effort_mode: implicit with a "
            "lookahead of one period plus three times the delay"
        )


class OscillationWatch:
    """Call `watch` to begin a window, `record` after each tick while ``wanted``, and then `check`."""

    def __init__(self, pipeline: Pipeline, pause: Pause) -> None:
        self._pause = pause
        self._pipeline, inputs, outputs = pipeline, pipeline.inputs, pipeline.outputs
        arrays = (inputs.velocity, outputs.effort, outputs.demanded_effort, inputs.target_position)
        self._views = [
            array.data for array in (*arrays, inputs.target_velocity, inputs.feedforward, outputs.limit, inputs.dt)
        ]
        self._dt: Any = inputs.dt.data
        self._rows, self._row_size = bytearray(), sum(view.nbytes for view in self._views)
        settings = pipeline.config.settings
        own_drives = settings.shadow or settings.passes_through or settings.effort_output != "total"
        self._closes_loop = bool(settings.joints) and not own_drives
        self._inertia = {
            joint: inertia or 0.0
            for group in pipeline.config.groups
            for joint, inertia in zip(group.joints, group.joint.column("inertia"), strict=True)
        }
        self.wanted = False

    def watch(self) -> None:
        """Begin a window, unless one is under way or unchecked."""
        self.wanted = self._closes_loop and len(self._rows) < 2 * WINDOW * self._row_size

    def record(self) -> None:
        """Keep this tick, unless it took no time, as when a plant in lockstep sends a state again."""
        if self._dt[0, 0]:
            self._rows += b"".join(self._views)
        self.wanted = len(self._rows) < 2 * WINDOW * self._row_size

    def check(self, go_on: bool) -> Oscillation | None:
        """Return what a full window shows. With ``go_on`` the next one overlaps it."""
        if (ticks := len(self._rows) // self._row_size) < WINDOW:
            return None
        table = np.frombuffer(self._rows, np.float32).reshape(ticks, -1)
        overlap = WINDOW // 4 if go_on and self.wanted else 0
        self._rows, self.wanted = self._rows[(ticks - overlap) * self._row_size :], go_on
        self._pause()
        signals, dt = table[:, :-1].reshape(len(table), _LIMIT + 1, -1), float(table[:, -1].mean())
        spans = [signals[-WINDOW:]]
        # Shaking may soon trip the pack's cut-off or a guard, so what led up to one is looked at by itself.
        off = np.count_nonzero(signals[:, _LIMIT].view(np.int32) & ~_SATURATED, axis=1) > 0
        for end in np.flatnonzero(off[1:] & ~off[:-1])[-1:] + 1:
            spans = [signals[end - length : end] for length in (WINDOW // 2, WINDOW // 4) if length <= end]
        for span in spans if dt > 0 else ():
            found = []
            self._pause()
            for column in _suspects(span, self._pause):
                self._pause()
                name = self._pipeline.joint_names[column]
                if shaking := _examine(span[:, :_LIMIT, column], dt, self._inertia[name]):
                    found.append((name, *shaking))
            if found:
                return Oscillation([name for name, *_ in found], *found[0][1:])
        return None


def _suspects(signals: NDArray[np.float32], pause: Pause) -> list[int]:
    """Return the joints whose demand keeps reversing, and which from quarter to quarter grow or reach a limit."""
    quarters = signals.reshape(4, -1, *signals.shape[1:])
    limited = (quarters[1:, :, _LIMIT].view(np.int32) & _SATURATED).any(axis=1)
    swing = np.ptp(quarters[:, :, _VELOCITY], axis=1)
    columns = np.flatnonzero(
        (swing[-1] > 2 * _LEAST_SPEED) & (limited | (swing[1:] > _GROWTH * swing[:-1])).all(axis=0)
    )
    if not len(columns):
        return []
    pause()
    demand = signals[:, _DEMAND, columns]
    middle = np.partition(demand, len(demand) // 2, axis=0)[len(demand) // 2]  # np.median's first call takes 10 ms
    reversals = np.count_nonzero(np.diff(demand > middle, axis=0), axis=0)
    return list(columns[reversals >= 2 * _LEAST_CYCLES][:_SUSPECTS])


def _examine(signals: NDArray[np.float32], dt: float, inertia: float) -> tuple[float, int] | None:
    """Return one joint's frequency [Hz] and lag [ticks], if it shakes itself."""
    values = np.nan_to_num(signals.astype(float), posinf=0, neginf=0)
    values, ticks = values - values.mean(axis=0), len(values)
    spectra = np.abs(rfft(values * np.hanning(ticks)[:, None], axis=0)) * 4 / ticks
    cycles = int((spectra[:, _VELOCITY] * np.arange(len(spectra))).argmax())  # of the strongest acceleration
    size, pace = spectra[cycles], 2 * np.pi * cycles / (ticks * dt)
    speed = size[_VELOCITY]
    asked = size[_AIM] * pace + size[_AIMED_SPEED] > _ASKED * speed or size[_FEEDFORWARD] > _ASKED * size[_EFFORT]
    too_weak = size[_EFFORT] < 0.5 * inertia * 2 * np.sin(pace * dt / 2) / dt * speed
    if cycles < _LEAST_CYCLES or asked or too_weak:
        return None
    # A joint that its own effort shakes accelerates in step with that effort, up to a quarter of a cycle later.
    change, effort = np.diff(values[:, _VELOCITY]), values[:-1, _EFFORT]
    fits = [_likeness(change[late:], effort[: len(effort) - late]) for late in range(ticks // cycles // 4 + 2)]
    return (pace / (2 * np.pi), int(np.argmax(fits))) if max(fits) > _LIKENESS else None


def _likeness(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) or 1.0))
