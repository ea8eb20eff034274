"""Like batteries, in all worlds, as one batch and the chain that runs them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators import pack as laws
from actuator_sim.actuators import protection
from actuator_sim.actuators.batching import batch_arguments
from actuator_sim.actuators.batteries.base import SOURCE_SIGNALS, TERMINAL_VOLTAGE
from actuator_sim.actuators.bus import warm_start
from actuator_sim.actuators.faults import BatteryFaults
from actuator_sim.actuators.pack import Charger, Pack
from actuator_sim.actuators.part import restart_steps
from actuator_sim.actuators.tick.signals import DEFAULTS
from actuator_sim.codegen.chain import Chain
from actuator_sim.codegen.steps import Barrier, Call, Law, Member, Port, Stage, Step, index_port
from actuator_sim.config.schema import Battery, Group
from actuator_sim.errors import ConfigError
from actuator_sim.pipeline.layout import BUS_SIGNALS, Layout
from actuator_sim.pipeline.live import Home

_INPUTS = ("load_current", "charger_connected", "bus_voltage", "motors_current", "power_terms")
_OUTPUTS = {"charge_level": "state_of_charge", "cell_temperature": "temperature"}
_SAME_NAME = ("voltage", "current", "capacity", "cells", "cutoff", "at_floor", "bus_voltage")


def batch_key(battery: Battery) -> Hashable:
    """Return what must be equal for batteries to share a batch."""
    return battery.model.specs[0].batch_key()


@wp.func
def _stiff_source(own_voltage: float) -> tuple[float, float, float, float]:
    """A battery that can only be stepped shows nothing but its last voltage."""
    return own_voltage, 0.0, 0.0, own_voltage


@wp.func
def _copy(source_voltage: float) -> float:
    return source_voltage


_LAST_VOLTAGE = Law(_stiff_source, *SOURCE_SIGNALS)


class BatteryBatch:
    """``homes`` says where each block's values live; `chain` builds one tick."""

    def __init__(self, batteries: Sequence[Battery], groups: Sequence[Group], layout: Layout) -> None:
        self._layout, self._count, self.size = layout, len(batteries), len(batteries) * layout.worlds
        self._entries = layout.entries([layout.batteries[battery.name] for battery in batteries], len(layout.batteries))
        self._others = layout.worlds * len(layout.joints) + self._entries
        kind = batteries[0].model.block.kind
        self.custom = not kind.is_fused()
        lagged = layout.settings.coupling == "lagged"
        self.capturable = not self.custom or kind.ignores_dt or (lagged and not kind.step_takes_dt())
        self._members: list[Member] = []
        for number, first in enumerate(batteries[0].parts):
            specs = [battery.parts[number].specs[0] for battery in batteries]
            wiring = self._wiring(batteries, groups) if number == 0 else {}
            try:
                part = first.block.kind(**batch_arguments(specs, layout.device, layout.worlds), **wiring)
            except (ValueError, TypeError) as error:
                raise ConfigError(f"{first.block.path}: {first.block.kind.__name__}: {error}") from error
            state = None if number == 0 else part.state(self.size, layout.device)
            self._members.append(part.member if number == 0 else Member(part, part.state_fields(), state, state))
        self.model = self._members[0].part
        self.capturable &= self.model.is_graphable()
        self.homes = [
            Home(resolved, member, [0], [place], self._count)
            for place, battery in enumerate(batteries)
            for resolved, member in zip(battery.parts, self._members, strict=True)
        ]

    def chain(self, faults: bool) -> Chain:
        """Return one tick: the source, the bus solve and the advance. At each barrier it waits for its joints."""
        model, pack, charger, faulty = self._members
        same_tick = self._layout.settings.coupling == "same_tick"
        report = [Stage(law, model) for law in self.model.report_laws()]
        steps: list[Step] = [Stage(Pack.SCALE_TIME, pack), *report]
        only_stepped = self.custom and not same_tick
        steps += [Stage(_LAST_VOLTAGE)] if only_stepped else self.model.source_steps()
        steps.append(Stage(laws.FINITE_LOAD))
        steps += [Stage(law, faulty) for law in (BatteryFaults.SOURCE, BatteryFaults.CIRCUIT) if faults]
        steps += [
            Stage(Pack.OTHER_POWER, pack),
            Stage(Charger.WEIGH_LOADS, charger),
            *(Stage(law, pack) for law in protection.GATE),
        ]
        steps += map(Stage, (Law(_copy, "rest_voltage"), laws.NO_CURRENT))
        charge: list[Step] = [Stage(laws.EXPECT_MOTORS[self._layout.settings.coupling]), Stage(Charger.LAW, charger)]
        steps += [*warm_start.battery_steps(self._bus, charge), Barrier()] if same_tick else [Barrier(), *charge]
        steps += [Stage(laws.SHARE_LOAD), Stage(laws.RUN_OUT)]
        if not only_stepped:
            steps += self.model.advance_steps()
        else:
            steps += [Call(self._step, ("other_current",), ()), Stage(_LAST_VOLTAGE)]
            steps += [Stage(BatteryFaults.SOURCE, faulty)] if faults else []
        steps += [] if same_tick else [Stage(TERMINAL_VOLTAGE)]
        steps += [Stage(laws.SWITCH), *report, *(Stage(law, pack) for law in protection.WATCH)]
        steps += [Stage(Charger.NOTE_MOTORS, charger)]
        sources, results = self._ports(BUS_SIGNALS)
        results["no_current"] = sources["motors_current"]
        if same_tick:
            results["no_terms"] = sources["power_terms"]
        else:
            del results["settled"]
        if only_stepped:
            results["other_current"] = Port(self._layout.arrays["supply_current"], sources["own_voltage"].index)
        return Chain(steps, self.size, self._layout.device, sources, results)

    def restart_chain(self) -> Chain:
        """Return the reset of the masked worlds, which leaves the packs' outputs as at rest."""
        model = self._members[0]
        steps: list[Step] = [step for member in self._members if member.fields for step in restart_steps(member)]
        steps += [Stage(law, model) for law in self.model.report_laws()]
        steps += [Stage(_LAST_VOLTAGE)] if self.custom else [Stage(law, model) for law in self.model.source_laws()]
        steps += [Stage(TERMINAL_VOLTAGE), Stage(laws.SWITCH)]
        sources, results = self._ports(())
        sources.update(dt=0.0, current=0.0, powered=1.0, cutoff=0)
        return Chain(steps, self.size, self._layout.device, sources, results, self._layout.mask(self._count))

    def reset_custom(self) -> None:
        """Reset a user's own battery in the masked worlds."""
        if self.custom:
            self.model.reset(self._layout.control, world_mask=self._layout.world_mask)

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
        self._bus = Member(SimpleNamespace(actuator_start=array(starts), actuators=array(motors)))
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
            "dt": layout.dt,
            "connected": 1.0,
            "settled": 0.0,
            "loads": layout.port("loads"),
            "own_voltage": layout.port("supply_voltage", index_port(layout.indices(self._others))),
        }
        charge = getattr(self.model, "state_of_charge", None)
        if isinstance(charge, wp.array) and charge.dtype is wp.float32:
            sources["charge_level"] = Port(charge)
        names = {**_OUTPUTS, **{name: name for name in (*_SAME_NAME, *shared)}}
        return DEFAULTS | sources, {signal: layout.port(name, index) for signal, name in names.items()}

    def _step(self, _: Mapping[str, Port], __: Mapping[str, Port], dt: float | None) -> None:
        self.model.step_by(dt, self._layout.control)
