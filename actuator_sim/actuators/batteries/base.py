"""The base of batteries."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.bus.parts import BusMembers
from actuator_sim.actuators.bus.terminals import DISTRIBUTE, TERMINAL_VOLTAGE
from actuator_sim.actuators.part import LawState, Part, restart_steps
from actuator_sim.actuators.tick import checks
from actuator_sim.actuators.tick.battery_order import BatteryOrder
from actuator_sim.actuators.tick.routine import Routine
from actuator_sim.actuators.worlds import select_worlds
from actuator_sim.codegen.steps import Call, Law, Member, Port, Stage, Step

SOURCE_SIGNALS = checks.SOURCE.needs


class BatteryBase(Part):
    """Several batteries of one type. Battery ``b`` powers ``actuators[actuator_start[b]:actuator_start[b + 1]]``.

    `step` reads ``actuator_supply_current`` [A] from a control object and writes ``actuator_supply_voltage`` [V],
    which the motors read a step later. Subclasses override `resolve_arguments`, `step` and `reset`; those that
    also override `source` and `advance` can be solved in the same tick as their motors.

    For B batteries, ``actuator_start`` has shape (B + 1,), and each parameter (B,). ``world`` holds each battery's
    world, out of ``world_count``; the default, −1, is outside any world.
    """

    SOURCE: ClassVar[Law | None] = None
    """Writes ``source_voltage``, ``source_resistance``, ``floor`` and ``ceiling``."""
    REPORT: ClassVar[Law | None] = None
    """Writes those of ``charge_level``, ``capacity``, ``cell_temperature`` and ``cells`` that are modelled."""

    def __init__(
        self,
        actuator_start: wp.array[wp.int32],
        actuators: wp.array[wp.int32],
        *,
        world: wp.array[wp.int32] | None = None,
        world_count: int = 0,
        **parameters: Any,
    ) -> None:
        self.actuator_start, self.actuators = actuator_start, actuators
        self.num_batteries = len(actuator_start) - 1
        if world is None:
            world = wp.full(self.num_batteries, -1, dtype=wp.int32, device=actuator_start.device)
        if world.shape != (self.num_batteries,):
            raise ValueError(f"world must have one entry per battery, shape ({self.num_batteries},), not {world.shape}")
        self.world, self.world_count = world, world_count
        self._least_length = int(actuators.numpy().max(initial=-1)) + 1
        self._routines: dict[str, Routine] = {}
        self._wiring = Member(SimpleNamespace(actuator_start=actuator_start, actuators=actuators))
        self._selected = wp.ones(self.num_batteries, dtype=wp.bool, device=actuator_start.device)
        if parameters:
            self._adopt(**parameters)

    @classmethod
    def is_fused(cls) -> bool:
        """Return whether the battery runs as laws inside generated kernels, rather than through its own methods."""
        return all(getattr(cls, name) is getattr(BatteryBase, name) for name in ("step", "source", "advance"))

    @classmethod
    def joins_same_tick(cls) -> bool:
        """Return whether the battery can be solved in the same tick as its motors."""
        return cls.is_fused() or cls.source is not BatteryBase.source

    @classmethod
    @cache
    def step_takes_dt(cls) -> bool:
        """Return whether `step` has a ``dt`` argument, which a subclass may leave out."""
        return "dt" in inspect.signature(cls.step).parameters

    def step_by(self, dt: float | None, sim_control: Any, next_control: Any = None) -> None:
        """Call `step`, with ``dt`` [s] if it takes one."""
        self.step(sim_control, next_control, **({"dt": dt} if self.step_takes_dt() else {}))

    def source_steps(self) -> list[Step]:
        """Return the chain steps that give this tick's source: the laws, or a call of a subclass's `source`."""
        if self.is_fused():
            return [*self._stages[0]]

        def call(_: Mapping[str, Port], results: Mapping[str, Port], dt: float | None) -> None:
            voltage, resistance, floor, ceiling = (results[name].array for name in SOURCE_SIGNALS)
            self.source(voltage, resistance, floor, ceiling, dt)

        return [Call(f"{type(self).__name__}.source", call, (), SOURCE_SIGNALS)]

    def advance_steps(self) -> list[Step]:
        """Return the chain steps that advance the state by ``current``: the laws, or a call of `advance`."""
        if self.is_fused():
            return [*self._stages[1]]
        name = f"{type(self).__name__}.advance"
        return [Call(name, lambda ports, _, dt: self.advance(ports["current"].array, dt), ("current",), ())]

    def report_steps(self) -> list[Step]:
        """Return the chain steps that describe the present state. They keep none, so a tick may run them twice."""
        return [*checks.checked_stages(self.member, (checks.REPORT, self.report_laws()), whole=False)[0]]

    def same_tick_steps(self, bus: BusMembers | None = None) -> list[Step]:
        """Return one tick of a `Model`, in which the bus is solved in turns with the motors."""
        return BatteryOrder(self, self._wiring, True, bus).steps

    def source_laws(self) -> Sequence[Law]:
        """Return the laws that give this tick's source. `laws` then advance the state by ``current``."""
        if self.SOURCE is None:
            raise NotImplementedError(
                f"{type(self).__name__} needs SOURCE or source_laws(), or else must override step and reset"
            )
        return (self.SOURCE,)

    def laws(self) -> Sequence[Law]:
        return (self.LAW,) if self.LAW else ()

    def report_laws(self) -> Sequence[Law]:
        """Return the laws that describe the present state, as `REPORT` does."""
        return (self.REPORT,) if self.REPORT else ()

    @cached_property
    def member(self) -> Member:
        """The battery in a chain. ``member.current`` has its state arrays, such as ``state_of_charge``."""
        state = self.state(self.num_batteries, self.actuator_start.device)
        return Member(self, self.state_fields(), state, state)

    @cached_property
    def _stages(self) -> list[list[Stage]]:
        """Those of `source_laws`, and those of `laws`."""
        return checks.checked_stages(self.member, (checks.SOURCE, self.source_laws()), (checks.ADVANCE, self.laws()))

    def step(self, sim_control: Any, next_control: Any = None, *, dt: float | None = None) -> None:
        """Update the supply voltages, in ``next_control`` if given, from the currents. Charge needs ``dt`` [s]."""
        currents = self._control_array(sim_control, "actuator_supply_current")
        voltages = self._control_array(sim_control if next_control is None else next_control, "actuator_supply_voltage")
        self._run("step", self._lagged_steps, dt, {"supply_currents": currents, "supply_voltages": voltages})

    def reset(self, sim_control: Any, *, world_mask: wp.array[wp.bool] | None = None) -> None:
        """Reset the batteries of the selected worlds, and their actuators' supply voltage.

        ``world_mask`` has shape (world_count + 1,); its last entry selects the batteries outside any world.
        """
        sources, device = self._stages[0], self.actuator_start.device
        voltages = self._control_array(sim_control, "actuator_supply_voltage")
        select_worlds(self.world, self.world_count, world_mask, self._selected)
        if "reset" not in self._routines:
            steps = [*restart_steps(self.member), *sources, Stage(TERMINAL_VOLTAGE), Stage(DISTRIBUTE, self._wiring)]
            ports: dict[str, Port | float] = {"current": 0.0, "supply_voltages": Port()}
            mask = Port(self._selected, dtype=wp.bool)
            self._routines["reset"] = Routine(steps, len(self.world), device, ports, {}, mask)
        self._routines["reset"].bind("supply_voltages", voltages)
        self._routines["reset"].run(0.0, voltages.requires_grad)

    def source(
        self,
        voltage: wp.array[wp.float32],
        resistance: wp.array[wp.float32],
        floor: wp.array[wp.float32],
        ceiling: wp.array[wp.float32],
        dt: float | None,
    ) -> None:
        """Fill four (B,) arrays: over the next ``dt`` [s], V = clip(voltage − resistance·I, floor, ceiling)."""
        results = dict(zip(SOURCE_SIGNALS, (voltage, resistance, floor, ceiling), strict=True))
        self._run("source", lambda: self._stages[0], dt, results, results=SOURCE_SIGNALS)

    def advance(self, current: wp.array[wp.float32], dt: float | None) -> None:
        """Move the state on by ``dt`` [s] under ``current`` [A], shape (B,), positive when discharging."""
        if self.laws():
            self._run("advance", lambda: [*self._stages[0], *self._stages[1]], dt, {"current": current})

    def begin_step(self, requires_grad: bool) -> None:
        """Choose the state that a step writes: the same one, or a new one where a tape needs both."""
        member = self.member
        if requires_grad and member.fields:
            member.next = LawState(self, self.num_batteries, self.actuator_start.device, True)

    def end_step(self) -> None:
        """Make the state that the step wrote the current one."""
        self.member.current = self.member.next

    def _lagged_steps(self) -> Sequence[Step]:
        """A subclass's own `step` may call the inherited one, which then runs the inherited laws."""
        laws = SimpleNamespace(source_steps=lambda: self._stages[0], advance_steps=lambda: self._stages[1])
        return BatteryOrder(laws, self._wiring, same_tick=False).steps

    def _run(
        self,
        name: str,
        steps: Callable[[], Sequence[Step]],
        dt: float | None,
        arrays: dict[str, Any],
        results: Sequence[str] = (),
    ) -> None:
        taped = any(array.requires_grad for array in arrays.values())
        self.begin_step(taped and not results)
        key = f"{name} {taped}"
        if key not in self._routines:
            sources = {signal: Port() for signal in arrays if signal not in results}
            self._routines[key] = Routine(
                steps(), self.num_batteries, self.world.device, sources, {signal: Port() for signal in results}
            )
        for signal, array in arrays.items():
            self._routines[key].bind(signal, array)
        self._routines[key].run(dt, taped)
        self.end_step()

    def _control_array(self, control: Any, name: str) -> Any:
        array = getattr(control, name)
        if array is None or len(array) < self._least_length:
            found = "is None" if array is None else f"has {len(array)} entries"
            raise ValueError(f"{name} {found}: a battery needs this array, with an entry for each actuator")
        return array

    def _adopt(self, **values: Any) -> None:
        for name, value in values.items():
            if isinstance(value, wp.array) and len(value) != self.num_batteries:
                raise ValueError(f"{name} must have one entry per battery ({self.num_batteries}), not {value.shape}")
        super()._adopt(**values)
        self.requires_grad = any(getattr(value, "requires_grad", False) for value in values.values())
