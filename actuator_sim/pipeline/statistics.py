"""A pipeline that sums its ticks up in its own kernel: energy, extremes, cut-offs, and the time spent limited."""

from __future__ import annotations

import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from actuator_sim.actuators.bus.solve import Load
from actuator_sim.actuators.joint import DEMAND_AT_REST, NOTE_SHORTFALL
from actuator_sim.actuators.motors.driver import REQUEST_DUTY
from actuator_sim.codegen.chain import Task
from actuator_sim.codegen.steps import Field, Law, Member, Port, SlotLoop, Stage
from actuator_sim.config.schema import Config
from actuator_sim.pipeline import handover
from actuator_sim.pipeline.pipeline import Pipeline


@wp.func
def _headroom(load: Load, supply_voltage: float) -> float:
    """Return by how much [V] the supply is above what the driver needs for the current that it aims at."""
    aim = wp.clamp(load.current + load.slope * supply_voltage, load.low, load.high)
    terminal = load.back_emf + load.resistance * aim
    duty = wp.where(terminal < 0.0, -load.duty_low, load.duty_high)
    return wp.where(duty > 0.0, supply_voltage - wp.abs(terminal) / duty, wp.inf)


@wp.func
def _as_recorded(requested_current: float, requested_slope: float, recorded_voltage: float) -> tuple[float, float]:
    """Ask for the motor voltage that a duty gave on the recording's supply, whatever duty that takes on this one."""
    known = recorded_voltage > 0.0
    return requested_current + requested_slope * recorded_voltage, wp.where(known, 0.0, requested_slope)


@wp.func
def _higher(best: float, value: float) -> float:
    """Return the higher of the two, or ``best`` if the value is NaN."""
    return wp.where(value > best, value, best)


@wp.func
def _joint(
    limited_time: wp.float64,
    causes: int,
    peak_demand: float,
    hottest: float,
    least_headroom: float,
    limit: int,
    demanded_effort: float,
    motor_temperature: float,
    headroom: float,
    dt: float,
) -> tuple[wp.float64, int, float, float, float]:
    return (
        limited_time + wp.float64(wp.where(limit != 0, dt, 0.0)),
        causes | limit,
        _higher(peak_demand, wp.abs(demanded_effort)),
        _higher(hottest, motor_temperature),
        wp.where(headroom < least_headroom, headroom, least_headroom),
    )


@wp.func
def _pack_flow(
    energy: wp.float64,
    charge: wp.float64,
    peak_current: float,
    lowest_voltage: float,
    floor_time: wp.float64,
    voltage: float,
    current: float,
    at_floor: float,
    cutoff: int,
    dt: float,
) -> tuple[wp.float64, wp.float64, float, float, wp.float64]:
    return (
        energy + wp.float64(voltage * current * dt),
        charge + wp.float64(current * dt),
        _higher(peak_current, current),
        wp.where(cutoff == 0 and voltage < lowest_voltage, voltage, lowest_voltage),
        floor_time + wp.float64(at_floor * dt),
    )


@wp.func
def _pack_switch(
    age: wp.float64,
    was_off: int,
    cutoffs: int,
    first_cause: int,
    first_cutoff: wp.float64,
    cutoff: int,
    dt: float,
) -> tuple[wp.float64, int, int, int, wp.float64]:
    return (
        age + wp.float64(dt),
        cutoff,
        cutoffs + wp.where(cutoff != 0 and was_off == 0, 1, 0),
        wp.where(first_cause == 0, cutoff, first_cause),
        wp.where(first_cause == 0 and cutoff != 0, age, first_cutoff),
    )


@wp.func
def _pack_marks(
    first_energy: wp.float64, most_charge: float, energy: wp.float64, charge: wp.float64, first_cause: int
) -> tuple[wp.float64, float]:
    """Keep the energy given before the first cut-off, and the most charge that was out of the pack at any time."""
    return wp.where(first_cause == 0, energy, first_energy), _higher(most_charge, float(charge))


@wp.func
def _pack_sag(deepest_sag: float, voltage: float, rest_voltage: float, cutoff: int) -> float:
    """Keep the largest share of its voltage at rest that the pack has lost under load."""
    return wp.where(cutoff == 0 and rest_voltage > 0.0, _higher(deepest_sag, 1.0 - voltage / rest_voltage), deepest_sag)


@wp.func
def _world(
    duration: wp.float64,
    limited_time: wp.float64,
    first_limited: wp.float64,
    limits: int,
    dt: float,
) -> tuple[wp.float64, wp.float64, wp.float64]:
    now = duration + wp.float64(dt)
    first = wp.where(limits != 0 and now < first_limited, now, first_limited)
    return now, limited_time + wp.float64(wp.where(limits != 0, dt, 0.0)), first


_HEADROOM = Law(_headroom, "headroom")
_AS_RECORDED = Law(_as_recorded, "requested_current", "requested_slope")
# Each law with the sums that it keeps, in the order in which it returns them, and where they start.
_JOINT = [
    (_joint, {"limited_time": 0, "causes": 0, "peak_demand": 0, "hottest": -math.inf, "least_headroom": math.inf})
]
_PACK = [
    (_pack_flow, {"energy": 0, "charge": 0, "peak_current": -math.inf, "lowest_voltage": math.inf, "floor_time": 0}),
    (_pack_switch, {"age": 0, "was_off": 0, "cutoffs": 0, "first_cause": 0, "first_cutoff": math.inf}),
    (_pack_marks, {"first_energy": 0, "most_charge": 0}),
    (_pack_sag, {"deepest_sag": 0}),
]
_WORLD = [(_world, {"duration": 0, "limited_time": 0, "first_limited": math.inf})]


