"""Which of the laws that most set-ups never need are in a tick."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from actuator_sim.actuators.batteries.constant_resistance import BatteryConstantResistance
from actuator_sim.actuators.batteries.equivalent_circuit import BatteryEquivalentCircuit
from actuator_sim.actuators.bus.parts import Bus
from actuator_sim.actuators.faults import BatteryFaults, JointFaults
from actuator_sim.actuators.trips import Driver
from actuator_sim.config.schema import Config, Resolved

_BUS_KEYS = {Bus: tuple(Bus.PARAMETERS), Driver: Driver.BUS_KEYS}
_TAKE_ANY_CURRENT = (BatteryConstantResistance, BatteryEquivalentCircuit)


@dataclass(frozen=True)
class Extras:
    """``faults`` are the laws of injected faults; ``bus`` those of a bus's keys, and of a driver's that act on it."""

    faults: bool = False
    bus: bool = False

    @classmethod
    def at_start(cls, config: Config, single: bool) -> Extras:
        """Return what a set-up needs. A ``single`` world carries all, so that no change compiles beside a robot."""
        if single:
            return cls(faults=True, bus=True)
        keys = config.keys()
        given = [(part, key) for part in config.parts for key in part.departs(_BUS_KEYS.get(part.block.kind, ()))]
        given += [(part, "") for part in config.parts if part.block.arguments]
        start = cls(
            faults=any(battery.computer for battery in config.batteries),  # its reset loses commands as the fault does
            bus=any(battery.model.block.kind not in _TAKE_ANY_CURRENT for battery in config.batteries),
        )
        return start.after([*given, *(keys[event.parameter] for event in config.script)])

    def after(self, changed: Iterable[tuple[Resolved, str]]) -> Extras:
        """Return what is needed once these keys of these blocks have been given."""
        kinds = [(part.block.kind, key) for part, key in changed]
        return Extras(
            self.faults or any(kind in (JointFaults, BatteryFaults) for kind, _ in kinds),
            self.bus or any(key in _BUS_KEYS.get(kind, ()) for kind, key in kinds),
        )
