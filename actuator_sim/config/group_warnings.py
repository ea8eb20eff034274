"""What is doubtful about a group only in the light of its other parts, its battery or the settings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from actuator_sim.actuators.drives.pd import DrivePD
from actuator_sim.actuators.drives.pid import DrivePID
from actuator_sim.actuators.drives.servo import DriveServo
from actuator_sim.actuators.drives.velocity import DriveVelocity
from actuator_sim.config.pass_through import bench_voltages

if TYPE_CHECKING:
    from actuator_sim.config.schema import Battery, Config, Group, Resolved

_TOLERANCE = 1.02  # as of a regulated supply
_SPEED_GAINS: dict[type, tuple[str, ...]] = {
    DrivePD: ("kd",),
    DrivePID: ("kd",),
    DriveVelocity: ("kp", "ki"),
    DriveServo: (),
}


def group_warnings(config: Config) -> Iterator[str]:
    """Yield the warnings of every group, and of every battery's brake and computer."""
    batteries = {battery.name: battery for battery in config.batteries}
    for battery in config.batteries:
        yield from _past_at_rest(battery, [group.driver for group in config.groups if group.battery == battery.name])
    for group in config.groups:
        source = batteries[group.battery] if group.battery else None
        yield from _above_rating(group, source)
        yield from _late_brake(group, source)
        yield from _idle_trip(group)
        yield from _idle_wheels(group, config)
        if config.settings.passes_through and group.command_interfaces != ():
            yield from _above_bench(group, source, min(bench_voltages(config, group)))
        drive, settings = group.drive, config.settings
        corrected = settings.effort_output == "correction" and issubclass(drive.block.kind, DriveVelocity)
        if corrected and any(drive.column("anti_windup")) and any(drive.column("ki")):
            yield (
                f"{drive.block.path}.anti_windup: the robot's own speed loop does not see the emulated limits, so it "
                "integrates on, and the correction would be too small. Set this to false"
            )


def _past_at_rest(battery: Battery, drivers: Sequence[Resolved | None]) -> Iterator[str]:
    if not (full := _full_voltage(battery)):
        return
    levels = [(driver, "undervoltage", "above", "the driver never starts") for driver in drivers]
    levels += [(driver, "overvoltage", "not above", "the driver trips at once") for driver in drivers]
    levels += [(battery.computer, "min_voltage", "above", "the computer never starts")]
    levels += [(battery.brake, "voltage", "not above", "the brake drains it")]
    for part, key, relation, outcome in levels:
        if part is None:
            continue
        for level in part.column(key):
            if level > full if relation == "above" else level <= full:
                yield (
                    f"{part.block.path}.{key}: {level:g} V is {relation} the {full:.4g} V that battery {battery.name} "
                    f"gives at most, and there {outcome}. This level is for the whole bus, not for a cell"
                )


def _late_brake(group: Group, battery: Battery | None) -> Iterator[str]:
    if battery and battery.brake and group.driver:
        volts, trip = battery.brake.column("voltage")[0], min(group.driver.column("overvoltage"))
        if volts >= trip:
            yield f"{battery.brake.block.path}.voltage: {volts:g} V is too high: {group.name} trips at {trip:g} V"


def _above_rating(group: Group, battery: Battery | None) -> Iterator[str]:
    for spec in group.motor.specs if group.motor else ():
        rating = spec.values.get("max_voltage")
        volts = _full_voltage(battery) if battery else spec.values.get("vin")
        if rating and volts and volts > _TOLERANCE * rating:
            supply = f"battery {battery.name} gives up to" if battery else "its vin is"
            yield (
                f"actuators.{group.name}.motor.max_voltage: the motor is rated for {rating:g} V, and {supply} "
                f"{volts:.4g} V. Lower that, or feed the group from a regulator: a battery of type supply"
            )


def _above_bench(group: Group, battery: Battery | None, bench: float) -> Iterator[str]:
    volts = _full_voltage(battery) if battery else group.motor and max(group.motor.column("vin"))
    if volts and volts > _TOLERANCE * bench:
        yield (
            f"bench_voltage: {bench:g} V is under the {volts:.4g} V that actuators.{group.name} can get from its "
            "emulated supply. While that is the higher one, the robot is weaker than it would be on it"
        )


def _idle_trip(group: Group) -> Iterator[str]:
    motor, driver = group.motor, group.driver
    unheated = motor and any(spec.values.get("winding_thermal_resistance", 0) is None for spec in motor.specs)
    if unheated and driver and driver.departs(["overtemperature"]):
        yield (
            f"{driver.block.path}.overtemperature: has no effect, as the motor does not heat: "
            "give it winding_thermal_resistance and winding_time_constant"
        )


def _idle_wheels(group: Group, config: Config) -> Iterator[str]:
    drive, wheels = group.drive, config.base.wheels if config.base and not config.settings.shadow else ()
    gains = next((keys for kind, keys in _SPEED_GAINS.items() if issubclass(drive.block.kind, kind)), None)
    for name, spec in zip(group.joints, drive.specs, strict=True):
        if name in wheels and gains is not None and not any(spec.values[key] for key in gains):
            yield (
                f"{drive.block.path}: has no gain on speed, so cmd_vel would not turn the wheel {name}. "
                "Give it 'type: velocity' and a kp"
            )
            return


def _full_voltage(battery: Battery) -> float | None:
    """Return a battery's voltage [V] when full and at rest; ``None`` for a user's class whose keys do not tell."""
    values = battery.model.specs[0].values
    if values.get("ocv_voltage"):
        return float(values["ocv_voltage"][-1] * values.get("series_cells", 1))
    return values.get("nominal_voltage")