class Sums:
    """The running figures of ``width`` things in each world."""

    def __init__(self, laws: list[tuple[Any, dict[str, Any]]], width: int, pipeline: Pipeline) -> None:
        self._shape, self._size = (pipeline.worlds, width), pipeline.worlds * width
        self._starts = {name: start for _, starts in laws for name, start in starts.items()}
        fields = {name: Field(function.input_types[name]) for function, starts in laws for name in starts}
        self._arrays = {name: wp.zeros(self._size, dtype=f.dtype, device=pipeline.device) for name, f in fields.items()}
        state = SimpleNamespace(**self._arrays)
        member = Member(None, fields, state, state)
        self._stages = [Stage(Law(function, *starts), member) for function, starts in laws]

    def loops(self, sources: Mapping[str, Port | int], **stores: Port) -> list[SlotLoop]:
        """Return the loop that adds a tick, if there is anything to add."""
        return [SlotLoop(list(self._stages), sources, stores, self._size)] if self._size else []

    def clear(self) -> None:
        """Start again."""
        for name, start in self._starts.items():
            self._arrays[name].fill_(start)

    def read(self) -> dict[str, NDArray[Any]]:
        """Return each figure, with the shape (worlds, width). Units are s, J, A·s, A, V, N·m and °C."""
        return {name: array.numpy().reshape(self._shape).copy() for name, array in self._arrays.items()}


class TalliedPipeline(Pipeline):
    """``joint_sums``, ``pack_sums`` and ``world_sums`` cover the steps since all worlds were last reset.

    With ``recorded_voltage`` [V], a drive's duty stands for that share of this voltage, and not of its supply's.
    It is one number, or has the shape (worlds, joints) with 0 for a joint that has none.
    """

    recorded_motion = True

    def __init__(
        self, config: Config, *arguments: Any, recorded_voltage: ArrayLike | None = None, **options: Any
    ) -> None:
        self.recorded_voltage = recorded_voltage
        super().__init__(config, *arguments, **options)

    def restart_motion(self) -> None:
        """Forget the motion so far, because the next state does not follow from it. Charge, heat and ramps stay."""
        self.restart_control()
        if self.config.settings.effort_source == "motion":  # its filter starts again once the joint has been off
            self.feed.enabled[:] = False
            self.step(0.0)
            self.feed.enabled[:] = True

    def shift_positions(self, shift: ArrayLike) -> None:
        """Do `handover.shift_positions` after the ticks so far."""
        self.flush()
        handover.shift_positions(self, shift)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        sums = zip(("joint", "pack", "world"), self._sums, strict=True)
        return super().snapshot() | {f"{of} {name}": values for of, one in sums for name, values in one.read().items()}

    def tasks(self) -> list[Task]:
        tasks, layout = super().tasks(), self.layout
        for loop in (task for task in tasks if isinstance(task, SlotLoop)):
            laws = [step.law if isinstance(step, Stage) else None for step in loop.steps]
            if NOTE_SHORTFALL in laws:  # there, load and supply are both at hand
                place = laws.index(NOTE_SHORTFALL)
                loop.steps = [*loop.steps[:place], Stage(_HEADROOM), *loop.steps[place:]]
                loop.stores = {**loop.stores, "headroom": Port(self.headroom, loop.stores["limit"].index)}
            if self.recorded_voltage is not None and DEMAND_AT_REST in laws:
                place, entries = laws.index(REQUEST_DUTY) + 1, cast(Port, loop.sources["status"]).index
                loop.steps = [*loop.steps[:place], Stage(_AS_RECORDED), *loop.steps[place:]]
                loop.sources = {**loop.sources, "recorded_voltage": Port(self._voltage, entries)}
        sources: dict[str, Port | int] = {name: layout.port(name) for name in (*layout.outputs.arrays, "rest_voltage")}
        # A world's `limits` is the sum of its joints' bits, which is emptied once it is read.
        limits = Port(self._limits, dtype=wp.int32)
        sources.update(dt=layout.dt, headroom=Port(self.headroom), limits=limits, nothing=0)
        of_joint = layout.index(np.repeat(np.arange(self.worlds), len(self.joint_names)))
        return [
            *tasks,
            *self.joint_sums.loops(sources, limit=Port(self._limits, of_joint, wp.int32, accumulate=True)),
            *self.pack_sums.loops(sources),
            *self.world_sums.loops(sources, nothing=limits),
        ]

    def reset(self, world_mask: ArrayLike | None = None) -> None:
        super().reset(world_mask)
        for sums in self._sums if world_mask is None else ():
            sums.clear()

    def _build(self) -> None:
        super()._build()
        joints = len(self.joint_names)
        self.headroom = wp.full(self.worlds * joints, math.inf, device=self.device)
        """Each joint's voltage headroom [V] in the last tick, world by world."""
        volts = np.broadcast_to(0 if self.recorded_voltage is None else self.recorded_voltage, (self.worlds, joints))
        self._voltage = wp.array(volts.flatten(), dtype=wp.float32, device=self.device)
        self._limits = wp.zeros(self.worlds, dtype=int, device=self.device)
        self.joint_sums, self.pack_sums, self.world_sums = self._sums = (
            Sums(_JOINT, joints, self),
            Sums(_PACK, len(self.battery_names), self),
            Sums(_WORLD, 1, self),
        )
