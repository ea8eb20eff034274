"""Every value that one law passes to another, with an entry for each joint or battery.

For a prismatic joint, read N for N·m and m for rad.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import warp as wp

from actuator_sim.actuators.bus.circuit import HIGHEST, BusCircuit
from actuator_sim.actuators.bus.load import UNLIMITED, Load
from actuator_sim.actuators.implicit.force import SlotInputs


class Phase(IntEnum):
    """The stretches of a tick, in order. Batteries have the first, the last and ``BUS``; joints all but those two."""

    SOURCE = 0
    INPUT = 1
    SWITCH = 2
    DRIVE = 3
    LOAD = 4
    BUS = 5
    MOTOR = 6
    RESULT = 7
    ADVANCE = 8


@dataclass(frozen=True)
class Signal:
    """``writers`` names the families of parts that may write it; the tick's own laws may write any.

    It has its ``default`` where no law writes it. Parts may read it from ``phase`` on, if it is ``public``.
    """

    dtype: Any
    unit: str
    doc: str
    writers: str = ""
    default: float | None = None
    owners: tuple[str, ...] = ()
    phase: Phase = Phase.SOURCE
    public: bool = True


def _from(phase: Phase, owners: str, public: bool = True, /, **signals: Signal) -> dict[str, Signal]:
    return {name: replace(one, owners=(*owners.split(),), phase=phase, public=public) for name, one in signals.items()}


_INTERNAL = False
# fmt: off
SIGNALS: dict[str, Signal] = {
    **_from(Phase.SOURCE, "joint battery",
        dt=Signal(float, "s", "The step. It can be 0, and then no state should change."),
        ticks=Signal(int, "", "1 if this step advances time, and else 0."),
        slot=Signal(int, "", "This joint's or battery's index in the part's arrays."),
        time_scale=Signal(float, "", "How much faster than `dt` charge and heat move.", default=1.0),
    ),
    **_from(Phase.SOURCE, "battery",
        source_voltage=Signal(float, "V", "The battery's voltage without load, over this tick.", "battery"),
        source_resistance=Signal(float, "Ω", "The resistance in series with that.", "battery"),
        floor=Signal(float, "V", "The least voltage at the terminals.", "battery"),
        ceiling=Signal(float, "V", "The most, while it takes current back.", "battery"),
        charge_limit=Signal(float, "A", "The most current that it takes back.", "battery", UNLIMITED),
        discharge_limit=Signal(float, "A", "The most that it gives.", "battery", UNLIMITED),
        load_current=Signal(float, "A", "What other consumers draw, as given: it may be NaN.", default=0.0),
        charge_level=Signal(float, "", "State of charge, 0 to 1.", "battery", math.nan),
        capacity=Signal(float, "Ah", "Charge when full.", "battery", math.nan),
        cell_temperature=Signal(float, "°C", "The cells' temperature.", "battery", math.nan),
        cells=Signal(float, "", "Cells in series.", "battery", 1.0),
    ),
    **_from(Phase.INPUT, "joint",
        position=Signal(float, "rad", "The position that the drive sees.", "processor"),
        velocity=Signal(float, "rad/s", "The velocity that the drive sees.", "processor"),
        target_position=Signal(float, "rad", "Like the next two, NaN for a processor if not commanded.", "processor"),
        target_velocity=Signal(float, "rad/s", "The commanded velocity.", "processor"),
        feedforward=Signal(float, "N·m", "The commanded effort, or a duty for a duty drive.", "processor"),
        commanded=Signal(float, "", "0 until there is a command. Delay it with the targets.", "processor", 1.0),
        true_velocity=Signal(float, "rad/s", "The joint's velocity, which no processor changes."),
        sim_positions=Signal(float, "rad", "Every joint's unprocessed position. Take it as an array."),
        sim_velocities=Signal(float, "rad/s", "Every joint's unprocessed velocity, likewise."),
        measured_effort=Signal(float, "N·m", "The effort that the robot reports, with `effort_source: measured`."),
        continuous_joint=Signal(float, "", "1 where whole turns lead to the same place.", default=0.0),
        status=Signal(int, "", "The watchdogs' bits, `flags.Status`.", default=0),
    ),
    **_from(Phase.SWITCH, "joint",
        trip=Signal(bool, "", "True switches the joint's driver off.", "guard"),
    ),
    **_from(Phase.DRIVE, "joint",
        driving=Signal(float, "", "0 while the driver is off, and the motor an open circuit.", default=1.0),
        engagement=Signal(float, "", "The share of the requested current that flows, 0 to 1.", default=1.0),
        aiming=Signal(float, "", "0 while there is no position target.", default=1.0),
        integrating=Signal(float, "", "0 while an integrator must stay empty.", default=1.0),
        horizon=Signal(float, "s", "In implicit mode, the step that is predicted."),
        inverse_mass=Signal(float, "1/(kg·m²)", "In implicit mode, the joint's own inverse inertia."),
        output=Signal(float, "N·m", "The effort so far, or the duty.", "drive clamp motor friction"),
    ),
    **_from(Phase.LOAD, "joint",
        torque_constant=Signal(float, "N·m/A", "The motor's, at the joint.", "motor"),
        back_emf=Signal(float, "V", "The voltage that the motor's speed induces.", "motor"),
        circuit_resistance=Signal(float, "Ω", "The resistance between its terminals.", "motor"),
        current_limit=Signal(float, "A", "The motor's own bound on its current.", "motor", UNLIMITED),
        drag_current=Signal(float, "A", "The current that only turns the motor.", "motor", 0.0),
        unmeasured_current=Signal(float, "A", "The part of that which a measured current leaves out.", "motor", 0.0),
        reactance=Signal(float, "Ω", "The winding's at this speed, which takes a share of the voltage.", "motor", 0.0),
        current_scale=Signal(float, "", "Amperes as the user counts them, for each of `motor_current`.", "motor", 1.0),
        backdrive_gain=Signal(float, "", "How much harder a driven gear brakes: 1/η² − 1.", "motor", 0.0),
        current_low=Signal(float, "A", "The least current that the driver allows.", "clamp", -UNLIMITED),
        current_high=Signal(float, "A", "The most.", "clamp", UNLIMITED),
        window_voltage=Signal(float, "V", "Those two act only above this supply.", "clamp", 0.0),
        duty_low=Signal(float, "", "The driver's least duty.", "clamp", -1.0),
        duty_high=Signal(float, "", "Its greatest.", "clamp", 1.0),
        supply_voltage=Signal(float, "V", "The bus voltage, or the motor's `vin`. A same-tick bus gives it later."),
    ),
    **_from(Phase.MOTOR, "joint",
        motor_current=Signal(float, "A", "Signed like the effort."),
        supply_current=Signal(float, "A", "Positive when drawn from the supply.", default=0.0),
        motor_temperature=Signal(float, "°C", "The winding's, where heat is modelled.", "motor"),
    ),
    **_from(Phase.ADVANCE, "joint",
        demand=Signal(float, "N·m", "`outputs.demanded_effort`."),
        effort=Signal(float, "N·m", "`outputs.effort`."),
        limit=Signal(int, "", "Why the joint fell short: `outputs.limit`."),
    ),
    **_from(Phase.ADVANCE, "battery",
        current=Signal(float, "A", "The battery's current, positive when it discharges."),
    ),
    **_from(Phase.SOURCE, "joint battery", _INTERNAL,
        powered=Signal(float, "", "0 while the pack is off, and no capacitor holds the bus up.", default=1.0),
        default_undervoltage=Signal(float, "V", "Where a driver trips that has no level of its own.", default=0.0),
        rebooting=Signal(int, "", "`Limit.COMPUTER` while a computer is resetting.", default=0),
        rest_voltage=Signal(float, "V", "The supply without load."),
        bus_voltage=Signal(float, "V", "The bus solve's latest guess, which starts as the last tick's answer."),
        settled=Signal(float, "", "1 once that guess is this tick's answer."),
        loads=Signal(Load, "", "Every motor's `load`, as an array."),
    ),
    **_from(Phase.SOURCE, "battery", _INTERNAL,
        other_power=Signal(float, "W", "What the constant-power consumers draw.", default=0.0),
        switched_on=Signal(float, "", "0 while protection has the pack switched off.", default=1.0),
        start_voltage=Signal(float, "V", "The bus voltage at which the last tick ended, or else that at rest."),
        bus_capacitance=Signal(float, "F", "On the bus.", default=0.0),
        spare_energy=Signal(float, "J", "What the capacitor holds beyond the last digit of its voltage.", default=0.0),
        brake_voltage=Signal(float, "V", "Above this the brake resistor is switched in.", default=HIGHEST),
        brake_conductance=Signal(float, "S", "That resistor's.", default=0.0),
        charger_current=Signal(float, "A", "The most that the charger gives.", default=0.0),
        charger_voltage=Signal(float, "V", "The voltage that it holds.", default=0.0),
        accepted_current=Signal(float, "A", "What the pack takes at that voltage.", default=0.0),
        charger_connected=Signal(bool, "", "Whether the charger is plugged in."),
        connected=Signal(float, "", "0 while the pack is unplugged.", default=1.0),
        own_voltage=Signal(float, "V", "The last voltage of a battery that can only be stepped."),
        carries_others=Signal(bool, "", "Whether the charger can carry the other consumers."),
        carries_all=Signal(bool, "", "Whether it can carry the motors too."),
        empty=Signal(bool, "", "Whether the pack has no charge left."),
        cutoff=Signal(int, "", "Why the pack is off, `flags.Cutoff`, or 0."),
        no_current=Signal(float, "A", "Zero, stored to `motors_current` before the joints add to that."),
        no_terms=Signal(wp.vec4, "", "Zero, stored likewise to `power_terms`."),
    ),
    **_from(Phase.INPUT, "joint", _INTERNAL,
        enabled=Signal(bool, "", "False switches the driver off, with no ramp afterwards."),
        ramp_step=Signal(float, "s", "How far this tick moves a ramp."),
        recorded_voltage=Signal(float, "V", "The supply on which a recorded duty acted, or 0."),
        integral_output=Signal(float, "N·m", "For the pass-through: a speed loop's integral term."),
        load_entry=Signal(wp.uint32, "", "The joint's entry in `loads`."),
        trips=Signal(int, "", "The `limit` bits of the driver and the guards that hold the joint off.", default=0),
        past_limits=Signal(int, "", "The `limit` bits of the driver's limits that the last tick ended past."),
        latched=Signal(int, "", "The bits of the trips that only a reset will clear.", default=0),
        trip_causes=Signal(int, "", "`trips`, and those that the joint is still ramping back from.", default=0),
        least_effort=Signal(float, "N·m", "`outputs.min_effort`, within the limits met so far.", default=-math.inf),
        most_effort=Signal(float, "N·m", "`outputs.max_effort`, likewise.", default=math.inf),
    ),
    **_from(Phase.DRIVE, "joint", _INTERNAL,
        trust=Signal(float, "", "The link's ramp, 0 to 1, or -1 while nothing is asked of the joint."),
        acceleration=Signal(float, "rad/s²", "The filtered slope of the velocity."),
        elapsed=Signal(float, "s", "`dt` with an entry a joint, for a drive's `prepare_implicit`."),
        drift=Signal(wp.float64, "rad/s", "The change of velocity that the bias force makes over `horizon`."),
        effort_gain=Signal(float, "N·m", "The effort of a unit of the drive's output, at rest.", default=1.0),
        effort_damping=Signal(float, "N·m·s/rad", "A duty drive's back-EMF damping.", default=0.0),
        row=Signal(SlotInputs, "", "All that the implicit solve knows of the joint."),
        solved_effort=Signal(float, "N·m", "Its answer, within the clamps."),
        computed_output=Signal(float, "N·m", "For an `Actuator`: the drive's effort before clamps, or the motor's."),
    ),
    **_from(Phase.LOAD, "joint", _INTERNAL,
        requested_current=Signal(float, "A", "What the driver aims for at 0 V."),
        requested_slope=Signal(float, "A/V", "How much more for each volt."),
        robot_current=Signal(float, "A", "The current that a shadowed robot's effort takes."),
        driver=Signal(wp.vec2, "", "A running driver's over-voltage level [V], and its standby current [A]."),
        load=Signal(Load, "", "The motor and its driver, as the bus sees them."),
        motor_load=Signal(Load, "", "The true `load`, while another stands in for it."),
    ),
    **_from(Phase.BUS, "joint battery", _INTERNAL,
        first_terms=Signal(wp.vec4, "", "A motor's power, expanded at the first guess, and added to `power_terms`."),
        second_terms=Signal(wp.vec4, "", "The same at the second guess."),
        power_terms=Signal(wp.vec4, "", "Their sum over a bus."),
        all_drivers=Signal(wp.vec2, "", "Every joint's `driver`, as an array."),
        lowest_overvoltage=Signal(float, "V", "The lowest of those levels on a bus.", default=HIGHEST),
        circuit=Signal(BusCircuit, "", "All that is on the bus but its motors."),
        span=Signal(wp.vec2i, "", "Where a battery's motors stand in its list of them."),
        supply_voltages=Signal(float, "V", "Every motor's supply voltage, as an array."),
    ),
    **_from(Phase.RESULT, "joint", _INTERNAL,
        reported_current=Signal(float, "A", "`outputs.motor_current`."),
        drawn_current=Signal(float, "A", "`supply_current`, as added to `motors_current`."),
        robot_effort=Signal(float, "N·m", "What a robot that takes a correction gives by itself."),
        shortfall=Signal(float, "N·m", "The delivered effort less that."),
        follows=Signal(float, "", "For the pass-through, like the next five: 0 while held, -1 with no command."),
        motor_supply=Signal(float, "V", "`supply_voltage`."),
        least_output=Signal(float, "N·m", "`least_effort` or, for a duty drive, the motor's voltage at that."),
        most_output=Signal(float, "N·m", "`most_effort`, likewise."),
        measured_output=Signal(float, "N·m", "The effort that the robot reports, likewise."),
        output_slope=Signal(float, "N·m·s/rad", "How much effort a motor at full duty loses to its speed."),
    ),
    **_from(Phase.ADVANCE, "battery", _INTERNAL,
        supply_currents=Signal(float, "A", "Every motor's supply current, as an array."),
        motors_current=Signal(float, "A", "Their sum over a bus."),
        other_current=Signal(float, "A", "The rest of `current`."),
        voltage=Signal(float, "V", "On the bus; 0 while it is dead."),
        brake_power=Signal(float, "W", "What the brake resistor takes.", default=0.0),
        at_floor=Signal(float, "", "1 while `floor` holds the voltage up."),
        heat_step=Signal(float, "s", "What this tick counts for an over-temperature's delay."),
        load_step=Signal(float, "s", "What it counts for the other delays."),
    ),
}
# fmt: on
DEFAULTS = {name: signal.default for name, signal in SIGNALS.items() if signal.default is not None}
LAST = "last_"
"""With this before a signal's name, a joint's law asks for the value that the last tick ended with."""
