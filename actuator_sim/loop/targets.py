"""Which joint each value of a command is for. The node and the plant both go by this."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from actuator_sim.loop.routes import Array, BadMessage, JointArrays, Match, Plan, Router
from actuator_sim.loop.topics import FIELDS, GAINS


@dataclass(slots=True)
class CommandRoute:
    """``plans`` store the targets that are the bits of ``mask``: all joints' positions, then velocities, then efforts.

    ``match`` places the gains and custom inputs.
    """

    mask: int
    plans: list[Plan]
    match: Match


def check_held(name: str, values: Array) -> None:
    """Raise `BadMessage` unless these values will do for a gain or a custom input."""
    if name in GAINS and not (values.min() >= 0 and values.max() < 1e30):
        raise BadMessage("a gain is negative or not finite")
    if name not in GAINS and not abs(values).max() < 1e30:
        raise BadMessage("a value is not finite")


class CommandRouter(Router[CommandRoute]):
    """Routes commands into ``targets``, which has a row for each of `FIELDS`.

    ``interfaces`` has the ``command_interfaces`` of the joints that declare them; ``None`` if there is no such key.
    """

    def __init__(self, joints: Sequence[str], targets: Array, interfaces: Mapping[str, Collection[str]] | None) -> None:
        super().__init__(joints, self._route)
        self._targets, self._interfaces, self._may_declare = targets, interfaces or {}, interfaces is not None
        self.driven = {name: column for name, column in self.joints.items() if self._interfaces.get(name, FIELDS)}
        """The joints that take commands, with their columns."""

    def _route(self, command: JointArrays, names: list[str]) -> CommandRoute:
        if any(len(values) != len(names) for values in command.held.values()):
            raise BadMessage("an array's length differs from the number of names")
        everyone, mask = Match(names, self.driven), 0
        full = len(list(takewhile(lambda array: len(array) == len(names), command.arrays)))  # which may go in one copy
        plans = command.copiers(everyone, self._targets[:full]) if full else []
        for row, (field, array, target) in enumerate(zip(FIELDS, command.arrays, self._targets, strict=True)):
            if field not in command.values:
                continue
            mask |= everyone.mask << row * len(self.joints)
            short = 0 < len(array) != len(names)
            if row >= full:
                plans.append(everyone.copier(array[:0] if short else array, target))
            if short and everyone.mask:
                plans.append(Match(self._holders(names, field, len(array)), self.driven).copier(array, target))
        return CommandRoute(mask, plans, Match(names, self.joints))

    def _holders(self, names: list[str], field: str, count: int) -> list[str]:
        """Return whose values an array of ``count`` holds, with "" for those of other joints.

        ros2_control lists every joint by name, but in each array only those that have the interface.
        """
        open_names = [name for name in names if name not in self._interfaces]
        may_hold = [name for name in names if field in self._interfaces.get(name, FIELDS)]
        holders = [name for name in may_hold if name in self._interfaces]
        spare = count - len(holders)
        if spare in (0, len(open_names)):
            return may_hold if spare else holders
        if 0 < spare < len(open_names) and self.joints.keys().isdisjoint(open_names):
            if may_hold[: len(holders)] == holders:
                return holders + [""] * spare
            if may_hold[len(open_names) :] == holders:
                return [""] * spare + holders
        remedy = (
            "; for that, each named joint's group must declare command_interfaces to match, "
            "which is [] for a joint that takes no commands"
        )
        raise BadMessage(f"'{field}' has not one value a name{remedy * self._may_declare}")
