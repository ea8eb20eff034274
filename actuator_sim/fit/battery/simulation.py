"""Drives variants of a cell through segments, with the laws that the node runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import warp as wp
from numpy.typing import ArrayLike

from actuator_sim.actuators.batteries import cell
from actuator_sim.actuators.batteries.equivalent_circuit import BatteryEquivalentCircuit
from actuator_sim.actuators.bus.terminals import terminal_voltage
from actuator_sim.fit.battery.segments import Segment
from actuator_sim.offline.table import Array

_NO_EFFECT = {
    "activation_energy": 0.0,
    "cold_capacity_loss": 0.0,
    "thermal_resistance": 1e-20,
    "thermal_time_constant": 1.0,
    "diffusion_lead": 0.0,
    "diffusion_time_constant": 1.0,
}
"""The kernel runs every law, so these stand in for the terms that a cell lacks."""


@wp.struct
class _Cells:
    """Resolved arguments, with a row for each variant."""

    full_charge: wp.array[wp.float32]
    ocv_state_of_charge: wp.array2d[wp.float32]
    ocv_voltage: wp.array2d[wp.float32]
    branch_resistance: wp.array2d[wp.float32]
    polarization_time_constant: wp.array2d[wp.float32]
    resistance_state_of_charge: wp.array2d[wp.float32]
    branch_factor: wp.array2d[wp.float32]
    branch_energy: wp.array2d[wp.float32]
    cold_capacity_loss: wp.array[wp.float32]
    thermal_resistance: wp.array[wp.float32]
    thermal_time_constant: wp.array[wp.float32]
    diffusion_lead: wp.array[wp.float32]
    diffusion_time_constant: wp.array[wp.float32]
    diffusion_activation_energy: wp.array[wp.float32]


@wp.kernel(module="unique", module_options={"enable_backward": False})
def _roll(
    cells: _Cells,
    firsts: wp.array[wp.int32],
    ambients: wp.array[wp.float32],
    steps: wp.array[wp.vec3],
    starts: wp.array2d[wp.float32],
    lags: wp.array2d[wp.float32],
    results: wp.array2d[wp.vec3],
) -> None:
    slot, segment = wp.tid()
    full = cells.full_charge[slot]
    knots = cells.ocv_state_of_charge
    ohms = cells.branch_resistance
    charge = wp.float64(starts[slot, segment])
    temperature = wp.float64(ambients[segment])
    depletion = wp.float64(0.0)
    pairs = cell.Pairs()
    for step in range(firsts[segment], firsts[segment + 1]):
        dt = steps[step][0]
        current = steps[step][1] + lags[slot, segment] * steps[step][2]
        cold = cell.arrhenius(float(temperature))
        bulk, _recovery, bulk_drain = cell.locate(charge, full, dt)
        chilled, chilled_drain = cell.chill(bulk, bulk_drain, float(temperature), cells.cold_capacity_loss[slot])
        level, recovery, drain, gain, blend = cell.deplete(
            chilled,
            chilled_drain,
            depletion,
            cold,
            full,
            cells.diffusion_lead[slot],
            cells.diffusion_time_constant[slot],
            cells.diffusion_activation_energy[slot],
            dt,
        )
        new, new_spans = cell.branches(ohms, cells.polarization_time_constant, dt, slot)
        tabled = cell.vary_with_charge(new, level, cells.resistance_state_of_charge, cells.branch_factor, ohms, slot)
        resistances, spans = cell.vary_with_temperature(tabled, new_spans, cold, cells.branch_energy, slot)
        source, resistance, blends = cell.reduce_circuit(
            pairs, resistances, spans, level, recovery, drain, knots, cells.ocv_voltage, ohms, slot
        )
        pack_source, pack_resistance, floor, ceiling = cell.stack(charge, source, resistance, 1.0, 1.0)
        voltage = terminal_voltage(pack_source, pack_resistance, floor, ceiling, current)

        left, accepted, stored = cell.count_charge(charge, full, 1.0, 1.0, current, 1.0, dt)
        charge = left
        pairs = cell.polarize(pairs, resistances, blends, accepted)
        depletion = cell.diffuse(depletion, gain, blend, accepted)
        temperature = cell.warm(
            temperature,
            charge,
            source,
            resistance,
            accepted,
            stored,
            knots,
            cells.ocv_voltage,
            ambients[segment],
            cells.thermal_resistance[slot],
            cells.thermal_time_constant[slot],
            1.0,
            dt,
            slot,
        )
        results[slot, step] = wp.vec3(voltage, float(temperature), level + recovery - drain * accepted)


class Trace(NamedTuple):
    """A cell after each step of all segments, end to end. Each array has shape (variants, steps)."""

    voltage: Array
    temperature: Array
    level: Array
    """The state of charge at which the tables are read."""


def _array(values: ArrayLike, dtype: Any = wp.float32) -> Any:
    return wp.array(np.asarray(values), dtype=dtype, device="cpu")


class CellSimulation:
    """Segments, ready to be driven. Time is sequential and variants are few, so the CPU does it."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.firsts = np.cumsum([0, *(len(one.dt) for one in segments)])
        """Where each segment starts in a `Trace`, and where the last one ends."""
        steps = np.concatenate([np.c_[one.dt, one.current, one.shift] for one in segments])
        self._segments = (
            _array(self.firsts, wp.int32),
            _array([one.ambient for one in segments]),
            _array(steps, wp.vec3),
        )

    def __call__(self, variants: Sequence[Mapping[str, Any]], starts: ArrayLike, lags: ArrayLike) -> Trace:
        """Drive each variant's keys. ``starts`` (states of charge) and ``lags`` have shape (variants, segments)."""
        resolved = [BatteryEquivalentCircuit.resolve_arguments({**_NO_EFFECT, **keys}) for keys in variants]
        cells = _Cells()
        for name in _Cells.vars:
            setattr(cells, name, _array([values[name] for values in resolved]))
        results = wp.empty((len(variants), int(self.firsts[-1])), dtype=wp.vec3, device="cpu")
        arguments = [cells, *self._segments, _array(starts), _array(lags), results]
        wp.launch(_roll, (len(variants), len(self.firsts) - 1), arguments, device="cpu")
        return Trace(*results.numpy().transpose(2, 0, 1))
