"""What a log's readings say of its sensors: when the battery was on them, and which way the current flowed."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from actuator_sim.errors import UserError
from actuator_sim.offline.table import Array, Table

_CHARGING = re.compile(r"\s*(c|(c[cvp]+[ _-]*)?(ch|cha|chr?g|charg(e|ing))([ _-]*c[cvp]+)?)\s*", re.IGNORECASE)
_DISCHARGING = re.compile(r"\s*(d|(c[cvpr]+[ _-]*)?(dis|di?s?ch\w*|dsg)([ _-]*c[cvpr]+)?)\s*", re.IGNORECASE)
_CLEAR = 0.7  # how one-sided, from 0 to 1, the voltage's answers must be to show a sign


def connected(current: Array, voltage: Array) -> NDArray[np.bool_]:
    """Return the rows whose voltage is the battery's. Loggers run on before it is plugged in, and after."""
    sound, size = voltage > 0, np.abs(current)
    if not sound.any():
        return sound
    usual = np.median(voltage[sound & (size >= np.quantile(size[sound], 0.99) / 10)])
    sound &= (voltage > 0.4 * usual) & (voltage < 2.5 * usual)
    for inwards in (1, -1):
        # In the rest at either end: far under the nearest loaded row, or a jump of over 1 % in the outer three rows.
        rows = np.flatnonzero(sound)[::inwards]
        loaded = np.argmax(size[rows] >= 0.02 * size[rows].max())
        sound[rows[:loaded]] = voltage[rows[:loaded]] > 0.8 * voltage[rows[loaded]]
        if len(outer := rows[:loaded][sound[rows[:loaded]]][:6]) == 6:
            jumps = np.flatnonzero(np.abs(voltage[outer[:3]] / np.median(voltage[outer[3:]]) - 1) > 0.01)
            sound[outer[: jumps.max(initial=-1) + 1]] = False
    return sound


def sensed_temperature(readings: Array, chosen: bool) -> Array:
    """Return NaN for what loggers write when they have no sensor. A ``chosen`` column may stay at 0 all along."""
    readings = np.where((readings <= -100) | (readings >= 500), np.nan, readings)
    known = readings[np.isfinite(readings)]
    if len(known) and not np.ptp(known):
        return np.nan * readings if known[0] in (0, -1, -40, -99, 85, 255) and not chosen else readings
    # A real temperature does not reach 0 without coming near it.
    return readings if ((known != 0) & (np.abs(known) < 5)).any() else np.where(readings == 0, np.nan, readings)


def discharge_current(table: Table, values: Mapping[str, Array], stated: str | None, notes: list[str]) -> Array:
    """Return the current, positive when discharging. Voltage falls as discharge rises; ``stated`` must agree."""
    current, voltage = values["current"], values["voltage"]
    steps = np.diff(values["time"], prepend=0)
    if not (current * steps).any() or not np.ptp(voltage):
        raise UserError(f"{table.path}: no current flows, or the voltage never changes; check --current and --voltage")
    if min(current.max(), -current.min()) < 0.005 * np.abs(current).max():
        charging, witness = _charging_by_mode(table, values["row"]) or _charging_by_voltage(np.abs(current), voltage)
        if 0.002 < np.average(charging, weights=np.abs(current * steps)) < 0.998:  # less is a glitch
            notes.append(f"the current has no sign; {witness} shows that {charging.sum()} rows charge the battery")
            return np.where(charging == (current.sum() > 0), -current, current)
    rises = current[2:] - current[:-2]  # over two rows, in case the voltage answers a row late
    answers = (rises * (voltage[2:] - voltage[:-2]))[np.abs(rises) > 0.05 * np.abs(current).max()]
    taken = np.cumsum(current * steps)
    evidence = -answers.sum() / np.abs(answers).sum() if answers.any() else -np.corrcoef(taken, voltage)[0, 1]
    found = None if abs(evidence) < _CLEAR else "positive" if evidence > 0 else "negative"
    if not (stated or found):
        raise UserError(
            f"{table.path}: the voltage does not show which sign of current discharges the battery. Check the "
            "columns, and that charging has the other sign; then give --discharge positive or --discharge negative"
        )
    if stated and found and stated != found:
        raise UserError(f"{table.path}: --discharge {stated}, but the voltage falls when the current is {found}")
    notes.append(f"discharge is {stated or found}" + ("" if stated else ", since the voltage falls with it"))
    return current if (stated or found) == "positive" else -current


def _charging_by_mode(table: Table, rows: Array) -> tuple[NDArray[np.bool_], str] | None:
    """Return the rows that a tester's column of modes calls charging, and its name, if there is such a column."""
    for column, cells in table.cells.items():
        modes = cells.unique()[:100]
        if any(map(_DISCHARGING.fullmatch, modes)) and (charging := list(filter(_CHARGING.fullmatch, modes))):
            return cells.isin(charging).to_numpy()[rows.astype(int)], repr(table.names[column])
    return None


def _charging_by_voltage(size: Array, voltage: Array) -> tuple[NDArray[np.bool_], str]:
    """Return the stretches between rests in which the voltage clearly rises with the ``size`` of the current."""
    loaded = size > 0.005 * size.max()
    stretch = np.cumsum(np.diff(loaded, prepend=False) & loaded)
    rises, gains = size[2:] - size[:-2], voltage[2:] - voltage[:-2]
    owner = np.where(rises > 0, stretch[2:], stretch[:-2])
    answer, either, squares = (
        np.bincount(owner, each, stretch[-1] + 1) for each in (rises * gains, np.abs(rises * gains), rises**2)
    )
    # Clearly: well above the noise, and by a good share of the usual resistance.
    least = np.maximum(
        8 * np.median(np.abs(gains)) * np.sqrt(squares), 0.3 * squares * either.sum() / (squares.sum() or 1)
    )
    return ((answer > _CLEAR * either) & (answer > least))[stretch] & loaded, "the voltage"


def counted_charge(time: Array, current: Array, counter: Array) -> tuple[Array, float]:
    """Return the counter's steps [A·s], and how fast it moves beside the current where the rows are close together."""
    steps, counted = np.diff(time, prepend=0), 3600 * np.diff(counter, prepend=counter[0])
    counted[1:][np.abs(counter[1:]) < 0.1 * np.abs(counter[:-1])] = np.nan
    close = np.isfinite(counted) & (steps <= 1.5 * np.quantile(steps[current != 0], 0.8))
    flowed = (current * steps)[close]
    ratio = counted[close] @ np.sign(flowed) / np.abs(flowed).sum() if flowed.any() else 0.0
    return counted * np.sign(ratio), abs(float(ratio))
