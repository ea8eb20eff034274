"""Time a step of each component against its newton 1.9 counterpart, eager and as a captured graph.

    python benchmarks/components.py [--sizes 12 49152] [--device cpu] [--only delay] [--methods]

A row is one `Actuator.step` holding the component (beside a PD drive, where it needs one), or one battery step for
every 12 motors. With ``--methods`` it is the component's own method instead. A captured graph holds one step.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import timing
import warp as wp
from newton import actuators as theirs

from actuator_sim import actuators as ours
from actuator_sim.actuators.batching import PartSpec, batch_arguments

DT = 0.001
MOTORS_A_BATTERY = 12
TIE = 0.97
"""Two graphs of one like kernel differ by up to this ratio from run to run."""
CELL = {
    "capacity_ah": 1e5,
    "ocv_voltage": [3.0, 3.6, 4.2],
    "series_cells": 6,
    "resistance": 0.002,
    "polarization_resistance": [0.001, 0.001],
    "polarization_time_constant": [1.0, 10.0],
}
CHAINS = ("pd", "pid", "delay", "encoder", "max_effort", "dc_motor", "position_based", "motor", "current_duty")
BATTERIES = ("constant_resistance", "equivalent_circuit")
Step = Callable[[int], None]
"""Runs one step, from the state of this number to the other."""


def joint_arrays(size: int) -> SimpleNamespace:
    """Return a state and control in one, with seeded inputs."""
    random = np.random.default_rng(0)
    names = ["joint_q", "joint_qd", "joint_target_q", "joint_target_qd", "joint_act", "joint_f"]
    arrays = {name: wp.array(random.normal(size=size), dtype=float) for name in names}
    supply = {"voltage": 24.0, "current": 1.0, "conductance": 0.1}
    return SimpleNamespace(**arrays, **{f"actuator_supply_{key}": wp.full(size, fill) for key, fill in supply.items()})


def build_actuator(name: str, size: int, peer: bool) -> tuple[Any, Any]:
    """Return one library's actuator for a row, and the component in it."""
    full, order = partial(wp.full, size), wp.array(np.arange(size), dtype=wp.uint32)
    library, powered = theirs if peer else ours, name in ("motor", "current_duty")
    space = (theirs.OutputSpace if peer else ours.DriveOutputSpace)["DUTY" if powered else "EFFORT"]
    kind = getattr(library, ("ActuatorControl" if peer else "Drive") + ("PID" if name == "pid" else "PD"))
    part = drive = kind(*(full(0.5) for _ in range(5 if name == "pid" else 3)), output_space=space)
    more: dict[str, Any] = {}
    if powered:
        part = more["motor"] = library.MotorDC(full(0.6), full(1.5), full(24.0))
    if name == "delay":
        part = (theirs.CommandInterfaceDelay if peer else ours.InputProcessorDelay)(full(3, dtype=wp.int32))
        more |= {"command_interface": part} if peer else {"input_processors": [part]}
    elif name == "encoder":  # Newton's adds the velocity too
        part = (theirs.ActuatorSensorEncoder if peer else ours.InputProcessorBacklash)(order)
        more |= {"sensor": part} if peer else {"input_processors": [part]}
    elif name == "max_effort":
        part = library.ClampingMaxEffort(full(1.0))
    elif name == "dc_motor":
        part = (theirs.ClampingEffortSpeed if peer else ours.ClampingDCMotor)(full(2.0), full(2.0), full(1.0))
    elif name == "position_based":
        part = library.ClampingPositionBased(None, (-2, -1.1, -0.7, -0.1, 0.2, 0.9, 1.3, 2.2), (1.0, 2.0) * 4)
    elif name == "current_duty":
        part = library.ClampingCurrentDuty(full(10.0))
    if isinstance(part, library.ClampingBase):
        more["clamping"] = [part]
    return library.Actuator(order, drive, **more), part


def actuator_step(name: str, size: int, peer: bool) -> Step:
    """Return `Actuator.step` with one component."""
    actuator, io = build_actuator(name, size, peer)[0], joint_arrays(size)
    states = actuator.state(), actuator.state()
    return lambda now: actuator.step(io, io, states[now], states[1 - now], DT)


