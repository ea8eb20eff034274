"""The arrays that a pipeline's joints and batteries share, and how each batch finds its entries in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike

from actuator_sim.actuators import pass_through
from actuator_sim.actuators.bus.load import Load
from actuator_sim.codegen.steps import Port, index_port
from actuator_sim.config.schema import Config
from actuator_sim.pipeline.buffers import Buffer, Reals, TickInputs, TickOutputs, shapes_of
from actuator_sim.pipeline.statistics import Statistics, statistics_shapes
from actuator_sim.pipeline.worlds import Columns

JOINT_SIGNALS = ("position", "velocity", "target_position", "target_velocity", "feedforward", "measured_effort")
"""The inputs that hold a number for each joint."""
BUS_SIGNALS = ("bus_voltage", "rest_voltage", "powered", "time_scale", "settled", "default_undervoltage")
"""What a battery tells its joints."""


@dataclass(frozen=True, kw_only=True)
class TickOptions:
    """What decides a tick's arrays and laws, beside the set-up. `Pipeline` explains each."""

    worlds: int
    device: Any
    staged: bool
    statistics: bool
    total_only: bool = False
    effort_range: bool = True
    rollout: bool
    as_batch: bool
    recorded_motion: bool
    recorded_voltage: ArrayLike | None
    reshapes: bool = False

    @property
    def single(self) -> bool:
        """Whether this is one robot that a loop may watch and change as it runs."""
        return self.worlds == 1 and not self.as_batch


class Layout:
    """Flat arrays, world by world: joint j of world w is entry ``w·joints + j``, and batteries likewise."""

    def __init__(self, config: Config, options: TickOptions) -> None:
        self.options, worlds, device = options, options.worlds, options.device
        self.settings, self.worlds, self.device = config.settings, worlds, device
        self.joints = {name: number for number, name in enumerate(config.settings.joints)}
        self.batteries = {battery.name: number for number, battery in enumerate(config.batteries)}
        self.computers = [number for number, battery in enumerate(config.batteries) if battery.computer]
        """The batteries that feed a computer."""
        self.width = len(self.joints) + len(self.batteries)
        sizes = worlds, len(self.joints), len(self.batteries)
        kept = statistics_shapes(*sizes) if options.statistics else {}
        inputs, outputs = ({**shapes_of(kind, *sizes)} for kind in (TickInputs, TickOutputs))
        if options.reshapes:
            inputs[pass_through.INTEGRAL] = inputs["position"]
            outputs |= dict.fromkeys(pass_through.RESULTS, outputs["effort"])
        self.buffer = Buffer(inputs, kept, outputs, device, options.staged)
        self.inputs, self.outputs = self.buffer.viewed_as(TickInputs), self.buffer.viewed_as(TickOutputs)
        windows = options.single and not (options.rollout or options.total_only)
        self.statistics = Statistics(self.buffer, config, windows) if kept else None
        motors, packs = worlds * len(self.joints), worlds * len(self.batteries)
        # After the motors, each battery has one more consumer, which stands for all its other loads.
        self.control = SimpleNamespace(
            actuator_supply_current=wp.zeros(motors + packs, device=device),
            actuator_supply_voltage=wp.zeros(motors + packs, device=device),
        )
        self.arrays: dict[str, Any] = {
            **self.buffer.arrays,
            "loads": wp.zeros(motors, dtype=Load, device=device),
            "supply_current": self.control.actuator_supply_current,
            "supply_voltage": self.control.actuator_supply_voltage,
            "all_drivers": wp.zeros(motors, dtype=wp.vec2, device=device),
            "rebooting": wp.zeros(packs, dtype=wp.int32, device=device),
            "power_terms": wp.zeros(packs, dtype=wp.vec4, device=device),
            **{name: wp.zeros(packs, device=device) for name in (*BUS_SIGNALS, "motors_current")},
        }
        if options.recorded_voltage is not None:
            volts = np.broadcast_to(options.recorded_voltage, sizes[:2]).flatten()
            self.arrays["recorded_voltage"] = wp.array(volts, dtype=wp.float32, device=device)
        self.dt = Port(self.arrays["dt"], index=0)
        self.custom_inputs: dict[str, Reals] = {}
        """Host views, (worlds, joints), of the further inputs that drives name."""
        self.delayed_values = 0
        """How many values the delays of the batches built so far keep."""
        self._custom: dict[str, tuple[Any, Any]] = {}

    def custom_input(self, name: str) -> Any:
        """Return the flat device array of a drive's custom input: the standard input of that name, or a new one."""
        if name in JOINT_SIGNALS:
            return self.arrays[name]
        if name not in self._custom:
            host = wp.zeros(self.worlds * len(self.joints), device="cpu", pinned=self.device.is_cuda)
            self._custom[name] = wp.zeros(len(host), device=self.device) if self.options.staged else host, host
            self.custom_inputs[name] = host.numpy().reshape(self.worlds, -1)
        return self._custom[name][0]

    def upload(self) -> None:
        """Queue the copies of all inputs to the device, if it has its own."""
        self.buffer.upload()
        for array, host in self._custom.values() if self.options.staged else ():
            wp.copy(array, host)

    def entries(self, columns: Sequence[int], width: int) -> np.ndarray[Any, Any]:
        """Return the flat entries of these columns in every world, for arrays of ``width`` entries a world."""
        return np.add.outer(np.arange(self.worlds) * width, np.asarray(columns, dtype=np.int64)).ravel()

    def indices(self, entries: Any) -> Any:
        """Return entries as a Warp array of indices."""
        return wp.array(entries, dtype=wp.uint32, device=self.device)

    def index(self, entries: Any) -> Port | None:
        """Return the index port for these entries; none where slot i is entry i, which saves a load."""
        return None if np.array_equal(entries, np.arange(len(entries))) else index_port(self.indices(entries))

    def port(self, name: str, index: Port | None = None, accumulate: bool = False) -> Port:
        """Return a port on one of the shared arrays."""
        return Port(self.arrays[name], index, self.arrays[name].dtype, accumulate=accumulate)

    def columns(self, places: Sequence[int], width: int) -> Columns:
        """Return these places of a batch with ``width`` slots in each world."""
        return Columns(places, width, self.worlds, self.options.staged)
