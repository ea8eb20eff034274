"""What a run comes to: its figures for each world."""

from __future__ import annotations

import math
from collections.abc import Iterator, KeysView
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.errors import counted, suggest
from actuator_sim.flags import CUTOFF_NAMES
from actuator_sim.pipeline.bus_rise import RISE_ADVICE, rise_levels
from actuator_sim.pipeline.ends import Ends, ends_within_run
from actuator_sim.pipeline.figure_arrays import Figures, by_column, known, named, numbers, of_each_world, of_some_worlds
from actuator_sim.pipeline.trip_summary import TripSummary
from actuator_sim.pipeline.trips import knows_its_levels
from actuator_sim.pipeline.worlds import Ids
from actuator_sim.report.output import table_text

if TYPE_CHECKING:
    from actuator_sim.pipeline.pipeline import Pipeline

__all__ = ["Figures", "Summary"]

_AT_ONCE = 64  # worlds whose figures become plain values together


class Summary:
    """What `Pipeline.summary` returns: the figures of each chosen world. Units are s, Wh, Ah, A, V, N·m, °C.

    ``summary[3]`` is the fourth of these worlds' figures, as in JSON. ``summary["duration"]`` and
    ``summary["batteries"]["main"]["energy_wh"]`` are arrays with an entry a world, and NaN where JSON has null.
    """

    def __init__(self, pipeline: Pipeline, ids: Ids = None) -> None:
        rows, total = slice(None) if ids is None else ids, pipeline.statistics.total
        self._config, self._joint_names, self._names = pipeline.config, pipeline.joint_names, pipeline.battery_names
        self._charges, self._trips = known(pipeline.outputs.state_of_charge[rows]), TripSummary(pipeline, ids)
        self._joints, self._packs, self._worlds = (total.read(owner, ids) for owner in ("joint", "battery", "world"))
        self._ran_away = self._packs["highest_voltage"] > rise_levels(pipeline)[rows]
        self._knows_levels = [knows_its_levels(pipeline.config, name) for name in pipeline.battery_names]
        self._arrays = self._figures(ends_within_run(pipeline, ids))
        self._by_ends: tuple[Ends | None, Figures] = None, self._arrays
        self._unread: dict[int, Figures] = {}

    def __len__(self) -> int:
        return len(self._charges)

    def __iter__(self) -> Iterator[Figures]:
        return map(self.figures, range(len(self)))

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __getitem__(self, key: int | str) -> Any:
        if not isinstance(key, str):
            return self.figures(range(len(self))[key])
        if key not in self._arrays:
            raise KeyError(f"{key} is not a figure. {suggest(key, self._arrays)}")
        return self._arrays[key]

    def __repr__(self) -> str:
        rows = [
            [path, *(f"{figure:.4g}" for figure in (values.min(), values.mean(), values.max()))]
            for path, values in numbers(self._arrays)
            if not path.startswith("joints/")
        ]
        return table_text([[counted(len(self), "world"), "least", "mean", "most"], *rows])

    def keys(self) -> KeysView[str]:
        """Return the figures' names."""
        return self._arrays.keys()

    def means(self) -> dict[str, float]:
        """Return each number's mean over the worlds that have it, by a path such as ``batteries/main/energy_wh``."""
        return {path: float(values.mean()) for path, values in numbers(self._arrays)}

    def figures(self, world: int, ends: Ends | None = None) -> Figures:
        """Return one world's figures: of the whole robot, of each battery and of each joint. Some may be ``None``.

        Without ``ends``, a pack has a run time only if it has ended within the run.
        """
        if ends is not self._by_ends[0]:
            self._by_ends, self._unread = (ends, self._figures(ends) if ends else self._arrays), {}
        if world not in self._unread:
            some = range(len(self))[world : world + _AT_ONCE]
            arrays = of_some_worlds(self._by_ends[1], slice(some.start, some.stop))
            self._unread = dict(zip(some, of_each_world(arrays, len(some)), strict=True))
        return self._unread.pop(world)

    def warnings(self, world: int) -> list[str]:
        """Return where one world's packs gave or took more than real ones could have."""
        found = []
        for number, name in enumerate(self._names):
            if self._packs["floor_time"][world, number]:
                found.append(f"min_voltage held {name} up: a real pack would have sagged further")
            sagged = self._packs["deepest_sag"][world, number] > 0.5
            if sagged and not self._knows_levels[number] and not self._trips.browned_out[world, number]:
                found.append(f"{name} fell under half of its voltage at rest: real drivers would have dropped out")
            if self._ran_away[world, number]:
                found.append(f"the bus of {name} rose far above its source: {RISE_ADVICE}")
        return found

    def _figures(self, ends: Ends) -> Figures:
        joints, duration = self._joints, self._worlds["duration"]
        span, hottest = np.where(duration > 0, duration, 1), known(joints["hottest"].max(axis=1, initial=-math.inf))
        motor = np.where(np.isnan(hottest), -1, joints["hottest"].argmax(axis=1) if self._joint_names else -1)
        of_joints = {
            "limited_share": joints["limited_time"] / span,
            "limited_by": self._causes(joints["causes"]),
            "peak_demand": joints["peak_demand"].astype(float),
            "voltage_headroom": known(joints["least_headroom"]),
            "peak_temperature": known(joints["hottest"]),
        }
        return {
            "duration": duration[:, 0],
            "limited_share": (self._worlds["limited_time"] / span)[:, 0],
            "limited_by": self._causes(np.bitwise_or.reduce(joints["causes"], axis=1, initial=0)),
            "first_limited_time": known(self._worlds["first_limited"][:, 0]),
            **self._trips.worlds(),
            "voltage_headroom": known(joints["least_headroom"].min(axis=1, initial=math.inf)),
            "hottest_motor": named(motor, [*self._joint_names, None].__getitem__),
            "hottest_temperature": hottest,
            "batteries": by_column(self._names, self._batteries(span, ends)),
            "joints": by_column(self._joint_names, of_joints | self._trips.joints()),
        }

    def _causes(self, bits: NDArray[Any]) -> NDArray[np.object_]:
        return named(bits, lambda code: [name for bit, name in self._config.causes.items() if code & bit])

    def _batteries(self, span: NDArray[np.float64], ends: Ends) -> Figures:
        sums, by_trip = self._packs, ends.trips != 0
        first_stop = named(
            ends.trips, lambda code: next((n for bit, n in self._config.causes.items() if code & bit), 0)
        )
        cause, ended = np.where(by_trip, first_stop, named(ends.cause, CUTOFF_NAMES.get)), by_trip | (ends.cause > 0)
        has_brake = np.array([battery.brake is not None for battery in self._config.batteries], bool)
        return {
            "energy_wh": sums["energy"] / 3600,
            "charge_ah": sums["charge"] / 3600,
            "mean_current": sums["charge"] / span,
            "peak_current": known(sums["peak_current"]),
            "lowest_voltage": self._trips.lowest_voltages(sums),
            "highest_voltage": known(sums["highest_voltage"], sums["highest_voltage"] != 0),
            "brake_energy_wh": known(sums["brake_energy"] / 3600, has_brake),
            "final_state_of_charge": self._charges,
            "run_time": known(ends.time, ended),
            "run_time_cause": cause,
            "run_ended_by_trip": by_trip,
            "run_time_more_than": known(ends.time, ~ended),
            "run_energy_wh": known(ends.energy / 3600, ended),
            "run_limited_time": known(ends.short),
            "run_limited_by": self._causes(ends.short_by),
            "cutoffs": sums["cutoffs"],
            "first_cutoff_time": known(sums["first_cutoff"]),
            "first_cutoff_cause": named(sums["first_cause"], CUTOFF_NAMES.get),
            "floor_time": sums["floor_time"],
            "bus_ran_away": self._ran_away,
            **self._trips.batteries(sums),
        }
