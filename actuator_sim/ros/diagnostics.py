"""Publishes the loop's health on ``/diagnostics``, and logs its changes."""

from __future__ import annotations

import re
from collections.abc import Hashable

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from actuator_sim.loop.findings import ERROR, OK, Finding
from actuator_sim.loop.health import Health
from actuator_sim.loop.topics import DIAGNOSTICS
from actuator_sim.ros.endpoints import advertise

_PERIOD = 1_000_000_000  # ns
_LOG_PERIOD = 5_000_000_000  # between two log lines about one status, unless its level has risen


class Diagnostics:
    """Publishes once a second of wall time, and when a level changes."""

    def __init__(self, node: Node, health: Health, wall: int) -> None:
        self._node, self._health = node, health
        self._publisher = advertise(node, DIAGNOSTICS)
        self._due, self._quiet_until = wall, wall + 3 * _PERIOD  # waiting is normal while peers are being discovered
        self._signature: Hashable = None
        self._levels: list[int] = []
        self._logged: dict[str, tuple[int, str, int]] = {}

    def update(self, now: int, wall: int) -> None:
        """Publish if that is due. ``now`` is the node's time and ``wall`` a steady one [ns]."""
        signature, periodic = self._health.signature(), wall >= self._due
        if not periodic and signature == self._signature:
            return
        self._signature = signature
        if periodic:
            self._due = wall + _PERIOD
        findings = self._health.close_period(now) if periodic else self._health.findings()
        levels = [finding.level for finding in findings]
        if periodic or levels != self._levels:
            self._levels = levels
            self._publish(findings, now)
            for finding in findings:
                self._log(finding, wall)

    def _publish(self, findings: list[Finding], now: int) -> None:
        message, owner = DiagnosticArray(), self._node.get_fully_qualified_name()
        message.header.stamp = Time(sec=now // _PERIOD, nanosec=now % _PERIOD)
        message.status = [
            DiagnosticStatus(
                level=bytes([finding.level]),
                name=f"{owner[1:]}: {finding.name}",
                message=finding.message,
                hardware_id=owner,
                values=[KeyValue(key=key, value=value) for key, value in finding.values.items()],
            )
            for finding in findings
        ]
        self._publisher.publish(message)

    def _log(self, finding: Finding, wall: int) -> None:
        level, gist, when = self._logged.get(finding.name, (OK, "", -_LOG_PERIOD))
        new_gist = re.sub(r"\b\d+\b", "", finding.message) if finding.level else ""
        early = finding.level < ERROR and wall < self._quiet_until and finding.message.startswith("waiting")
        if new_gist == gist or early or (finding.level <= level and wall < when + _LOG_PERIOD):
            return
        self._logged[finding.name] = finding.level, new_gist, wall
        logger, text = self._node.get_logger(), f"{finding.name}: {finding.message}"
        # rclpy ties a severity to each line of source.
        if finding.level == OK:
            logger.info(text)
        elif finding.level == ERROR:
            logger.error(text)
        else:
            logger.warning(text)
