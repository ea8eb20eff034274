"""Sums up one battery's ticks between two messages."""

from __future__ import annotations

import math
from typing import Any

from actuator_sim.flags import Cutoff
from actuator_sim.loop.wire import BatteryReading
from actuator_sim.pipeline.buffers import Outputs

# The enumerations of sensor_msgs/BatteryState.
_CHARGING, _DISCHARGING, _NOT_CHARGING, _FULL = 1, 2, 3, 4
_NEARLY_FULL = 0.95  # state of charge
_HEALTH = {
    0: 1,  # good
    Cutoff.OVER_TEMPERATURE: 2,  # overheat
    Cutoff.UNDER_VOLTAGE: 3,  # dead
    Cutoff.EMPTY: 3,
    Cutoff.OVER_VOLTAGE: 4,
    Cutoff.OVER_CURRENT: 5,  # unspecified failure
    Cutoff.DISCONNECTED: 0,  # unknown
}


def _cell(array: Any, number: int) -> Any:
    """Return a one-entry memoryview, which is read several times faster than a NumPy array."""
    return array[0, number : number + 1].data


class Meter:
    """Call `add` after each step. ``cutoff`` is the latest `Cutoff`; ``floored`` lasts until `close_period`."""

    def __init__(self, outputs: Outputs, number: int) -> None:
        self._voltage, self._current, self._cutoff, self._at_floor = (
            _cell(array, number) for array in (outputs.voltage, outputs.current, outputs.cutoff, outputs.at_floor)
        )
        slow = (outputs.state_of_charge, outputs.capacity, outputs.temperature, outputs.cells)
        self._slow = [_cell(array, number) for array in slow]
        self._time = self._volt_seconds = self._amp_seconds = 0.0
        self._dip = self._message_dip = self._period_dip = math.inf  # `_fold` hands the first to the others
        self._tapered = False
        self.cutoff, self.trips, self.floored = 0, 0, False

    def add(self, dt: float) -> bool:
        """Count a step of ``dt`` [s]. Return whether the pack has just switched on or off."""
        voltage = self._voltage[0]
        self._time += dt
        self._volt_seconds += voltage * dt
        self._amp_seconds += self._current[0] * dt
        if voltage < self._dip:
            self._dip = voltage
            self.floored |= self._at_floor[0] > 0
        if self._cutoff[0] == self.cutoff:
            return False
        was_on, self.cutoff = not self.cutoff, self._cutoff[0]
        self.trips += was_on
        return was_on or not self.cutoff

    def lowest(self) -> float:
        """Return the lowest voltage [V] since the last `close_period`."""
        return min(self._period_dip, self._dip, self._voltage[0])

    def close_period(self) -> None:
        """Begin a new period of diagnostics."""
        self._fold()
        self._period_dip, self.floored = math.inf, False

    def take(self, charger: bool) -> tuple[BatteryReading, float]:
        """Return the means since the last call, and the lowest voltage [V]; with no step since, the latest values."""
        self._fold()
        time, dip = self._time, min(self._message_dip, self._voltage[0])
        voltage = self._volt_seconds / time if time else self._voltage[0]
        current = self._amp_seconds / time if time else self._current[0]
        self._time = self._volt_seconds = self._amp_seconds = 0.0
        self._message_dip = math.inf
        charge, capacity, temperature, cells = (cell[0] for cell in self._slow)
        # At constant voltage the charge only ever nears 1, so a charge is done once its current has tapered to C/100.
        # It starts again at twice that, or rounding would flip the status to and fro.
        tapered = self._tapered = charger and abs(current) < (0.02 if self._tapered else 0.01) * capacity
        if self.cutoff:
            status = _NOT_CHARGING
        elif (tapered and charge >= _NEARLY_FULL) or (charge >= 1 and current < 0):
            status = _FULL
        elif current < 0 and not tapered:
            status = _CHARGING
        else:
            status = _NOT_CHARGING if charger and current < 1e-3 else _DISCHARGING
        health, present = _HEALTH[self.cutoff], self.cutoff != Cutoff.DISCONNECTED
        cells = 0 if math.isnan(capacity) else int(cells)
        return BatteryReading(
            voltage, temperature, 0.0 - current, capacity, charge, status, health, present, cells
        ), dip

    def _fold(self) -> None:
        dip, self._dip = self._dip, math.inf
        self._message_dip, self._period_dip = min(self._message_dip, dip), min(self._period_dip, dip)
