"""Answers "why is my robot limp?" from a loop's state."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import partial, reduce
from operator import or_

import numpy as np

from actuator_sim.actuators.trip_statistics import ANY_TRIP
from actuator_sim.errors import counted
from actuator_sim.flags import CUTOFF_NAMES, Limit
from actuator_sim.loop.bus_rise import RiseWatch
from actuator_sim.loop.findings import ERROR, WARN, Finding, Pause, Problem, joint_list, no_pause
from actuator_sim.loop.input_health import InputHealth
from actuator_sim.loop.limits import limit_problem
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.oscillation import Oscillation, OscillationWatch
from actuator_sim.loop.pass_through_health import pass_through_finding
from actuator_sim.pipeline.bus_rise import RISE_ADVICE
from actuator_sim.pipeline.trips import fed_joints, knows_its_levels

_SHAKING_PERIODS = 5  # for which an instability stays named, since a cut-off that it causes interrupts it
_OF_PERIOD = "deepest_dip", "first_cause", "floored"


class Health:
    """`findings` describes the time since the last `close_period`.

    ``describe`` turns an input's name into words for the user: its topic, and whether anything publishes on it.
    ``topic_problems`` returns what only the ROS graph shows.
    """

    def __init__(
        self,
        loop: Loop,
        describe: Callable[[str], str] = str,
        topic_problems: Callable[[], list[Problem]] = list,
        pause: Pause = no_pause,
    ) -> None:
        self._loop, self._pipeline, self._joints = loop, loop.pipeline, loop.pipeline.joint_names
        self._names, self._pause = partial(joint_list, self._joints), pause
        self.inputs = InputHealth(loop, describe, topic_problems)
        self.oscillation = OscillationWatch(loop.pipeline, pause)
        self.busy = self.longest = self.timed = 0
        """The time [ns] that ticks have taken in this period, the longest, and how many were timed."""
        self.freezes = self.failsafes_lost = 0
        """How often in this period the failsafe has stood in for the node, and has had to be started again."""
        self._began: tuple[int, int] | None = None
        self._skipped = self._gaps = self._jumps = self._shaking_for = 0
        self._shaking: Oscillation | None = None
        self._unsettled = False
        self._refused, self._period = loop.pipeline.script.refused, loop.pipeline.statistics.since_diagnostics
        self._period.clear()
        self._total, config = loop.pipeline.statistics.total, loop.pipeline.config
        self._fed, self._rise = fed_joints(config), RiseWatch(loop.pipeline)
        self._knows_levels = [knows_its_levels(config, battery.name) for battery in config.batteries]
        self._rate: float | None = None
        self._faults: tuple[int, dict[str, list[str]]] = (-1, {})

    def signature(self) -> Hashable:
        """Take a look, which is due several times a period, and return something that changes when a level may have."""
        loop, causes = self._loop, reduce(or_, self._period.field("joint", "causes")[0].tolist(), 0)
        if shaking := self.oscillation.check(go_on=bool(causes)):
            self._shaking, self._shaking_for = shaking, _SHAKING_PERIODS
        if causes:
            self.oscillation.watch()
        self._rise.look()
        packs = self._pipeline.outputs.cutoff[0].tobytes(), self._period.field("battery", "floored").tobytes()
        ramps = self._unsettled and np.digitize(self._pipeline.engagement(), (0, 1e-30, 1)).tobytes()
        flags = bool(causes & ~Limit.EFFORT), ramps, self._pipeline.live.changes, self.freezes, self.failsafes_lost
        timing = loop.gaps > self._gaps, loop.jumps > self._jumps, loop.skipped > self._skipped, bool(self._shaking)
        trips: Hashable = (
            causes & ANY_TRIP,
            self._pipeline.outputs.trips.tobytes(),
            self._pipeline.outputs.latched.tobytes(),
        )
        trips = trips if self._joints else tuple(self._rebooting())
        held = loop.pass_through and (loop.pass_through.following.tobytes(), bool(loop.pass_through.level.min() < 1))
        return self.inputs.signature(), packs, trips, flags, timing, held, len(self._refused)

    def note_tick(self, nanoseconds: int) -> None:
        """Count a tick that took this long."""
        self.busy += nanoseconds
        self.timed += 1
        if nanoseconds > self.longest:
            self.longest = nanoseconds
        if self.oscillation.wanted:
            self.oscillation.record()

    def close_period(self, now: int) -> list[Finding]:
        """Return the findings of the period that ends at ``now`` [ns on the node's clock], and begin the next."""
        loop = self._loop
        self.oscillation.watch()
        whole = self._began is not None and now > self._began[0] and not loop.heard.silent
        self._rate = (loop.ticks - self._began[1]) * 1e9 / (now - self._began[0]) if whole and self._began else None
        self._began = (now, loop.ticks) if loop.started and not loop.heard.silent else None
        of_inputs = self.inputs.finding()
        self.inputs.close_period(self._pause)
        self._pause()  # the last one, since what a tick added between reading and clearing would be lost
        findings = [of_inputs, *self._findings_of_ticks()]
        self._skipped, self._gaps, self._jumps = loop.skipped, loop.gaps, loop.jumps
        self._shaking_for -= 1
        self._shaking = self._shaking if self._shaking_for > 0 else None
        self._rise.close_period()
        self._period.clear()
        self.busy = self.longest = self.timed = self.freezes = self.failsafes_lost = 0
        return findings

    def findings(self) -> list[Finding]:
        """Return the state of the inputs, the loop, the actuators and each battery."""
        of_inputs = self.inputs.finding()
        self._pause()
        return [of_inputs, *self._findings_of_ticks()]

    def _findings_of_ticks(self) -> list[Finding]:
        found = [self._timing(), *([self._actuators()] if len(self._joints) else [])]
        if self._loop.pass_through:
            found.append(pass_through_finding(self._loop, self._loop.pass_through))
        return [*found, *(self._battery(number) for number in range(len(self._pipeline.battery_names)))]

    def _timing(self) -> Finding:
        loop, rate, finding = self._loop, self._rate, Finding("loop")
        finding.values = {
            "device": str(self._pipeline.device),
            "tick rate [Hz]": "unknown" if rate is None else f"{rate:.1f}",
            "expected rate [Hz]": f"{loop.settings.rate:g}",
            "ticks": str(loop.ticks),
            "states skipped": str(loop.skipped),
            "mean tick time [us]": f"{self.busy / max(self.timed, 1) / 1e3:.0f}",
            "longest tick time [us]": f"{self.longest / 1e3:.0f}",
        }
        if rate is not None and rate < 0.8 * loop.settings.rate - 1:
            finding.problems.append((WARN, f"ticking at {rate:.0f} Hz, under 'rate' ({loop.settings.rate:g} Hz)"))
        if skipped := loop.skipped - self._skipped:
            finding.problems.append((WARN, f"overloaded: skipped {counted(skipped, 'state')} for newer ones"))
        if gaps := loop.gaps - self._gaps:
            finding.problems.append((WARN, f"{counted(gaps, 'step')} longer than state_timeout, with drivers off"))
        if jumps := loop.jumps - self._jumps:
            finding.problems.append((WARN, f"time jumped back {counted(jumps, 'time')}"))
        if self.freezes:
            what = "stopped the robot" if loop.pass_through else "ended the efforts"
            finding.problems.append((ERROR, f"the node froze, and its failsafe {what} meanwhile"))
        if self.failsafes_lost:
            finding.problems.append((WARN, "the failsafe process had died, and is being started again"))
        finding.problems += [(ERROR, f"the script's change was refused: {reason}") for reason in self._refused[:3]]
        if self._shaking:
            finding.problems.append((ERROR, self._shaking.advice()))
        return finding

    def _actuators(self) -> Finding:
        finding = Finding("actuators")
        limits = self._period.field("joint", "causes")[0]
        outputs, counts = self._pipeline.outputs, self._total.field("cause trips", "cause_count")[0]
        limits = limits | outputs.trips[0] | outputs.latched[0]  # these last even while no tick comes
        for bit, cause in self._pipeline.config.causes.items():
            finding.values[f"limited by {cause}"] = self._names(limits & bit)
            if (limits & bit).any():
                finding.problems.append(problem := limit_problem(self._pipeline, bit, limits & bit != 0))
                if bit & ANY_TRIP:
                    finding.trips[cause] = int(counts[bit.bit_length() - 1]), problem
        finding.values["trips"] = str(counts.sum())
        engagement = self._pipeline.engagement()[0]
        self._unsettled = bool((engagement < 1).any())
        if (latched := (engagement < 0) & (outputs.latched[0] == 0)).any():
            finding.problems.append((ERROR, f"latched off until ~/reset: {self._names(latched)}"))
        if (ramping := (engagement > 0) & (engagement < 1)).any():
            finding.problems.append((WARN, f"ramping back: {self._names(ramping)}"))
        temperatures = self._pipeline.outputs.motor_temperature[0]
        if not np.isnan(temperatures).all():
            hottest = int(np.nanargmax(temperatures))
            finding.values["hottest motor [degC]"] = f"{temperatures[hottest]:.1f} ({self._joints[hottest]})"
        finding.problems += self._fault_problems("actuators.")
        return finding

    def _battery(self, number: int) -> Finding:
        name, outputs = self._pipeline.battery_names[number], self._pipeline.outputs
        finding = Finding(f"battery {name}")
        dip, tripped, floored = (self._period.field("battery", key)[0, number] for key in _OF_PERIOD)
        voltage = float(outputs.voltage[0, number])
        lowest = min(float(dip), voltage)
        finding.values = {
            "voltage [V]": f"{voltage:.3f}",
            "lowest voltage [V]": f"{lowest:.3f}",
            "discharge current [A]": f"{outputs.current[0, number]:.3f}",
            "state of charge": f"{outputs.state_of_charge[0, number]:.4f}",
            "temperature [degC]": f"{outputs.temperature[0, number]:.1f}",
            "cut-offs": str(self._total.field("battery", "cutoffs")[0, number]),
        }
        if self._pipeline.config.batteries[number].brake:
            finding.values["brake power [W]"] = f"{outputs.brake_power[0, number]:.1f}"
        causes = self._period.field("joint", "causes")[0, self._fed[number]]
        if cutoff := outputs.cutoff[0, number]:
            finding.problems.append((ERROR, f"cut off: {CUTOFF_NAMES[cutoff]}"))
        elif not (tripped or self._knows_levels[number] or (causes & Limit.UNDERVOLTAGE).any()):
            rest = float(self._pipeline.layout.arrays["rest_voltage"].numpy()[number])
            if lowest < rest / 2:
                collapse = f"the bus fell to {lowest:.1f} V, under half of its {rest:.1f} V at rest"
                finding.problems.append((WARN, f"{collapse}: real drivers and computers would have dropped out"))
        if peak := self._rise.risen_to(number):
            finding.problems.append((WARN, f"the bus rose to {peak:.1f} V, far above its source: {RISE_ADVICE}"))
        if self._loop.settings.shadow and self._total.field("joint trips", "holding")[0, self._fed[number]].any():
            finding.problems.append(
                (WARN, "tripped drivers draw nothing while the robot runs on, so it reads too full")
            )
        if not self._joints and self._rebooting()[number]:  # where there are joints, their status says so
            finding.problems.append((ERROR, "the computer has reset, and has yet to boot"))
        if floored:
            finding.problems.append((WARN, "min_voltage holds the voltage up: a real pack would have sagged further"))
        finding.problems += self._fault_problems(f"batteries.{name}.")
        return finding

    def _rebooting(self) -> list[int]:
        return list(self._pipeline.layout.arrays["rebooting"].numpy())

    def _fault_problems(self, prefix: str) -> Iterator[tuple[int, str]]:
        live, config = self._pipeline.live, self._pipeline.config
        if self._faults[0] != live.changes:
            active = {}
            for part in (*(group.faults for group in config.groups), *(pack.faults for pack in config.batteries)):
                for name in (f"{part.block.path}.{key}" for key in part.block.kind.PARAMETERS):
                    if any(values := live.get(name)[0].tolist()):
                        joints = [joint for joint, value in zip(part.block.joints, values, strict=False) if value]
                        active[name] = joints or ["on" if values[0] is True else f"{values[0]:g}"]
            self._faults = live.changes, active
        for name, where in self._faults[1].items():
            if name.startswith(prefix):
                yield WARN, f"fault {name.rpartition('.')[2]}: {', '.join(where):.300}"
