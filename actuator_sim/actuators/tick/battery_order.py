"""A battery's tick: every law, in the order in which it runs. Its `step`, `Model`, `Pipeline` and the fits run this.

To add a law, declare its results in `signals`, and list it in its phase below.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from actuator_sim.actuators import charger, pack, protection
from actuator_sim.actuators.bus import gradient, terminals, warm_start
from actuator_sim.actuators.faults import BatteryFaults
from actuator_sim.actuators.numeric import COUNT_TICK
from actuator_sim.actuators.tick.signals import Phase
from actuator_sim.codegen.steps import Barrier, Call, Copy, Law, Member, Stage, Step


@dataclass(frozen=True, kw_only=True)
class BatteryEmulation:
    """What a pipeline puts around a battery. Without ``faults``, the tick has no laws for them."""

    pack: Member
    charger: Member
    faults: Member | None = None
    own_step: Call | None = None
    """Steps a user's battery that shows nothing of itself but its last voltage."""
    statistics: Sequence[Step] = ()


class BatteryOrder:
    """``phases`` holds the steps. ``wiring`` has the ``actuator_start`` and ``actuators`` of the battery's motors.

    With ``same_tick`` the bus is solved in turns with them; without, the voltage follows from their currents.
    """

    def __init__(
        self, battery: Any, wiring: Member, same_tick: bool, emulation: BatteryEmulation | None = None
    ) -> None:
        self._battery, self._wiring, self._same_tick, self._around = battery, wiring, same_tick, emulation
        self.phases: dict[Phase, list[Step]] = {
            Phase.SOURCE: [*self._guarded_source(emulation)] if emulation else battery.source_steps(),
            Phase.BUS: [*self._charged_bus(emulation)] if emulation else [*self._bus()],
            Phase.ADVANCE: [*self._advance()],
        }
        self.steps = [step for steps in self.phases.values() for step in steps]

    def _guarded_source(self, around: BatteryEmulation) -> Iterator[Step]:
        """To the source that the bus sees, after faults; and to whether protection lets it be ``powered``."""
        yield from (Stage(COUNT_TICK), Stage(Copy("time_scale", "time_scale"), around.pack))
        yield from self._battery.report_steps()
        yield from [Stage(pack.LAST_VOLTAGE)] if around.own_step else self._battery.source_steps()
        yield Stage(pack.FINITE_LOAD)
        yield from self._faults(BatteryFaults.SOURCE, BatteryFaults.CIRCUIT)
        yield from (Stage(Copy("other_power", "load_power"), around.pack), Stage(charger.WEIGH_LOADS, around.charger))
        yield from (Stage(law, around.pack) for law in protection.GATE)
        yield from (Stage(Copy("rest_voltage", "source_voltage")), Stage(pack.NO_CURRENT))

    def _charged_bus(self, around: BatteryEmulation) -> Iterator[Step]:
        """The charger and, in turns with the joints, the solve; to the battery's ``current``."""
        if self._same_tick:
            yield from (Stage(warm_start.NO_TERMS), Barrier())
            yield from (Stage(charger.EXPECT_FROM_POWER), Stage(charger.CHARGE, around.charger))
            yield from (Stage(warm_start.STEP), Stage(warm_start.NO_TERMS), Barrier())
            yield from (Stage(warm_start.STEP), Barrier())
            yield from (Stage(warm_start.FINISH, self._wiring), Barrier())
        else:
            yield from (Barrier(), Stage(charger.EXPECT_FROM_CURRENT), Stage(charger.CHARGE, around.charger))
        yield from (Stage(pack.SHARE_LOAD), Stage(pack.RUN_OUT))

    def _bus(self) -> Iterator[Step]:
        """The library's solve, which has a gradient; to the battery's ``current``."""
        if self._same_tick:
            yield from (Stage(law, self._wiring) for law in (*gradient.SOLVE_BUS, terminals.DISTRIBUTE))
            if self._battery.advance_steps():
                yield from (Barrier(), Stage(terminals.SUM_CURRENTS, self._wiring))
        else:
            yield Stage(terminals.SUM_CURRENTS, self._wiring)

    def _advance(self) -> Iterator[Step]:
        """Move the state on, report it, and time what protection watches. Then the statistics."""
        around = self._around
        if around and around.own_step:
            yield from (around.own_step, Stage(pack.LAST_VOLTAGE), *self._faults(BatteryFaults.SOURCE))
        else:
            yield from self._battery.advance_steps()
        if not self._same_tick:
            yield Stage(terminals.TERMINAL_VOLTAGE)
            if not around:
                yield Stage(terminals.DISTRIBUTE, self._wiring)
        if around:
            yield from (Stage(pack.SWITCH), *self._battery.report_steps())
            yield from (Stage(law, around.pack) for law in protection.WATCH)
            yield from (Stage(charger.NOTE_MOTORS, around.charger), *around.statistics)

    def _faults(self, *laws: Law) -> list[Step]:
        return [Stage(law, self._around.faults) for law in laws] if self._around and self._around.faults else []
