"""Sets each world's ``time_scale`` from pass to pass, and keeps the motors' heat true to the load meanwhile.

On a pack's quick clock, a winding would warm and cool with each pulse of load, which it really smooths. It would then
be too hot whenever it carries current. So once a motor has had time to settle, its heat capacities grow with the scale,
which leaves its mean temperature as it is.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.part_values import Home

_SETTLED = 6  # time constants

Values = NDArray[np.floating]


class TimeScales:
    """Takes the motors' present time constants for the true ones.

    It writes past `Pipeline.apply`, so that the parameters keep their true values.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        config, homes = pipeline.config, pipeline.live.homes
        self._packs = [homes(f"{battery.pack.block.path}.time_scale") for battery in config.batteries]
        self._lags: list[tuple[int, Home, Any, Values, Values]] = []
        for group in config.groups:
            if group.battery and group.motor and any(group.motor.column("winding_time_constant")):
                for home in homes(f"{group.motor.block.path}.winding_time_constant"):
                    self._add_motors(pipeline.battery_names.index(group.battery), home)

    def set(self, scales: Values, elapsed: Values) -> None:
        """Both have the shape (worlds, batteries). ``elapsed`` is the packs' time [s]."""
        for pack, homes in enumerate(self._packs):
            for home in homes:
                home.columns.write(home.member.part.time_scale, scales[:, [pack]])
        for pack, home, array, true, settling in self._lags:
            stretch = np.minimum(elapsed[:, [pack]] / (_SETTLED * settling), scales[:, [pack]])
            home.columns.write(array, true * np.maximum(stretch, 1))

    def _add_motors(self, pack: int, home: Home) -> None:
        part = home.member.part

        def read(key: str) -> Values:
            return home.columns.read(getattr(part, key))

        if getattr(part, "winding_time_constant", None) is None:
            return
        winding = read("winding_time_constant")
        settling = {"winding_time_constant": winding}
        if part.housing_time_constant is not None:
            winding = winding * (1 + read("housing_thermal_resistance") / read("winding_thermal_resistance"))
            settling = {"winding_time_constant": winding, "housing_time_constant": read("housing_time_constant")}
        if part.max_temperature is not None:
            settling["derating_time"] = winding
        self._lags += [(pack, home, getattr(part, key), read(key), time) for key, time in settling.items()]
