"""Swings every log's pendulum for many candidate servos in one launch, with the laws that the node runs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import warp as wp

from actuator_sim.actuators.bus.solve import UNLIMITED, Load, solve_bus
from actuator_sim.actuators.drives.servo import servo_duty
from actuator_sim.actuators.friction.bam import friction_budget
from actuator_sim.actuators.friction.stick_slip import LOOP_DELAY_TICKS, observe_load, stick_or_slip
from actuator_sim.actuators.input_processors.slew import slew
from actuator_sim.actuators.motors.dc import circuit
from actuator_sim.actuators.motors.driver import draw_current, make_load, request_duty
from actuator_sim.actuators.motors.heat import COPPER, ROOM, heat_winding, warm_resistance
from actuator_sim.fit.servo.logs import ServoLog
from actuator_sim.fit.servo.model import (
    RATE,
    STRIBECK_EXPONENT,
    STRIBECK_SPEED,
    WINDING_TIME_CONSTANT,
    Array,
    ServoModel,
)

SAMPLE_TIME = 0.02
"""Between the positions that are compared [s]."""
HORIZON = (LOOP_DELAY_TICKS + 1) / RATE
"""That of the node's friction [s], and so the longest step at which a simulation behaves like the node."""
_COLD_WINDING = wp.constant(wp.float64(ROOM))  # in Warp 1.19 a cast in the kernel would retype ROOM's other uses


@wp.struct
class Servo:
    error_gain: float
    delay: float
    kt: float
    resistance: float
    armature: float
    supply_resistance: float
    winding_thermal_resistance: float
    friction_base: float
    friction_viscous: float
    friction_stribeck: float
    load_friction_motor: float
    load_friction_external: float
    load_friction_motor_stribeck: float
    load_friction_external_stribeck: float


@wp.struct
class Run:
    """One log. Its steps are ``first`` to ``last`` of the joined arrays."""

    inertia: float
    weight_torque: float
    kp: float
    vin: float
    position: float
    velocity: float
    first: int
    last: int


@wp.func
def _budget(servo: Servo, effort: float, load: float, velocity: float) -> float:
    return friction_budget(
        effort,
        load,
        velocity,
        friction_base=servo.friction_base,
        friction_viscous=servo.friction_viscous,
        load_friction_base=0.0,
        load_friction_motor=servo.load_friction_motor,
        load_friction_external=servo.load_friction_external,
        friction_stribeck=servo.friction_stribeck,
        load_friction_stribeck=0.0,
        load_friction_motor_stribeck=servo.load_friction_motor_stribeck,
        load_friction_external_stribeck=servo.load_friction_external_stribeck,
        load_friction_motor_quad=0.0,
        load_friction_external_quad=0.0,
        dtheta_stribeck=STRIBECK_SPEED,
        alpha=STRIBECK_EXPONENT,
    )


