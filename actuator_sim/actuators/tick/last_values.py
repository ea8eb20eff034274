"""Keeps a signal from one tick to the next, for the laws that ask for it as ``last_NAME``."""

# No postponed annotations here: Warp must evaluate the types of closures where they are defined.

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import warp as wp

from actuator_sim.actuators.motors.heat import ROOM
from actuator_sim.actuators.part import Part
from actuator_sim.actuators.tick.signals import LAST, SIGNALS, Phase
from actuator_sim.codegen.steps import Field, Law, Member, Stage, warp_type


@cache
def _laws(dtype: Any) -> tuple[Law, Law]:
    @wp.func
    def recall(kept: dtype, known: int, first: dtype) -> dtype:
        return wp.where(known != 0, kept, first)

    @wp.func
    def keep(kept: dtype, known: int, value: dtype, ticks: int) -> tuple[dtype, int]:
        return wp.where(ticks != 0, value, kept), known | ticks

    return Law(recall, "value"), Law(keep, "kept", "known")


class LastValue(Part):
    """One signal's last value. ``asked_by`` is the class and law that read it, for messages.

    Before the first tick, an input or the supply voltage is the present one, a motor has its initial temperature,
    and any other signal has its default, or 0.
    """

    def __init__(self, signal: str, motor: Any, asked_by: str) -> None:
        declared = SIGNALS[signal]
        self.signal, self.asked_by, self._dtype = signal, asked_by, declared.dtype
        self._motor = motor if signal == "supply_voltage" else None
        if signal == "motor_temperature":
            initial = getattr(motor, "initial_temperature", None)
            self.first = ROOM if initial is None else initial
        elif declared.phase > Phase.INPUT and self._motor is None:
            self.first = declared.dtype(declared.default or 0)

    def state_fields(self) -> Mapping[str, Field]:
        return {"kept": Field(warp_type(self._dtype)), "known": Field(wp.int32)}

    def recall_stages(self, member: Member) -> list[Stage]:
        """Return the stages that give the last value, at the start of a tick."""
        present = f"first__{self.signal}" if self._motor else self.signal
        stage = Stage(_laws(self._dtype)[0], member, {"first": present}, {"value": LAST + self.signal})
        return (
            [replace(self._motor.supply_stage(), written_as={self.signal: present}), stage] if self._motor else [stage]
        )

    def keep_stage(self, member: Member) -> Stage:
        """Return the stage that keeps this tick's value, at its end."""
        return Stage(_laws(self._dtype)[1], member, {"value": self.signal})
