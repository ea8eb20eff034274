"""A servo, or any drive that gives a duty, moved the recorded robot only at the voltage that it was recorded on.

Given that voltage, each motor asks for the volts that it got in the recording, and is limited where the new supply
cannot give them. Without it, the file's supply is taken to be the recording's. A change to a motor's ``vin`` is then
refused, as is one that moves the pack's mean voltage by over 5 %.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.drives.base import DriveOutputSpace
from actuator_sim.config.schema import Config, Group
from actuator_sim.errors import UserError
from actuator_sim.pipeline.statistics import Sums
from actuator_sim.report.output import listing

_SAME_VOLTAGE = 0.05  # share by which a changed pack's mean voltage may be off that of the file's own


def _duty_groups(config: Config) -> list[Group]:
    driven = () if config.settings.shadow else config.groups
    return [group for group in driven if group.output_space == DriveOutputSpace.DUTY]


def as_played(config: Config, pack_sums: Sums) -> NDArray[np.float64]:
    """Return the mean voltage that each servo on a battery had, with the shape (worlds, joints); or else 0."""
    means = np.nan_to_num(_means(pack_sums)[0])
    volts, names = np.zeros((len(means), len(config.settings.joints))), [battery.name for battery in config.batteries]
    for group in _duty_groups(config):
        if group.battery:
            volts[:, np.isin(config.settings.joints, group.joints)] = means[:, names.index(group.battery), None]
    return volts


def review(config: Config, recorded_voltage: float | None, node_ran: bool) -> list[str]:
    """Return notes on the recording's voltage [V]. Raise an error if it is given and has no use."""
    if recorded_voltage is not None and not _duty_groups(config):
        raise UserError("--recorded-voltage has no effect: it is for commands to a drive that gives a duty")
    if recorded_voltage is not None or node_ran or not _duty_groups(config):
        return []
    return [f"{_duty_belongs(config)} recording's voltage. If that is not this file's, add --recorded-voltage V"]


def supply_keys(config: Config, keys: Iterable[str]) -> list[str]:
    """Return those of the keys that are of a servo's supply."""
    supplies = tuple(
        f"batteries.{group.battery}." if group.battery else f"actuators.{group.name}.motor.vin"
        for group in _duty_groups(config)
    )
    return sorted(key for key in keys if key.startswith(supplies))


def check_change(config: Config, keys: Sequence[str], changed: Sums, own: Sums) -> None:
    """Raise an error if these `supply_keys` change a servo's voltage. The packs' sums are with and without them."""
    fed = {group.battery for group in _duty_groups(config)}
    moved = np.abs(_means(changed) / _means(own) - 1) > _SAME_VOLTAGE
    if moved[..., [battery.name in fed for battery in config.batteries]].any() or any(
        key.startswith("actuators.") for key in keys
    ):
        raise UserError(
            f"{_duty_belongs(config)} voltage that the recording was made at. To change {listing(keys)}, "
            "give that voltage with --recorded-voltage V"
        )


def _means(sums: Sums) -> NDArray[np.float64]:
    """Return each pack's mean voltage by charge if it gave any, and by time if it never switched off; or else NaN."""
    gave, stayed_on = (sums["energy"] > 0) & (sums["charge"] > 0), (sums["cutoffs"] == 0) & (sums["duration"] > 0)
    by_charge = sums["energy"] / np.where(gave, sums["charge"], np.nan)
    return np.stack((by_charge, sums["volt_seconds"] / np.where(stayed_on, sums["duration"], np.nan)))


def _duty_belongs(config: Config) -> str:
    groups = listing(f"actuators.{group.name}" for group in _duty_groups(config))
    return f"the duty that the commands give {groups} belongs to the"
