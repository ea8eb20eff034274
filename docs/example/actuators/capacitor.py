"""A bank of supercapacitors, as a battery made of laws."""

import warp as wp

from actuator_sim.actuators import BatteryBase, Field, Law, Parameter


@wp.func
def source(charge_used: float, full_voltage: float, farads: float, ohms: float) -> tuple[float, float, float, float]:
    return full_voltage - charge_used / farads, ohms, 0.0, wp.inf


@wp.func
def discharge(charge_used: float, current: float, time_scale: float, dt: float) -> float:
    return charge_used + current * time_scale * dt


class Capacitor(BatteryBase):
    PARAMETERS = {
        "full_voltage": Parameter("Voltage at the start.", "V", positive=True),
        "farads": Parameter("Capacitance.", "F", positive=True),
        "ohms": Parameter("Series resistance.", "Ω", 0.01, minimum=0),
    }
    STATE = {"charge_used": Field()}
    SOURCE = Law(source, "source_voltage", "source_resistance", "floor", "ceiling")
    LAW = Law(discharge, "charge_used")
