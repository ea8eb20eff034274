"""The robot's own drives on its bench supply, and the commands that make them act as the emulated ones do."""

from __future__ import annotations

import math

import numpy as np

from actuator_sim.actuators.drives.base import DriveOutputSpace
from actuator_sim.actuators.drives.pd import DrivePD
from actuator_sim.actuators.drives.velocity import DriveVelocity
from actuator_sim.actuators.input_processors.slew import InputProcessorSlew
from actuator_sim.actuators.pass_through import INTEGRAL, RESULTS
from actuator_sim.config.pass_through import GAIN_KEYS, bench_voltages, commanded_groups
from actuator_sim.config.schema import Group, Resolved
from actuator_sim.loop.routes import Array
from actuator_sim.pipeline import Pipeline


class BenchDrives:
    """A drive's output is ``gain``·error + ``constant`` − ``damping``·velocity, plus a speed loop's integral term.

    That is an effort or a duty. After `look`, the emulated drive acts as the robot's would with ``ratio`` times its
    output, kept from ``least`` to ``most``. ``measured`` is the output that the robot's reported effort stands for.
    Every array has a value for each joint.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, config, size = pipeline, pipeline.config, len(pipeline.joint_names)
        self._groups = [(one, np.isin(pipeline.joint_names, one.joints)) for one in commanded_groups(config)]
        self.bench_voltage, self.by_duty = np.full(size, math.nan), np.zeros(size, bool)
        for group, joints in self._groups:
            self.bench_voltage[joints] = bench_voltages(config, group)
            self.by_duty[joints] = group.output_space == DriveOutputSpace.DUTY
        views = pipeline.layout.buffer.views
        self.integral_input, self._results = views[INTEGRAL][0], [views[name][0] for name in RESULTS]
        self._rows = np.zeros((len(RESULTS), size))
        self._follows, self.supply, self.least, self.most, self.measured, self.slope = self._rows
        """``supply`` [V] is the motor's. ``slope`` is the output that an effort drive at full duty loses to 1 rad/s."""
        self._per_volt = np.where(self.by_duty, 1 / self.bench_voltage, 1.0)
        self._share, self._whole = self.by_duty * self._per_volt, 1.0 * ~self.by_duty
        self._cutoffs, self._feeders = pipeline.outputs.cutoff[0], np.array(config.feeders())
        self.ratio, self.on = np.ones(size), np.zeros(size, bool)
        """``on`` is false for a joint whose emulated driver is off, or that takes no commands."""
        self._read_parameters()

    @property
    def has_command(self) -> np.ndarray:
        """For each joint, whether a command had reached its emulated drive by the last tick."""
        return (self._follows >= 0) & (self.gain > 0)

    def look(self) -> None:
        """Take the results of the pipeline's last tick."""
        if self._changes != self._pipeline.live.changes:
            self._read_parameters()
        for row, result in zip(self._rows, self._results, strict=True):
            row[...] = result
        self._rows[2:5] *= self._per_volt
        self.ratio = self.supply * self._share + self._whole
        self.on = self._follows * self.gain > 0
        if any(self._cutoffs.data):  # also while a capacitor still holds the bus up
            self.on &= (self._cutoffs[self._feeders] == 0) | (self._feeders < 0)

    def _read_parameters(self) -> None:
        self._changes, size = self._pipeline.live.changes, len(self._pipeline.joint_names)
        self.gain, self.constant, self.damping, self.ki = np.zeros((4, size))
        self.most_integral, self.max_velocity = np.full((2, size), 1e30)
        """The bounds on a speed loop's integral term, and on how fast [rad/s] a servo moves its target."""
        self.anti_windup = np.zeros(size, bool)
        for group, joints in self._groups:
            self._read_group(group, joints)

    def _read_group(self, group: Group, joints: np.ndarray) -> None:
        def live(part: Resolved, key: str) -> Array:
            return np.asarray(self._pipeline.live.get(f"{part.block.path}.{key}")[0], float)

        drive, output = group.drive, self._pipeline.config.settings.command_output
        self.gain[joints] = math.prod(live(drive, key) for key in GAIN_KEYS[output][drive.block.kind])
        if drive.block.kind is DrivePD:
            self.constant[joints] = live(drive, "const_effort")
            self.damping[joints] = live(drive, "kd") * (output == "position")
        if drive.block.kind is DriveVelocity:
            self.ki[joints], self.anti_windup[joints] = live(drive, "ki"), drive.column("anti_windup")
            self.most_integral[joints] = self.ki[joints] * np.minimum(live(drive, "integral_max"), 1e30)
        for part in group.input_processors:
            if part.block.kind is InputProcessorSlew:
                self.max_velocity[joints] = np.minimum(self.max_velocity[joints], live(part, "max_velocity"))
