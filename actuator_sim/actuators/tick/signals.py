"""The named values that laws pass to each other, one per slot (an actuator, or a battery).

Effort is in N·m for a revolute joint and N for a prismatic one; positions are in rad or m.

Time: ``dt`` [s]; ``ticks``, 1 if this step advances time and else 0; ``slot``, the slot's own number.

Drive inputs, which processors may rewrite: ``position``, ``velocity``, ``target_position``,
``target_velocity`` and ``feedforward``. Untouched by processors: ``true_velocity``, and the whole
arrays ``sim_positions`` and ``sim_velocities``. ``output`` is the effort or duty so far.

A motor's circuit, at the joint: ``torque_constant`` [N·m/A], ``back_emf`` [V], ``circuit_resistance``
[Ω]. Once the supply is known: ``supply_voltage`` [V], ``motor_current`` [A, signed like effort] and
``supply_current`` [A, positive when drawn from the supply].

A battery's source for this tick: ``source_voltage`` [V] behind ``source_resistance`` [Ω], between
``floor`` and ``ceiling`` [V]. ``current`` [A] is positive when it discharges.

The rest have a value even where no law writes them, given in `DEFAULTS`.
"""

from __future__ import annotations

import math

from actuator_sim.actuators.bus.solve import UNLIMITED

DEFAULTS: dict[str, float | int] = {
    "status": 0,  # the watchdogs' bits, `flags.Status`
    "commanded": 1.0,  # 0 until there is a command; it passes through delays with the targets
    "continuous_joint": 0.0,  # 1 where positions that differ by whole turns are the same place
    "aiming": 1.0,  # 0 while there is no position target
    "integrating": 1.0,  # 0 while an integrator must stay empty
    "driving": 1.0,  # 0 while the driver is off: an open circuit
    "engagement": 1.0,  # share of the requested current that flows, 0 to 1
    "current_limit": UNLIMITED,  # the motor's own bound on its current [A]
    "drag_current": 0.0,  # a motor's losses: see motors/shaft.py
    "backdrive_gain": 0.0,
    "current_low": -UNLIMITED,  # the driver's current window [A]
    "current_high": UNLIMITED,
    "window_voltage": 0.0,  # the window acts only above this supply voltage [V]
    "duty_low": -1.0,
    "duty_high": 1.0,
    "motor_current": 0.0,
    "supply_current": 0.0,
    "motor_temperature": math.nan,  # winding [°C]
    "time_scale": 1.0,  # how much faster than dt charge and heat move
    "charge_level": math.nan,  # a battery's state of charge, 0 to 1
    "capacity": math.nan,  # its charge when full [Ah]
    "cell_temperature": math.nan,  # [°C]
    "cells": 1.0,  # cells in series
}
