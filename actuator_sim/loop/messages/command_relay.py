"""Passes a controller's commands on to its robot, with the emulated effort or correction."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from actuator_sim.flags import SILENCED, Status
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.messages.command_edits import CommandEdits, command_editor
from actuator_sim.loop.messages.decoder import MappedDecoder
from actuator_sim.loop.messages.definitions import FittedMessage
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import Topic

_UNKNOWN_DEMAND = SILENCED | Status.DAMP
_LONGEST_STEP = 0.02  # s of a ramp in one tick, so that the step which ends a silence does not use it up
_WRONG_SUM = 'a wrong checksum, for which the robot would ignore it (to take those, set messages.commands.checksum: "")'


class CommandRelay(TopicReader):
    """Reads the controller's commands for a loop. Call `on_tick` after each tick, and ``send`` gets the robot's.

    ``keep`` is given each command that is taken, before anything is made of it.
    """

    def __init__(
        self,
        topic: Topic,
        loop: Loop,
        fitted: FittedMessage,
        send: Callable[[bytes], None],
        keep: Callable[[bytes], None],
    ) -> None:
        settings, pipeline, outputs = loop.settings, loop.pipeline, loop.pipeline.outputs
        super().__init__(topic, loop, MappedDecoder(fitted, settings.joints).decode)
        self._edit, self._send, self._keep = command_editor(fitted, settings.joints).load, send, keep
        self._total, self._settings, self._dt = settings.effort_output == "total", settings, pipeline.inputs.dt[0]
        self._effort, self._demand, self._status = (
            outputs.effort[0],
            outputs.demanded_effort[0],
            pipeline.inputs.status[0],
        )
        self._trips, self._cutoffs, self._feeders = (
            outputs.trips[0],
            outputs.cutoff[0],
            np.array(pipeline.config.feeders()),
        )
        self._signs = [array.data for array in (self._status, self._trips, self._cutoffs)]
        self._all_well = bytes(sum(sign.nbytes for sign in self._signs))
        self._command = b""
        self._unsent = self._lapsed = False
        self._engagement = 1.0
        """From 0, where the robot only damps, to 1, where it follows its controller."""
        self._cuts = np.zeros_like(self._effort)
        """The last correction as a share of each joint's own effort: -1 to 0, or NaN where that was none."""

    def read(self, data: bytes, now: int) -> None:
        """Take a command. One that the loop or the robot would not take is counted, and not passed on."""
        try:
            if data != self._command or self._lapsed:
                checksum = self._edit(data).checksum
                if checksum and not checksum.is_right():
                    raise BadMessage(_WRONG_SUM)
            self._deliver(self.decode(data), now)
        except BadMessage as cause:
            self._loop.drop(self.topic.tail, cause)
            return
        self._keep(data)
        self._command, self._unsent, self._lapsed = data, True, False

    def on_tick(self) -> None:
        """Send the latest command, with what the last tick gave."""
        if not self._command:
            return
        watchdog, fresh = self._loop.commands.watchdog, True
        if watchdog.silent == watchdog.everything != watchdog.unheard and not self._lapsed:
            self._lapse()
            fresh = False
        if self._engagement < 1 and not (self._lapsed and self._settings.on_command_timeout != "hold"):
            self._engagement = min(self._engagement + self._ramp_step(), 1.0)
        self._pass_on(fresh)

    def between_ticks(self) -> None:
        """Send a command for which no tick is coming, because states are late or have not begun."""
        if self._unsent and not (self._loop.started and self._loop.on_clock):
            self._pass_on(fresh=False)

    def interrupt(self) -> None:
        """Learn that the robot has been left damping, from which it must ramp back."""
        self._engagement = 0.0

    def _ramp_step(self) -> float:
        settings = self._settings
        step = min(float(self._dt[0]), max(_LONGEST_STEP, 1 / settings.rate))
        return step / settings.engage_time if settings.engage_time else 1.0

    def _pass_on(self, fresh: bool) -> None:
        edits, self._unsent = self._edit(self._command), False
        if not self._total:
            self._correct(edits, fresh)
        if self._engagement < 1:
            edits.blend_with_damping(self._engagement)
        if self._total:
            edits.set_efforts(self._effort)
        self._send(edits.message())

    def _correct(self, edits: CommandEdits, fresh: bool) -> None:
        """Add the correction where it is for this command and the present state. Elsewhere it could push the joint.

        There the command is scaled down instead, as far as the last correction did, and that fades.
        """
        effort = self._effort
        if fresh and b"".join(self._signs) == self._all_well:
            np.divide(effort, self._demand, self._cuts)
            if np.count_nonzero(effort):
                edits.add_efforts(effort)
            return
        off = (self._trips != 0) | np.append(self._cutoffs != 0, False)[self._feeders]
        known = (self._status & _UNKNOWN_DEMAND == 0) & ~off & fresh
        faded = np.fmin(np.maximum(self._cuts, -1.0) + self._ramp_step() * fresh, 0.0)
        self._cuts[:] = np.where(off, -1.0, np.where(known, effort / self._demand, faded))
        edits.add_efforts(effort * known)
        edits.scale_joints(np.where(known, 1.0, 1.0 + self._cuts))

    def _lapse(self) -> None:
        """Do to every slot what ``on_command_timeout`` says: the robot's own watchdog hears no silence."""
        edits, action = self._edit(self._command), self._settings.on_command_timeout
        edits.blend_with_damping(0.0, ("effort", "kd") if action == "zero" else ("effort",))
        self._command, self._lapsed = edits.message(), True
        if action != "hold":
            self.interrupt()
        elif not self._total:  # the emulated drives must go on equalling the robot's
            self._loop.commands.store(self.decode(self._command))
