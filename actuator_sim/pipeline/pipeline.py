"""`Pipeline`: the actuators and batteries of a parameter file, stepped on NumPy buffers."""

from __future__ import annotations

import copy
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from actuator_sim.codegen.chain import Chain, Program, Task, in_turns
from actuator_sim.codegen.kernel import WorldKernel
from actuator_sim.codegen.kernel_cache import despite_cache_faults
from actuator_sim.config.load import load, load_file
from actuator_sim.config.schema import Config
from actuator_sim.errors import ConfigError
from actuator_sim.pipeline import batteries, devices, joints, runner
from actuator_sim.pipeline.layout import Layout
from actuator_sim.pipeline.live import LiveParameters, Table
from actuator_sim.pipeline.script import Script
from actuator_sim.pipeline.start_states import StartStates

MAX_SLOTS = 1 << 24
"""Joints and batteries, over all worlds."""


def _log_warnings(config: Config) -> Config:
    for warning in config.warnings():
        runner.LOG.warning("%s", warning)
    return config


class Pipeline:
    """Write `inputs`, call `step`, read `outputs`. Worlds are independent copies of the set-up.

    ``device`` overrides the parameter of that name. ``staged`` runs the GPU's kernel and copies on any device.
    With ``offline`` no clock has to be kept, so ``auto`` takes the quicker device for one world as it does for several.
    """

    recorded_motion = False
    """Whether the states come from a recording, and so do not react to the efforts."""
    _faults: bool

    def __init__(
        self, config: Config, worlds: int = 1, device: str | None = None, *, staged: bool = False, offline: bool = False
    ) -> None:
        self.config, self.worlds = config, worlds
        self.joint_names = list(config.settings.joints)
        self.battery_names = [battery.name for battery in config.batteries]
        self._width = len(self.joint_names) + len(self.battery_names)
        if not isinstance(worlds, int | np.integer) or not 1 <= worlds * self._width <= MAX_SLOTS:
            raise ConfigError(f"worlds: {worlds!r} must be a whole number from 1 to {MAX_SLOTS // self._width}")
        with runner.compile_notice():
            chosen, needs_staging = devices.choose(str(device or config.settings.device), worlds, offline, self._trial)
            self._set_up(chosen, staged or needs_staging)

    @classmethod
    def from_yaml(
        cls, path: str | os.PathLike[str], worlds: int = 1, device: str | None = None, *, node: str | None = None
    ) -> Pipeline:
        """Build from a ROS parameter file; ``node`` picks a section by full name. Raises `ConfigError`."""
        return cls(_log_warnings(load_file(path, node)), worlds, device)

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any], worlds: int = 1, device: str | None = None) -> Pipeline:
        """Build from what stands under ``ros__parameters``, nested or by dotted key. Raises `ConfigError`."""
        return cls(_log_warnings(load(parameters)), worlds, device)

    def step(self, dt: float) -> None:
        """Run one tick of ``dt`` [s]. With 0, efforts are computed and no state advances."""
        if not 0.0 <= dt < 1e30:
            raise ValueError(f"dt must be a finite number of seconds, 0 or more, not {dt!r}")
        self._dt[0] = dt
        self.time += dt
        if self.time >= self.script.next_time:
            self.script.play(self.time)
        if dt:
            self._start_states.stepped = True
        self._launch()

    def flush(self) -> None:
        """Finish the ticks that `step` has only queued. This class queues none."""

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """Return a copy of every result, by name."""
        return {name: array.copy() for name, array in vars(self.outputs).items()}

    def reset(self, world_mask: ArrayLike | None = None) -> None:
        """Return all worlds, or those true in a mask of shape (worlds,), to their initial state.

        Inputs and what `set` changed stay as they are. Resetting all worlds also starts the script again.
        """
        if world_mask is None:
            self.time = 0.0
            self.script.rewind()
        self._restart(world_mask, everything=True)
        self._start_states.note_reset(None if world_mask is None else np.asarray(world_mask))

    def restart_control(self) -> None:
        """Empty delay lines and integrators, as when time jumps back. Charge and heat stay."""
        self._restart(None, everything=False)

    def reset_custom_state(self, selected: ArrayLike) -> None:
        """Reset the state that users' own processors and drives keep, where a mask over (worlds, joints) is true."""
        with wp.ScopedDevice(self.device):
            for batch in self.joint_batches:
                batch.reset_custom(np.broadcast_to(np.asarray(selected, dtype=bool), self.inputs.enabled.shape))

    def set(self, name: str, value: Any) -> None:
        """Change a live parameter, such as ``batteries.main.resistance``, from the next step on.

        ``value`` is one for all, a list with one a world or one for each joint of the group, a mapping by joint name
        or pattern, or an array (worlds or 1, joints or 1). Worlds that have not run since their reset start from it.
        A refused change raises `ConfigError` and changes nothing.
        """
        name, rows = self.live.by_world(name, value)
        self.apply({name: self.live.table(name, rows)})
        if name not in self._warned_of_order:
            for warning in self.config.order_warnings([(name, rows[0])]):
                self._warned_of_order.add(name)
                runner.LOG.warning("%s", warning)

    def apply(self, changes: Mapping[str, Table]) -> None:
        """Make several changes at once, each a table from `LiveParameters`."""
        self.live.prepare(changes)()
        with wp.ScopedDevice(self.device):
            self._start_states.follow(changes)
        if changes and not self._faults and any(".faults." in name for name in changes):
            self._faults = True
            self._compile()

    def write_gain(self, name: str, values: NDArray[np.floating]) -> None:
        """Overwrite a drive parameter such as ``kp`` with a value a joint, unchecked, wherever a drive has it."""
        for batch in self.joint_batches:
            batch.write_gain(name, values)

    def restore_gain(self, name: str) -> None:
        """Undo `write_gain`."""
        names = (f"{group.drive.block.path}.{name}" for group in self.config.groups)
        self.apply({name: list(self.live.get(name)) for name in names if self.live.is_live(name)})

    def engagement(self) -> NDArray[np.float32]:
        """Return each joint's place on the recovery ramp, shape (worlds, joints): 0 to 1, or -1 if latched off."""
        levels = np.ones_like(self.outputs.effort)
        for batch in self.joint_batches:
            levels[:, batch.columns] = batch.engagement().reshape(self.worlds, -1)
        return levels

    def tasks(self) -> list[Task]:
        """Return one tick's tasks in order. Batteries and joints take turns, each up to its next barrier."""
        chains = [batch.chain(self._faults) for batch in self._batches]
        for chain in chains:
            chain.allocate()
        return in_turns(chains)

    def _trial(self, device: Any, staged: bool) -> Pipeline:
        """Return a separate pipeline of the same class and set-up. This one must not have been set up yet."""
        trial = copy.copy(self)
        trial._set_up(device, staged)
        return trial

    def _set_up(self, device: Any, staged: bool) -> None:
        self.device, self._staged = device, staged
        with wp.ScopedDevice(device):
            despite_cache_faults(self._assemble)

    def _assemble(self) -> None:
        config, worlds = self.config, self.worlds
        self.layout = Layout(config, worlds, self.device, self._staged, self.recorded_motion)
        self.inputs, self.outputs = self.layout.inputs.views, self.layout.outputs.views
        self.feed = self.inputs
        """What `step` reads: `inputs`, unless a subclass gives all worlds the same."""
        self.custom_inputs = self.layout.custom_inputs
        """A view (worlds, joints), starting at 0, for each name in a drive's ``custom_inputs`` that `inputs` lacks."""
        self.inputs.enabled[:] = True
        self.time = 0.0
        """The sum of the steps [s] since all worlds were last reset."""
        self._dt = memoryview(self.inputs.dt).cast("B").cast("f")
        self._build()
        self.live = LiveParameters(config, (home for batch in self._batches for home in batch.homes), worlds)
        self._start_states = StartStates(self.live, worlds, self._restart_batteries)
        self.script = Script(config, self.live, self.apply)
        # A lone world always carries the laws of faults, so that switching one on compiles nothing.
        named = [event.parameter for event in config.script]
        named += [f"{part.block.path}." for part in config.parts if part.block.arguments]
        self._faults = worlds == 1 or any(".faults." in name for name in named)
        self._joint_restarts = {
            everything: self._restart_program(batch.restart_chain(everything) for batch in self.joint_batches)
            for everything in (True, False)
        }
        self._battery_restart = self._restart_program(batch.restart_chain() for batch in self.battery_batches)
        self._restart(None, everything=False)
        self.reset()
        self._rehearsed, self._warned_of_order = False, set[str]()
        self._compile()
        self.step(0.0)  # runs every kernel once, so that the first real tick is as quick as any
        self.reset()

    def _build(self) -> None:
        like_joints: dict[Any, list[joints.Slot]] = defaultdict(list)
        like_packs = defaultdict(list)
        slots = {name: (group, slot) for group in self.config.groups for slot, name in enumerate(group.joints)}
        for name in self.joint_names:
            like_joints[joints.batch_key(*slots[name])].append(slots[name])
        for battery in self.config.batteries:
            like_packs[batteries.batch_key(battery)].append(battery)
        self.joint_batches = [joints.JointBatch(some, self.layout, self.config.causes) for some in like_joints.values()]
        self.battery_batches = [
            batteries.BatteryBatch(some, self.config.groups, self.layout) for some in like_packs.values()
        ]
        self._batches: Sequence[joints.JointBatch | batteries.BatteryBatch] = [
            *self.battery_batches,
            *self.joint_batches,
        ]
        self.captured = all(batch.capturable for batch in self._batches)
        """False where a user's class takes ``dt`` or is not graphable, so that each step launches from Python."""

    def _compile(self) -> None:
        self.program = Program(self.tasks(), self.device, self.worlds, blocks=not self._staged)
        first, *rest = self.program.launches
        if rest and self.captured and not self._rehearsed:
            self._tick()  # what a user's class allocates or uploads on its first call must not become part of the graph
            self._rehearsed = True
        if not self.captured:
            launch: Callable[[], None] = self._tick
        elif isinstance(first, WorldKernel) and not rest and not self._staged:
            launch = runner.capture_on_cores(first, self._width, self.device)
        else:
            launch = runner.capture(self._tick, self.device)

        def launch_and_wait() -> None:
            launch()
            wp.synchronize_stream(self.device)

        self._launch = launch_and_wait if self.device.is_cuda else launch

    def _tick(self) -> None:
        dt = self._dt[0]
        with wp.ScopedDevice(self.device):
            self.layout.upload()
            self.program.run(dt)
            if dt > 0 or self.captured:
                for batch in self.joint_batches:
                    batch.advance_custom()
            self.layout.outputs.download()

    def _restart_program(self, chains: Iterable[Chain]) -> Program:
        return Program(in_turns(chains), self.device, self.worlds)

    def _restart(self, world_mask: ArrayLike | None, everything: bool) -> None:
        mask = np.ones(self.worlds, bool) if world_mask is None else np.asarray(world_mask)
        if mask.shape != (self.worlds,) or mask.dtype != bool:
            raise ValueError(f"world_mask must be {self.worlds} bools, not {mask.dtype} of shape {mask.shape}")
        with self._only_in(mask):
            self.reset_custom_state(mask[:, None])
            self._joint_restarts[everything].run()
        if everything:
            self._restart_batteries(mask)

    def _restart_batteries(self, mask: NDArray[np.bool_]) -> None:
        with self._only_in(mask):
            for pack in self.battery_batches:
                pack.reset_custom()
            self._battery_restart.run()

    @contextmanager
    def _only_in(self, mask: NDArray[np.bool_]) -> Iterator[None]:
        """Aim the restarts inside at the worlds in a mask, and then bring the outputs up to date."""
        self.layout.world_mask.assign(np.append(mask, False))
        with wp.ScopedDevice(self.device):
            yield
            self.layout.outputs.download()
            wp.synchronize_device()