@wp.kernel(module="unique", module_options={"enable_backward": False})
def _swing(
    servos: wp.array[Servo],
    runs: wp.array[Run],
    zero_angles: wp.array2d[float],
    goals: wp.array[float],
    enabled: wp.array[float],
    max_duty: float,
    max_velocity: float,
    dt: float,
    steps_per_sample: int,
    slots: wp.array[wp.int32],
    loads: wp.array[Load],
    positions: wp.array2d[float],
) -> None:
    candidate, number = wp.tid()
    servo = servos[candidate]
    run = runs[number]
    slot = candidate * runs.shape[0] + number
    q = float(run.position)
    v = float(run.velocity)
    target = float(run.position)
    winding = wp.float64(_COLD_WINDING)
    spring = float(0.0)
    sliding = float(0.0)
    external = float(0.0)
    change = float(0.0)
    # The node's delay is whole ticks. Here it is interpolated, which gives the optimiser a slope.
    late = int(servo.delay / dt)
    part = servo.delay / dt - float(late)
    for sample in range(run.first // steps_per_sample, run.last // steps_per_sample):
        positions[candidate, sample] = q
        for step in range(sample * steps_per_sample, (sample + 1) * steps_per_sample):
            goal = wp.lerp(goals[wp.max(step - late, run.first)], goals[wp.max(step - late - 1, run.first)], part)
            target = slew(goal, target, max_velocity, dt)
            effort = float(0.0)
            current = float(0.0)
            kt, emf, cold = circuit(v, servo.kt, servo.resistance, 1.0)
            ohms = warm_resistance(cold, winding, ROOM, COPPER)
            if enabled[step] != 0.0:
                base, slope = request_duty(
                    servo_duty(q, target, run.kp, servo.error_gain), emf, ohms, -max_duty, max_duty
                )
                load = make_load(
                    base, slope, 1.0, 1.0, emf, ohms, UNLIMITED, -UNLIMITED, UNLIMITED, 0.0, -max_duty, max_duty
                )
                loads[slot] = load
                volts = solve_bus(
                    loads, slots, slot, slot + 1, run.vin, servo.supply_resistance, 0.0, run.vin, 0.0, 0.0
                )
                current, _drawn = draw_current(load, volts)
                effort = kt * current
            winding = heat_winding(
                current, ohms, winding, servo.winding_thermal_resistance, WINDING_TIME_CONSTANT, ROOM, dt
            )
            budget = _budget(servo, effort, external, v)
            effort, spring, sliding = stick_or_slip(effort, v, budget, spring, sliding, servo.armature, HORIZON, dt)
            external = observe_load(external, effort, change, servo.armature, HORIZON, dt)
            weight = run.weight_torque * wp.sin(q + zero_angles[candidate, number])
            change = dt * (effort - weight) / (run.inertia + servo.armature)
            v += change
            q += dt * v


class PendulumSimulation:
    """The logs at a step of ``dt`` [s], which must divide `SAMPLE_TIME`."""

    def __init__(self, model: ServoModel, logs: Sequence[ServoLog], dt: float) -> None:
        self._model, self._logs, self._dt, self._steps_per_sample = model, logs, dt, round(SAMPLE_TIME / dt)
        samples = [int(log.time[-1] / SAMPLE_TIME) for log in logs]
        ends = np.cumsum([0, *samples]) * self._steps_per_sample
        goals, enabled, positions = (
            np.concatenate(column)
            for column in zip(
                *(log.resample(dt, count) for log, count in zip(logs, np.diff(ends), strict=True)), strict=True
            )
        )
        self._measured = positions[:: self._steps_per_sample]
        runs = np.array(
            [
                (log.inertia, log.weight_torque, log.kp, log.vin, log.position[0], log.first_speed, first, last)
                for log, first, last in zip(logs, ends, ends[1:], strict=False)
            ],
            dtype=Run.numpy_dtype(),
        )
        self._runs = wp.array(runs, dtype=Run, device="cpu")
        self._commands = [wp.array(column, dtype=float, device="cpu") for column in (goals, enabled)]

    def errors(self, vectors: Array) -> Array:
        """Return modelled less measured position [rad], shape (candidates, samples), for a row a candidate."""
        servos = np.zeros(len(vectors), dtype=Servo.numpy_dtype())
        for name, column in self._model.values(vectors).items():
            servos[name] = column
        shape, firmware = (len(vectors), len(self._logs)), self._model.firmware
        with wp.ScopedDevice("cpu"):
            positions = wp.empty((len(vectors), len(self._measured)), dtype=float)
            inputs = [
                wp.array(servos, dtype=Servo),
                self._runs,
                wp.array(self._model.zero_angles(vectors, self._logs), dtype=float),
                *self._commands,
                firmware.max_duty,
                firmware.max_velocity,
                self._dt,
                self._steps_per_sample,
                wp.array(np.arange(shape[0] * shape[1]), dtype=wp.int32),
            ]
            wp.launch(_swing, shape, inputs, [wp.empty(shape[0] * shape[1], dtype=Load), positions])
        # A candidate whose motion diverges is merely a bad one.
        errors: Array = np.clip(np.nan_to_num(positions.numpy() - self._measured, nan=np.pi), -np.pi, np.pi)
        return errors
