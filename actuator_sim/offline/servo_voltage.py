"""A servo's position error is a duty, which moved the recorded robot only at the voltage that it was recorded on."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.drives.base import DriveOutputSpace
from actuator_sim.config.schema import Config, Group
from actuator_sim.errors import UserError
from actuator_sim.pipeline.statistics import Sums
from actuator_sim.report.output import listing


def _duty_groups(config: Config) -> list[Group]:
    driven = () if config.settings.shadow else config.groups
    return [group for group in driven if group.drive.block.kind.output_space == DriveOutputSpace.DUTY]


def as_played(config: Config, pack_sums: Sums) -> NDArray[np.float64] | None:
    """Return the mean voltage that each servo on a battery had, with the shape (worlds, joints), if there is one."""
    energy, charge = pack_sums["energy"], pack_sums["charge"]
    means = np.divide(energy, charge, out=np.zeros_like(energy), where=(energy > 0) & (charge > 0))
    volts, names = np.zeros((len(means), len(config.settings.joints))), [battery.name for battery in config.batteries]
    for group in _duty_groups(config):
        if group.battery:
            volts[:, np.isin(config.settings.joints, group.joints)] = means[:, names.index(group.battery), None]
    return volts if volts.any() else None


def review(config: Config, recorded_voltage: float | None, changed: Iterable[str], node_ran: bool) -> list[str]:
    """Return notes on the recording's voltage [V]. Raise an error if it is not given and ``changed`` keys need it."""
    groups = _duty_groups(config)
    if recorded_voltage is not None and not groups:
        raise UserError("--recorded-voltage has no effect: it is for commands to a drive that gives a duty")
    if recorded_voltage is not None or not groups:
        return []
    supplies = tuple(
        f"batteries.{group.battery}." if group.battery else f"actuators.{group.name}.motor.vin" for group in groups
    )
    fact = f"the duty that the commands give {listing(f'actuators.{group.name}' for group in groups)} belongs to the"
    if keys := [key for key in changed if key.startswith(supplies)]:
        raise UserError(
            f"{fact} voltage that the recording was made at. To change {listing(keys)}, "
            "give that voltage with --recorded-voltage V"
        )
    return [] if node_ran else [f"{fact} recording's voltage. If that is not this file's, add --recorded-voltage V"]
