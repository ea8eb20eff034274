"""Wraps a graph in what a drive adds: its inputs, their history and scaling, and the scaling of the effort."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from actuator_sim.actuators.drives import neural_blocks, neural_laws
from actuator_sim.codegen.networks.arithmetic import Arithmetic, Graph
from actuator_sim.codegen.networks.lanes import LaneSource
from actuator_sim.codegen.networks.source import NetworkSource
from actuator_sim.codegen.steps import Law

if TYPE_CHECKING:
    from actuator_sim.codegen.networks.tracing import JointGraph

COLUMNS = ("position", "velocity", "target_position", "target_velocity", "position_error", "velocity_error")


@dataclass(frozen=True)
class Features:
    """How a network is wired. Column c, ``lag`` samples ago, enters as (value·scale − mean)/std."""

    columns: tuple[str, ...]
    """Names from `COLUMNS`; any other is the custom input."""
    scales: tuple[float, ...]
    means: tuple[float, ...]
    stds: tuple[float, ...]
    lags: tuple[int, ...]
    by_lag: bool
    """All columns of one lag stand together, rather than all lags of one column."""
    effort_scale: float
    effort_offset: float


class Network:
    """One sample of a drive, as a function from its memory (see `laws`) to the next.

    ``regions`` gives the offset, the rows and the width in memory of ``hidden``, ``cell`` and each column's history.
    """

    def __init__(self, joint: JointGraph, features: Features) -> None:
        self.regions: dict[str, tuple[int, int, int]] = {}
        self._size = neural_laws.HEAD
        for role in ("hidden", "cell"):
            shapes = [(layers, width) for name, layers, width in joint.states if name == role]
            total, widths = sum(layers * width for layers, width in shapes), {width for _, width in shapes}
            if total:
                width = widths.pop() if len(widths) == 1 else total
                self._reserve(role, total // width, width)
        state = slice(neural_laws.HEAD, self._size)
        for column in () if joint.states else features.columns:
            self._reserve(f"{column} history", max(features.lags) + 1, 1)
        arithmetic = self._wire(joint, features, state)
        self.source = NetworkSource(arithmetic)
        self.lanes = LaneSource(arithmetic)

    @property
    def laws(self) -> neural_laws.NetworkLaws:
        """The laws, which networks of one shape share."""
        return neural_laws.network_laws(self.source.text, self.source.values, self._size)

    @property
    def step(self) -> Law:
        """The explicit law, with its form for blocks."""
        return neural_blocks.with_block_form(self.laws, self.lanes.text, self.lanes.values)

    def _reserve(self, name: str, rows: int, width: int) -> None:
        self.regions[name] = self._size, rows, width
        self._size += rows * width

    def _wire(self, joint: JointGraph, features: Features, state: slice) -> Arithmetic:
        graph = Graph()
        memory = graph.input(self._size)
        *given, custom = (memory[n : n + 1] for n in range(neural_laws.EFFORT))
        position, velocity, target_position, target_velocity = given
        errors = target_position - position, target_velocity - velocity
        signals = dict(zip(COLUMNS, (*given, *errors), strict=True))
        histories = []
        for column in features.columns:
            start, rows, _ = self.regions.get(f"{column} history", (0, 1, 1))
            histories.append(graph.join((signals.get(column, custom), memory[start : start + rows - 1])))
        table = graph.join([history[None, list(features.lags)] for history in histories])
        if set(features.scales) != {1.0}:
            table = table * np.array(features.scales)[:, None]
        if (set(features.means), set(features.stds)) != ({0.0}, {1.0}):
            table = (table - np.array(features.means)[:, None]) / np.array(features.stds)[:, None]
        inputs = (table.swapaxes(0, 1) if features.by_lag else table).reshape(-1)
        results = graph.call(joint.arithmetic, graph.join((inputs, memory[state])))
        effort = results[:1] * features.effort_scale + features.effort_offset
        kept = [results[1:]] if joint.states else histories
        head = memory[: neural_laws.EFFORT], effort, memory[neural_laws.EFFORT + 1 : neural_laws.HEAD]
        return graph.extract(memory, graph.join((*head, *kept)))
