"""Publishes the loop's health on ``/diagnostics``, and logs its changes."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable

from rclpy.node import Node

from actuator_sim.loop.findings import ERROR, OK, Finding, Problem
from actuator_sim.loop.health import Health
from actuator_sim.loop.limits import RESET
from actuator_sim.loop.topics import DIAGNOSTICS
from actuator_sim.loop.wire import StatusEntry, statuses_message
from actuator_sim.ros.endpoints import advertise
from actuator_sim.ros.waiting import raw_publisher

_PERIOD = 1_000_000_000  # ns
_LOG_PERIOD = 5_000_000_000  # between two log lines about one status, unless its level has risen


class Diagnostics:
    """Publishes once a second of wall time, and when a level changes or something trips."""

    def __init__(self, node: Node, health: Health, wall: int) -> None:
        self._node, self._health = node, health
        self._send = raw_publisher(advertise(node, DIAGNOSTICS))
        self._due, self._quiet_until = wall, wall + 3 * _PERIOD  # waiting is normal while peers are being discovered
        self._signature: Hashable = None
        self._levels: list[int] = []
        self._logged: dict[str, tuple[int, str, int]] = {}
        self._trips_logged: dict[str, tuple[int, int, int]] = {}

    def update(self, wall: int, pause: Callable[[], int]) -> None:
        """Publish if that is due by the steady ``wall``. ``pause`` lets the loop tick, and returns its time [ns]."""
        signature, periodic = self._health.signature(), wall >= self._due
        if not periodic and signature == self._signature:
            return
        now = pause()
        self._signature = signature
        if periodic:
            self._due = wall + _PERIOD
        findings = self._health.close_period(now) if periodic else self._health.findings()
        pause()
        levels = [finding.level for finding in findings]
        tripped = [self._log_trip(cause, *trip, wall) for one in findings for cause, trip in one.trips.items()]
        if periodic or levels != self._levels or any(tripped):
            self._levels = levels
            self._publish(findings, now)
            for finding in findings:
                self._log(finding, wall)

    def _publish(self, findings: list[Finding], now: int) -> None:
        owner = self._node.get_fully_qualified_name()
        statuses = [
            StatusEntry(one.level, f"{owner[1:]}: {one.name}", one.message, list(one.values.items()), owner)
            for one in findings
        ]
        self._send(statuses_message(now, statuses))

    def _log_trip(self, cause: str, count: int, problem: Problem, wall: int) -> bool:
        """Log a new trip, unless it is only a driver that keeps restarting. Return whether it was logged."""
        (level, text), (counted, before, when) = problem, self._trips_logged.get(cause, (0, OK, -_LOG_PERIOD))
        if level <= before and (count == counted or (RESET not in text and wall < when + _LOG_PERIOD)):
            return False
        self._trips_logged[cause] = count, level, wall
        call = f"ros2 service call {self._node.get_fully_qualified_name()}/reset std_srvs/srv/Trigger"
        self._write(level, f"actuators: {text}{f'. To reset: {call}' if RESET in text else ''}")
        return True

    def _log(self, finding: Finding, wall: int) -> None:
        if finding.trips:  # they have their own lines
            trips = [problem for _, problem in finding.trips.values()]
            finding = Finding(finding.name, problems=[one for one in finding.problems if one not in trips])
            if not finding.level:
                level, _, when = self._logged.get(finding.name, (OK, "", -_LOG_PERIOD))
                self._logged[finding.name] = level, "tripped", when  # so that the log says when all is well again
                return
        level, gist, when = self._logged.get(finding.name, (OK, "", -_LOG_PERIOD))
        new_gist = re.sub(r"\b\d+\b", "", finding.message) if finding.level else ""
        early = finding.level < ERROR and wall < self._quiet_until and finding.message.startswith("waiting")
        if new_gist == gist or early or (finding.level <= level and wall < when + _LOG_PERIOD):
            return
        self._logged[finding.name] = finding.level, new_gist, wall
        self._write(finding.level, f"{finding.name}: {finding.message}")

    def _write(self, level: int, text: str) -> None:
        logger = self._node.get_logger()
        # rclpy ties a severity to each line of source.
        if level == OK:
            logger.info(text)
        elif level == ERROR:
            logger.error(text)
        else:
            logger.warning(text)
