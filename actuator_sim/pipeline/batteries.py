"""Like batteries, in all worlds, as one batch and the chain that runs them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators.batching import batch_arguments
from actuator_sim.actuators.bus.parts import Brake, Bus, BusMembers
from actuator_sim.actuators.bus.terminals import TERMINAL_VOLTAGE
from actuator_sim.actuators.charger import Charger
from actuator_sim.actuators.computer import Computer
from actuator_sim.actuators.faults import BatteryFaults
from actuator_sim.actuators.pack import LAST_VOLTAGE, SWITCH, Pack
from actuator_sim.actuators.part import restart_steps
from actuator_sim.actuators.tick.battery_order import BatteryEmulation, BatteryOrder, default_undervoltage_steps
from actuator_sim.actuators.tick.checks import checked_chain
from actuator_sim.codegen.chain import Chain
from actuator_sim.codegen.steps import Call, Copy, Member, Port, Stage, Step, index_port
from actuator_sim.config.schema import Battery, Group
from actuator_sim.errors import ConfigError
from actuator_sim.pipeline.extras import Extras
from actuator_sim.pipeline.layout import BUS_SIGNALS, Layout
from actuator_sim.pipeline.part_values import Home

_INPUTS = ("load_current", "charger_connected", "bus_voltage", "motors_current", "power_terms")
_OUTPUTS = {"charge_level": "state_of_charge", "cell_temperature": "temperature"}
_SAME_NAME = (
    "voltage",
    "current",
    "capacity",
    "cells",
    "cutoff",
    "at_floor",
    "bus_voltage",
    "source_voltage",
    "source_resistance",
    "brake_power",
    "rebooting",
    "default_undervoltage",
)


def batch_key(battery: Battery) -> Hashable:
    """Return what must be equal for batteries to share a batch."""
    return battery.model.specs[0].batch_key(), battery.brake is None, battery.computer is None


class BatteryBatch:
    """``homes`` says where each block's values live; `chain` builds one tick."""

    def __init__(self, batteries: Sequence[Battery], groups: Sequence[Group], layout: Layout) -> None:
        self._layout, self._count, self.size = layout, len(batteries), len(batteries) * layout.worlds
        columns = [layout.batteries[battery.name] for battery in batteries]
        self._entries = layout.entries(columns, len(layout.batteries))
        self._statistics = layout.statistics.battery_stages(columns) if layout.statistics else []
        self._others = layout.worlds * len(layout.joints) + self._entries
        kind = batteries[0].model.block.kind
        self.custom = not kind.is_fused()
        self._same_tick = layout.settings.coupling == "same_tick"
        self.names = [battery.name for battery in batteries]
        self.capturable = not self.custom or kind.ignores_dt or not (self._same_tick or kind.step_takes_dt())
        self._members: list[Member] = []
        for number, first in enumerate(batteries[0].parts):
            specs = [battery.parts[number].specs[0] for battery in batteries]
            wiring = self._wiring(batteries, groups) if number == 0 else {}
            if first.block.kind is Bus:
                wiring = {"joints": np.diff(self._motors.part.actuator_start.numpy())}
            try:
                part = first.block.kind(**batch_arguments(specs, layout.device, layout.worlds), **wiring)
            except (ValueError, TypeError) as error:
                raise ConfigError(f"{first.block.path}: {first.block.kind.__name__}: {error}") from error
            state = None if number == 0 else part.state(self.size, layout.device)
            self._members.append(part.member if number == 0 else Member(part, part.state_fields(), state, state))
        self.model, self.members = self._members[0].part, {member.part: member for member in self._members}
        self._by_kind = {type(member.part): member for member in self._members}
        self.graphable = self.model.is_graphable()
        self.capturable &= self.graphable
        self.homes = [
            Home(resolved, member, [0], layout.columns([place], self._count))
            for place, battery in enumerate(batteries)
            for resolved, member in zip(battery.parts, self._members, strict=True)
        ]

    def order(self, extras: Extras) -> BatteryOrder:
        """Return the laws of one tick, with these ``extras``."""
        members = self._by_kind
        own_step = Call("step", self._step, ("other_current",), ()) if self.custom and not self._same_tick else None
        emulation = BatteryEmulation(
            pack=members[Pack],
            charger=members[Charger],
            computer=members.get(Computer),
            faults=members[BatteryFaults] if extras.faults else None,
            plain_bus=not extras.bus,
            own_step=own_step,
            statistics=self._statistics,
        )
        return BatteryOrder(
            self.model, self._motors, self._same_tick, BusMembers(members[Bus], members.get(Brake)), emulation
        )

    def chain(self, extras: Extras, dt: Port) -> Chain:
        """Return that tick on the pipeline's arrays. At each barrier it waits for its joints."""
        sources, results = self._ports(BUS_SIGNALS)
        sources["dt"] = dt
        results["no_current"] = sources["motors_current"]
        if self._same_tick:
            results["no_terms"] = sources["power_terms"]
        else:
            del results["settled"]
        if self.custom and not self._same_tick:
            results["other_current"] = Port(self._layout.arrays["supply_current"], sources["own_voltage"].index)
        return checked_chain(self.order(extras).steps, self.size, self._layout.device, sources, results)

    def restart_chain(self) -> Chain:
        """Return the reset, which leaves the packs' outputs as at rest."""
        steps: list[Step] = [step for member in self._members if member.fields for step in restart_steps(member)]
        steps += self.model.report_steps()
        steps += [Stage(LAST_VOLTAGE)] if self.custom else self.model.source_steps()
        steps += [Stage(TERMINAL_VOLTAGE), Stage(SWITCH)]
        if self._same_tick:
            steps += [
                Stage(Copy("start_voltage", "voltage")),
                *default_undervoltage_steps(self.model, self._by_kind[Pack]),
            ]
        sources, results = self._ports(())
        sources.update(dt=0.0, ticks=0, current=0.0, cutoff=0)
        return checked_chain(steps, self.size, self._layout.device, sources, results)

    def reset_custom(self, mask: np.ndarray[Any, Any]) -> None:
        """Reset a user's own battery in the worlds that are true in a mask."""
        world_mask = wp.array(np.append(mask, False), dtype=wp.bool, device=self._layout.device)
        self.model.reset(self._layout.control, world_mask=world_mask)

    def _wiring(self, batteries: Sequence[Battery], groups: Sequence[Group]) -> dict[str, Any]:
        layout = self._layout

        def array(values: Any) -> Any:
            return wp.array(np.asarray(values), dtype=wp.int32, device=layout.device)

        fed = [
            sorted(layout.joints[joint] for group in groups if group.battery == battery.name for joint in group.joints)
            for battery in batteries
        ]
        motors = layout.entries([column for columns in fed for column in columns], len(layout.joints))
        starts = np.concatenate(([0], np.cumsum(np.tile([len(columns) for columns in fed], layout.worlds))))
        self._motors = Member(SimpleNamespace(actuator_start=array(starts), actuators=array(motors)))
        return {
            "actuator_start": array(starts + np.arange(len(starts))),
            "actuators": array(np.insert(motors, starts[1:], self._others)),
            "world": array(np.repeat(np.arange(layout.worlds), self._count)),
            "world_count": layout.worlds,
        }

    def _ports(self, shared: Sequence[str]) -> tuple[dict[str, Any], dict[str, Port]]:
        layout, index = self._layout, self._layout.index(self._entries)
        sources: dict[str, Any] = {
            **{name: layout.port(name, index) for name in _INPUTS},
            "settled": 0.0,
            "loads": layout.port("loads"),
            "all_drivers": layout.port("all_drivers"),
            "own_voltage": layout.port("supply_voltage", index_port(layout.indices(self._others))),
        }
        charge = getattr(self.model, "state_of_charge", None)
        if isinstance(charge, wp.array) and charge.dtype is wp.float32:
            sources["charge_level"] = Port(charge)
        names = {**_OUTPUTS, **{name: name for name in (*_SAME_NAME, *shared)}}
        return sources, {signal: layout.port(name, index) for signal, name in names.items()}

    def _step(self, _: Mapping[str, Port], __: Mapping[str, Port], dt: float | None) -> None:
        self.model.step_by(dt, self._layout.control)
