"""``--find``: which values of one key pass, from few runs. Passing need not be monotonic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from actuator_sim.offline.variants import Number

SCAN = 10
"""The points of the first round, both ends among them."""
_AROUND = 2
"""The steps that are tried on each side of a change: a walker that barely copes passes and fails by turns."""
_BY_KIND = ("fall", "diverged", "controller")  # whose causes differ by chance


class Probe(NamedTuple):
    """One run's first failure. All three are ``None`` if it passed."""

    cause: str | None = None
    time: float | None = None
    kind: str | None = None

    @property
    def passed(self) -> bool:
        return self.kind is None

    @property
    def reason(self) -> str | None:
        """What is equal among runs that end alike."""
        return self.kind if self.kind in _BY_KIND else self.cause


class Search:
    """The search of one variant among ``values``, which rise. Run what is `wanted`, and `add` it, until nothing is.

    After the scan, every value between two neighbours that differ is tried. That takes one round where halving would
    take four, and sees all that a full grid sees there. Two failures differ if their causes do: a range that passes
    often lies between "too little" and "too much".
    """

    def __init__(self, values: Sequence[Number]) -> None:
        self._values, self._probes = values, dict[int, Probe]()
        self._warnings = {passed: dict[str, None]() for passed in (True, False)}

    def wanted(self) -> list[int]:
        """Return the places in ``values`` that the next round must run."""
        probes, last = self._probes, len(self._values) - 1
        wanted = {round(last * number / (SCAN - 1)) for number in range(SCAN)}
        for low, high in pairwise(sorted(probes)):
            if probes[low].reason != probes[high].reason:
                wanted.update(range(low, high))
            if high == low + 1 and probes[low].passed != probes[high].passed:
                wanted.update(range(max(0, low - _AROUND), min(last, high + _AROUND) + 1))
        return sorted(wanted - probes.keys())

    def add(self, place: int, result: Mapping[str, Any]) -> None:
        """Take the result of the run with the value at this place."""
        first = result["failures"][:1]
        self._probes[place] = Probe(*(one[key] for one in first for key in Probe._fields))
        self._warnings[not first] |= dict.fromkeys(result["warnings"])

    def figures(self) -> dict[str, Any]:
        """Return the variant's entry in the JSON. It has ``passed`` if any value has."""
        tried = [(self._values[place], probe) for place, probe in sorted(self._probes.items())]
        passes = [value for value, probe in tried if probe.passed]
        ranges: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
        for passed, group in groupby(tried, lambda one: one[1].passed):
            values, probes = zip(*group, strict=True)
            causes = {} if passed else {"causes": list(dict.fromkeys(probe.cause for probe in probes))}
            ranges[passed].append({"low": values[0], "high": values[-1], **causes})
        failures = [] if passes else list({probe.cause: probe._asdict() for _, probe in tried}.values())
        return {
            "passed": bool(passes),
            "failures": failures,
            "lowest_pass": min(passes, default=None),
            "highest_pass": max(passes, default=None),
            "passing_ranges": ranges[True],
            "failing_ranges": ranges[False],
            "probes": [{"value": value, "passed": probe.passed, **probe._asdict()} for value, probe in tried],
            "warnings": list(self._warnings[bool(passes)]),  # of the runs that the answer rests on
        }
