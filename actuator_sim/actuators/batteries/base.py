"""The base of batteries."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.part import LawState, Part, restart_steps
from actuator_sim.actuators.tick.routine import Routine
from actuator_sim.actuators.worlds import select_worlds
from actuator_sim.codegen.steps import Call, Law, Member, Port, Stage, Step

SOURCE_SIGNALS = ("source_voltage", "source_resistance", "floor", "ceiling")


@wp.func
def _actuator(actuators: wp.array[wp.int32], member: int) -> int:
    """Return ``actuators[member]``. With the sign bits cleared, the compiler drops Warp's negative-index handling."""
    return actuators[member & 0x7FFFFFFF] & 0x7FFFFFFF


@wp.func
def _sum_currents(
    supply_currents: wp.array[wp.float32],
    actuator_start: wp.array[wp.int32],
    actuators: wp.array[wp.int32],
    slot: int,
) -> float:
    total = float(0.0)
    for member in range(actuator_start[slot], actuator_start[slot + 1]):
        total += supply_currents[_actuator(actuators, member)]
    return total


@wp.func
def terminal_voltage(
    source_voltage: float, source_resistance: float, floor: float, ceiling: float, current: float
) -> float:
    """Return a source's voltage [V] under a known ``current`` [A]."""
    return wp.max(wp.min(source_voltage - source_resistance * current, ceiling), floor)


@wp.func
def _distribute(
    bus_voltage: float,
    supply_voltages: wp.array[wp.float32],
    actuator_start: wp.array[wp.int32],
    actuators: wp.array[wp.int32],
    slot: int,
) -> None:
    for member in range(actuator_start[slot], actuator_start[slot + 1]):
        supply_voltages[_actuator(actuators, member)] = bus_voltage


@wp.func_replay(_distribute)
def _keep_voltages(  # Warp would count a return type as an argument
    bus_voltage: float,
    supply_voltages: wp.array[wp.float32],
    actuator_start: wp.array[wp.int32],
    actuators: wp.array[wp.int32],
    slot: int,
):
    """A backward pass must not write them again: a reset's would replace those of the step that followed it."""


SUM_CURRENTS = Law(_sum_currents, "current")
TERMINAL_VOLTAGE = Law(terminal_voltage, "bus_voltage")
DISTRIBUTE = Law(_distribute)


class BatteryBase(Part):
    """Several batteries of one type. Battery ``b`` powers ``actuators[actuator_start[b]:actuator_start[b + 1]]``.

    `step` reads ``actuator_supply_current`` [A] from a control object and writes ``actuator_supply_voltage`` [V],
    which the motors read a step later. Subclasses override `resolve_arguments`, `step` and `reset`; those that
    also override `source` and `advance` can be solved in the same tick as their motors.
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
        self._member: Member | None = None
        self._selected = wp.ones(self.num_batteries, dtype=wp.bool, device=actuator_start.device)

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
            return [Stage(law, self.member) for law in self.source_laws()]

        def call(_: Mapping[str, Port], results: Mapping[str, Port], dt: float | None) -> None:
            voltage, resistance, floor, ceiling = (results[name].array for name in SOURCE_SIGNALS)
            self.source(voltage, resistance, floor, ceiling, dt)

        return [Call(call, (), SOURCE_SIGNALS)]

    def advance_steps(self) -> list[Step]:
        """Return the chain steps that advance the state by ``current``: the laws, or a call of `advance`."""
        if self.is_fused():
            return [Stage(law, self.member) for law in self.laws()]
        return [Call(lambda ports, _, dt: self.advance(ports["current"].array, dt), ("current",), ())]

    def source_laws(self) -> Sequence[Law]:
        """Return the laws that give this tick's source. `laws` then advance the state by ``current``."""
        if self.SOURCE is None:
            raise NotImplementedError(f"{type(self).__name__} must implement step, reset, source and advance")
        return (self.SOURCE,)

    def laws(self) -> Sequence[Law]:
        return (self.LAW,) if self.LAW else ()

    def report_laws(self) -> Sequence[Law]:
        """Return the laws that describe the present state, as `REPORT` does."""
        return (self.REPORT,) if self.REPORT else ()

    @property
    def member(self) -> Member:
        """The battery in a chain. ``member.current`` has its state arrays, such as ``state_of_charge``."""
        if self._member is None:
            state = self.state(self.num_batteries, self.actuator_start.device)
            self._member = Member(self, self.state_fields(), state, state)
        return self._member

    def step(self, sim_control: Any, next_control: Any = None, *, dt: float | None = None) -> None:
        """Update the supply voltages, in ``next_control`` if given, from the currents. Charge needs ``dt`` [s]."""
        currents = self._control_array(sim_control, "actuator_supply_current")
        voltages = self._control_array(sim_control if next_control is None else next_control, "actuator_supply_voltage")
        self._run("step", self._step_laws, dt, {"supply_currents": currents, "supply_voltages": voltages})

    def reset(self, sim_control: Any, *, world_mask: wp.array[wp.bool] | None = None) -> None:
        """Reset the batteries of the selected worlds, and their actuators' supply voltage.

        ``world_mask`` has shape (world_count + 1,); its last entry selects the batteries outside any world.
        """
        sources, device = self.source_laws(), self.actuator_start.device
        voltages = self._control_array(sim_control, "actuator_supply_voltage")
        select_worlds(self.world, self.world_count, world_mask, self._selected)
        if "reset" not in self._routines:
            member = Member(self, self.member.fields)
            steps: list[Step] = restart_steps(member)
            steps += [Stage(law, member) for law in (*sources, TERMINAL_VOLTAGE, DISTRIBUTE)]
            ports: dict[str, Port | float] = {"current": 0.0, "supply_voltages": Port()}
            mask = Port(self._selected, dtype=wp.bool)
            self._routines["reset"], self._resetting = Routine(steps, len(self.world), device, ports, {}, mask), member
        self._resetting.current = self._resetting.next = self.member.current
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
        self._run("source", self.source_laws, dt, results, results=SOURCE_SIGNALS)

    def advance(self, current: wp.array[wp.float32], dt: float | None) -> None:
        """Move the state on by ``dt`` [s] under ``current`` [A], shape (B,), positive when discharging."""
        if self.laws():
            self._run("advance", lambda: (*self.source_laws(), *self.laws()), dt, {"current": current})

    def begin_step(self, requires_grad: bool) -> None:
        """Choose the state that a step writes: the same one, or a new one where a tape needs both."""
        member = self.member
        if requires_grad and member.fields:
            member.next = LawState(self, self.num_batteries, self.actuator_start.device, True)

    def end_step(self) -> None:
        """Make the state that the step wrote the current one."""
        self.member.current = self.member.next

    def _step_laws(self) -> Sequence[Law]:
        return (SUM_CURRENTS, *self.source_laws(), TERMINAL_VOLTAGE, *self.laws(), DISTRIBUTE)

    def _run(
        self,
        name: str,
        laws: Callable[[], Sequence[Law]],
        dt: float | None,
        arrays: dict[str, Any],
        results: Sequence[str] = (),
    ) -> None:
        taped = any(array.requires_grad for array in arrays.values())
        self.begin_step(taped and not results)
        key = f"{name} {taped}"
        if key not in self._routines:
            sources = {signal: Port() for signal in arrays if signal not in results}
            stages = [Stage(law, self.member) for law in laws()]
            self._routines[key] = Routine(
                stages, self.num_batteries, self.world.device, sources, {signal: Port() for signal in results}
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
