"""The base of friction models."""

from __future__ import annotations

from actuator_sim.actuators.part import Part


class FrictionBase(Part):
    """Its laws come last in a tick and take from ``output`` what the gearbox loses, with the driver off too."""