def method_step(name: str, size: int, peer: bool) -> Step:
    """Return a component's own method, followed by its ``update_state`` if it has a state."""
    part, io, out = build_actuator(name, size, peer)[1], joint_arrays(size), wp.zeros(size)
    order = wp.array(np.arange(size), dtype=wp.uint32)
    q, v, *commands = list(vars(io).values())[:5]
    inputs = ours.InputProcessorBase.Inputs(q, v, *commands, order, order, order, order, q, v)
    stateful = name in ("pid", "delay")
    states = [part.state(size, wp.get_device()) if stateful else None for _ in range(2)]
    columns = wp.array(np.arange(size)[:, None], dtype=wp.uint32)
    supply = {"supply_voltage": io.actuator_supply_voltage} if name == "current_duty" else {}

    def step(now: int) -> None:
        received: tuple[Any, ...] = ()
        if name in ("pd", "pid"):
            part.compute(q, v, *commands, order, order, order, order, out, states[now], DT)
        elif name == "motor":
            part.compute(commands[0], out, v, order, io.actuator_supply_voltage, order, io.actuator_supply_current)
        elif name not in ("delay", "encoder"):
            part.modify_forces(commands[0], out, q, v, order, order, **supply)
        elif not peer:
            received = (inputs,)
            part.process(inputs, states[now], DT)
        elif name == "delay":
            received = (*commands, order, order)
            part.compute(*received, states[now], DT)
        else:
            part.compute(q, v, columns, columns)
        if stateful:
            part.update_state(*received, states[now], states[1 - now])

    return step


def battery_step(name: str, size: int, peer: bool) -> Step:
    """Return a step of the batteries that feed ``size`` motors."""
    count, io = max(1, size // MOTORS_A_BATTERY), joint_arrays(size)
    wiring = wp.array(np.linspace(0, size, count + 1), dtype=wp.int32), wp.array(np.arange(size), dtype=wp.int32)
    rest, ohms = wp.full(count, 24.0), wp.full(count, 0.1)
    if not peer:
        battery: Any = ours.BatteryConstantResistance(rest, ohms, wp.zeros(count), *wiring)
        if name == "equivalent_circuit":
            kind = ours.BatteryEquivalentCircuit
            arrays = batch_arguments([PartSpec(kind, kind.resolve_arguments(CELL))], wp.get_device(), count)
            battery = kind(actuator_start=wiring[0], actuators=wiring[1], **arrays)
        return lambda now: battery.step(io, dt=DT)
    battery = theirs.PowerSupplyDCSource(rest, ohms, *wiring)
    if name == "equivalent_circuit":
        pack = theirs.PowerSupplyBattery
        battery = pack(**pack.stack([pack.resolve_arguments(CELL)] * count), load_start=wiring[0], loads=wiring[1])
    states = battery.state(), battery.state()
    return lambda now: battery.step(io, states[now], states[1 - now], DT)


def main() -> int:
    """Print a Markdown table, and fail if any component is the slower one."""
    parser = timing.command_line(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[12, 49152], help="numbers of actuators")
    parser.add_argument("--only", nargs="+", choices=CHAINS + BATTERIES, default=CHAINS + BATTERIES)
    parser.add_argument("--methods", action="store_true", help="time each part's own method, outside an Actuator")
    options = timing.start(parser)
    timing.print_headings("Component", "Actuators", "Launch", *timing.PAIR_HEADINGS)
    slower = []
    for name in options.only:
        make = battery_step if name in BATTERIES else method_step if options.methods else actuator_step
        for size in options.sizes:
            steps = [make(name, size, peer) for peer in (False, True)]
            for launch in timing.LAUNCHES:
                own, peer = timing.time_in_turn([[partial(step, 0), partial(step, 1)] for step in steps], launch, 2)
                timing.print_row(name, size, launch, *timing.pair_cells(own, peer))
                if statistics.median(timing.ratios(peer, own)) < TIE:
                    slower.append(f"{name} ({size}, {launch})")
    print(f"\nSlower than newton: {', '.join(slower) or 'none'}")
    return int(bool(slower))


if __name__ == "__main__":
    raise SystemExit(main())
