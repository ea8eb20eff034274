"""A set-up's arrays, parts and chains on one device, whichever way its ticks are then launched."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from actuator_sim.actuators.part import reset_state, restart_steps
from actuator_sim.actuators.tick.checks import checked_chain
from actuator_sim.actuators.trip_statistics import WORLD_INPUTS
from actuator_sim.codegen.chain import Chain, Program, Task, in_turns
from actuator_sim.codegen.steps import Member, Port
from actuator_sim.config.schema import Config
from actuator_sim.pipeline import batteries, joints
from actuator_sim.pipeline.extras import Extras
from actuator_sim.pipeline.layout import Layout, TickOptions
from actuator_sim.pipeline.worlds import Ids


def _sets_start(member: Member) -> bool:
    """Return whether a part's initial state may follow from its parameters, as a user's own state object may."""
    if not member.fields:
        return member.current is not None
    return bool(member.part.START) and any(hasattr(member.part, name) for name in member.part.START.takes_array)


class Tick:
    """Joints, and batteries, whose parts are alike form one batch. Build it with its device as Warp's current one."""

    def __init__(self, config: Config, options: TickOptions) -> None:
        self.layout = layout = Layout(config, options)
        like_joints: dict[Any, list[joints.Slot]] = defaultdict(list)
        like_packs = defaultdict(list)
        slots = {name: (group, slot) for group in config.groups for slot, name in enumerate(group.joints)}
        for name in layout.joints:
            like_joints[joints.batch_key(*slots[name])].append(slots[name])
        for battery in config.batteries:
            like_packs[batteries.batch_key(battery)].append(battery)
        self.joint_batches = [joints.JointBatch(some, layout, config.causes) for some in like_joints.values()]
        self.battery_batches = [batteries.BatteryBatch(some, config.groups, layout) for some in like_packs.values()]
        self.batches: Sequence[joints.JointBatch | batteries.BatteryBatch]
        self.batches = [*self.battery_batches, *self.joint_batches]
        self.capturable = all(batch.capturable for batch in self.batches)
        self._world_stages = layout.statistics.world_stages() if layout.statistics else []
        self._listed = Port(wp.zeros(layout.worlds, dtype=wp.int32), dtype=wp.int32)
        self._joint_restarts = {
            everything: self._restart_program(batch.restart_chain(everything) for batch in self.joint_batches)
            for everything in (True, False)
        }
        self._battery_restart = self._restart_program(batch.restart_chain() for batch in self.battery_batches)
        self.started_from_keys = {
            member: batch.size
            for batch in self.joint_batches
            for member in batch.members.values()
            if _sets_start(member)
        }
        """The joints' parts whose initial state may follow from their parameters, each with its number of slots."""
        self._part_restarts = {
            member: self._restart_program([checked_chain(restart_steps(member), size, layout.device, {}, {})])
            for member, size in self.started_from_keys.items()
            if member.fields
        }
        self.restart_parts(None, self._part_restarts, False)  # so that no change has to compile

    def tasks(self, extras: Extras, dt: Port) -> list[Task]:
        """Return a tick, with these ``extras``. ``dt`` holds its step [s].

        Batteries and joints take turns, each up to its next barrier.
        """
        layout, chains = self.layout, [batch.chain(extras, dt) for batch in self.batches]
        for chain in chains:
            chain.allocate()
        sources = {"dt": dt, **{name: layout.port(name) for name in WORLD_INPUTS}}
        last = Chain(self._world_stages, layout.worlds, layout.device, sources, {})
        return in_turns(chains) + in_turns([last])

    def restart(self, ids: Ids, everything: bool) -> None:
        """Reset these worlds: all their state and outputs, or only the state of processors and drives."""
        with wp.ScopedDevice(self.layout.device):
            if any(batch.custom for batch in self.joint_batches):
                self.reset_custom_state(self._mask(ids)[:, None])
            self._joint_restarts[everything].run(worlds=(listed := self._list(ids)))
            if everything:
                self._restart_batteries(ids, listed)

    def restart_parts(self, ids: Ids, members: Iterable[Member], batteries: bool) -> None:
        """Reset some of `started_from_keys` in these worlds, and perhaps the batteries."""
        with wp.ScopedDevice(self.layout.device):
            listed = self._list(ids)
            if batteries:
                self._restart_batteries(ids, listed)
            for member in members:
                if member.fields:
                    self._part_restarts[member].run(worlds=listed)
                else:
                    size = self.started_from_keys[member]
                    mask = wp.array(np.repeat(self._mask(ids), size // self.layout.worlds), dtype=wp.bool)
                    reset_state(member.current, mask, partial(member.part.state, size, mask.device))

    def reset_custom_state(self, selected: ArrayLike) -> None:
        """Reset the state that users' own processors and drives keep, where a mask over (worlds, joints) is true."""
        with wp.ScopedDevice(self.layout.device):
            for batch in self.joint_batches:
                batch.reset_custom(np.broadcast_to(np.asarray(selected, bool), self.layout.inputs.enabled.shape))

    def _restart_batteries(self, ids: Ids, listed: range) -> None:
        for batch in self.battery_batches:
            if batch.custom:
                batch.reset_custom(self._mask(ids))
        self._battery_restart.run(worlds=listed)

    def _restart_program(self, chains: Iterable[Chain]) -> Program:
        return Program(in_turns(chains), self.layout.device, self.layout.worlds, listed=self._listed)

    def _list(self, ids: Ids) -> range:
        """Aim the restarts at these worlds, and return the range to launch them for."""
        numbers, array = np.arange(self.layout.worlds) if ids is None else ids, self._listed.array
        wp.copy(array, wp.array(numbers, dtype=wp.int32, device="cpu"), count=len(numbers))
        return range(len(numbers))

    def _mask(self, ids: Ids) -> NDArray[np.bool_]:
        mask = np.zeros(self.layout.worlds, bool)
        mask[slice(None) if ids is None else ids] = True
        return mask
