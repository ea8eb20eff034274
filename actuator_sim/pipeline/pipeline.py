"""`Pipeline`: the actuators and batteries of a parameter file, stepped on NumPy buffers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from actuator_sim.codegen.chain import Program
from actuator_sim.codegen.kernel_cache import despite_cache_problems
from actuator_sim.config.load import load, load_file
from actuator_sim.config.schema import Config
from actuator_sim.errors import ConfigError
from actuator_sim.pipeline import devices
from actuator_sim.pipeline.explain import explain
from actuator_sim.pipeline.extras import Extras
from actuator_sim.pipeline.layout import TickOptions
from actuator_sim.pipeline.live import LiveParameters, Table
from actuator_sim.pipeline.rollout import Rollout
from actuator_sim.pipeline.runner import LOG, Runner, compile_notice
from actuator_sim.pipeline.script import Script
from actuator_sim.pipeline.start_states import StartStates
from actuator_sim.pipeline.statistics import Statistics
from actuator_sim.pipeline.tape import Tape, tick_inputs, tick_type
from actuator_sim.pipeline.tick import Tick

MAX_SLOTS = 1 << 24
"""Joints and batteries, over all worlds."""

_WARP_ERRORS = [getattr(wp, name) for name in dir(wp) if name.startswith("WarpCodegen")]  # they share no base
_Change = TypeVar("_Change", bound=Callable[..., None])


def between_ticks(change: _Change) -> _Change:
    """Mark a function by which a loop changes a pipeline, so that it waits for queued ticks and goes on a tape."""

    @wraps(change)
    def make(pipeline: Pipeline, *arguments: Any, **options: Any) -> None:
        pipeline.change(partial(change, **options), *arguments)

    return cast(_Change, make)


def _log_warnings(config: Config) -> Config:
    for warning in config.warnings():
        LOG.warning("%s", warning)
    return config


class Pipeline:
    """Write `inputs`, call `step`, read `outputs`. Worlds are independent copies of the set-up.

    - ``device`` overrides the parameter of that name. ``staged`` runs the GPU's kernel and copies on any device.
    - ``offline``: no clock has to be kept, so ``auto`` takes the quicker device for one world as it does for several.
    - ``statistics``: the tick also sums itself up, in `statistics`.
    - ``rollout``: the inputs have one row for all worlds, and `step` may only queue its tick until `flush`.
      Nothing could act on ``min_effort`` and ``max_effort`` there, so they stay NaN.
    - ``as_batch``: a single world is built as one of many is, with no spare laws and only the total statistics.
    - ``recorded_motion``: the states come from a recording, and so do not react to the efforts.
    - ``recorded_voltage`` [V]: a drive's duty stands for that share of this voltage, and not of its supply's.
      It is one number, or has the shape (worlds, joints) with 0 for a joint that has none.
    - ``note_refusals``: a change of the script that is refused goes to ``script.refused``, and raises nothing.
    """

    def __init__(
        self,
        config: Config,
        worlds: int = 1,
        device: str | None = None,
        *,
        staged: bool = False,
        offline: bool = False,
        statistics: bool = False,
        rollout: bool = False,
        as_batch: bool = False,
        recorded_motion: bool = False,
        recorded_voltage: ArrayLike | None = None,
        note_refusals: bool = False,
    ) -> None:
        self.config, self.worlds = config, worlds
        self.joint_names = list(config.settings.joints)
        self.battery_names = [battery.name for battery in config.batteries]
        width = len(self.joint_names) + len(self.battery_names)
        if not isinstance(worlds, int | np.integer) or not 1 <= worlds * width <= MAX_SLOTS:
            raise ConfigError(f"worlds: {worlds!r} must be a whole number from 1 to {MAX_SLOTS // width}")
        kind: dict[str, Any] = {"statistics": statistics, "rollout": rollout, "as_batch": as_batch}
        kind |= {"recorded_motion": recorded_motion, "recorded_voltage": recorded_voltage}
        # A script's changes that clash are for the real run to report.
        trial = partial(Pipeline, config, worlds, note_refusals=True, **kind)
        self.device, needs_staging = devices.choose(str(device or config.settings.device), worlds, offline, trial)
        self.options = TickOptions(worlds=worlds, device=self.device, staged=staged or needs_staging, **kind)
        with compile_notice(), wp.ScopedDevice(self.device):
            try:
                despite_cache_problems(partial(self._assemble, note_refusals))
            except (NotImplementedError, *_WARP_ERRORS) as error:
                raise ConfigError(f"a part cannot be built: {error}") from error

    def _assemble(self, note_refusals: bool) -> None:
        config, worlds = self.config, self.worlds
        self.tick = tick = Tick(config, self.options)
        self.layout, self.joint_batches, self.battery_batches = tick.layout, tick.joint_batches, tick.battery_batches
        self.captured = tick.capturable
        """False where a user's class takes ``dt`` or is not graphable, so that each step launches from Python."""
        self.runner = Rollout(tick) if self.options.rollout else Runner(tick)
        self.inputs, self.outputs = self.runner.inputs, self.layout.outputs
        self.custom_inputs = self.runner.custom_inputs
        """A view (worlds, joints), starting at 0, for each name in a drive's ``custom_inputs`` that `inputs` lacks."""
        self.inputs.enabled[:] = True
        self.time = 0.0
        """The sum of the steps [s] since all worlds were last reset."""
        self._dt: Any = self.inputs.dt[0].data
        self._views = tick_inputs(self.inputs, self.custom_inputs)
        self._taped = [view.data for view in self._views.values()]
        self._tape: Tape | None = None
        self.live = LiveParameters(config, (home for batch in tick.batches for home in batch.homes), worlds)
        self._start_states = StartStates(self.live, worlds, tick.restart_batteries)
        self.script = Script(config, self.live, self.apply, note_refusals)
        self._warned_of_order = set[str]()
        self._extras = Extras.at_start(config, self.options.single)
        self.restart_control()
        self.reset()
        self._launch = self.runner.compile(self._extras)
        self.step(0.0)  # runs every kernel once, so that the first real tick is as quick as any
        self.reset()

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

    @property
    def program(self) -> Program:
        """The kernels and calls of one tick."""
        return self.runner.program

    @property
    def statistics(self) -> Statistics:
        """What the ticks have come to, as of the last `flush`."""
        if self.layout.statistics is None:
            raise AttributeError("this pipeline keeps no statistics: build it with statistics=True")
        return self.layout.statistics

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
        if self._tape is not None:
            self._tape.add(b"".join(self._taped))

    def launch(self, dt: float) -> None:
        """Queue one tick of ``dt`` [s] on the device's own arrays, with no copy and no wait."""
        if isinstance(self.runner, Rollout):
            raise ValueError("a rollout queues its ticks, and cannot launch one")
        self.layout.arrays["dt"].fill_(dt)
        self.runner.run_on_device(dt)

    def pass_time(self, seconds: float) -> None:
        """Count time for ticks that a caller's graph runs, and make the script's changes that are due by then."""
        self.time += seconds
        if self.time >= self.script.next_time:
            self.script.play(self.time)
        self._start_states.stepped = True

    def flush(self) -> None:
        """Finish the ticks that `step` has only queued."""
        self.runner.flush()

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """Return a copy of every result, by name."""
        return {name: array.copy() for name, array in vars(self.outputs).items()}

    def explain(self) -> str:
        """Return the tick's laws in running order, the signals of each, and the generated source."""
        return explain(self.tick, self._extras, self.program)

    def reset(self, world_mask: ArrayLike | None = None) -> None:
        """Return all worlds, or those true in a mask of shape (worlds,), to their initial state.

        Inputs and what `set` changed stay as they are. Resetting all worlds also starts the script again.
        """
        mask = np.ones(self.worlds, bool) if world_mask is None else np.asarray(world_mask)
        if mask.shape != (self.worlds,) or mask.dtype != bool:
            raise ValueError(f"world_mask must be {self.worlds} bools, not {mask.dtype} of shape {mask.shape}")
        self.flush()
        if world_mask is None:
            self.time = 0.0
            self.script.rewind()
        self.tick.restart_joints(mask, everything=True)
        self.tick.restart_batteries(mask)
        self._start_states.note_reset(mask)
        if self.layout.statistics:
            self.layout.statistics.reset(mask)

    @between_ticks
    def restart_control(self) -> None:
        """Empty delay lines and integrators, as when time jumps back. Charge and heat stay."""
        self.tick.restart_joints(np.ones(self.worlds, bool), everything=False)

    @between_ticks
    def reset_custom_state(self, selected: ArrayLike) -> None:
        """Reset the state that users' own processors and drives keep, where a mask over (worlds, joints) is true."""
        self.tick.reset_custom_state(selected)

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
                LOG.warning("%s", warning)

    def apply(self, changes: Mapping[str, Table]) -> None:
        """Make several changes at once, each a table from `LiveParameters`."""
        self.flush()
        self.live.prepare(changes)()
        with wp.ScopedDevice(self.device):
            self._start_states.follow(changes)
        if changes and (extras := self._extras.after(map(self.live.find, changes))) != self._extras:
            self._extras = extras
            self._launch = self.runner.compile(self._extras)

    @between_ticks
    def write_gain(self, name: str, values: NDArray[np.floating]) -> None:
        """Overwrite a gain such as ``kp`` wherever a drive has it, unchecked. Shape (joints,) or (worlds, joints)."""
        for batch in self.joint_batches:
            batch.write_gain(name, values)

    @between_ticks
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

    def undervoltage_levels(self) -> NDArray[np.float32]:
        """Return the bus voltage [V] under which each joint's driver trips, shape (worlds, joints), or 0 for none."""
        self.flush()
        levels = np.zeros_like(self.outputs.effort)
        for batch in self.joint_batches:
            levels[:, batch.columns] = batch.undervoltage_levels().reshape(self.worlds, -1)
        return levels

    def change(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call ``function(self, *arguments)`` after the ticks so far. A tape gets the call, and not what it does."""
        self.flush()
        tape, self._tape = self._tape, None
        if tape is not None:
            kept = [np.array(one) if isinstance(one, np.ndarray) else one for one in arguments]
            tape.add_call(lambda pipeline: pipeline.change(function, *kept))
        try:
            function(self, *arguments)
        finally:
            self._tape = tape

    @contextmanager
    def taping(self) -> Iterator[Tape]:
        """Yield a tape that gets each tick's inputs in the first world, and each change `between_ticks`."""
        self._tape = Tape(tick_type(self._views))
        try:
            yield self._tape
        finally:
            self._tape = None

    def play(self, tape: Tape) -> None:
        """Run all that is on a tape, in a rollout or in a single world."""
        for piece in tape:
            if callable(piece):
                piece(self)
                continue
            times, done = self.time + np.cumsum(piece["dt"], dtype=float), 0
            while done < len(piece):
                # `step` sees to the script, so it takes the first tick, each at which a change is due, and the last.
                for name, view in self._views.items():
                    view[:] = piece[name][done]
                self.step(float(piece["dt"][done, 0]))
                done += 1
                end = min(int(np.searchsorted(times, self.script.next_time)), len(piece) - 1)
                if done < end and isinstance(self.runner, Rollout) and self.runner.queues:
                    self.runner.add(piece[done:end].tobytes())
                    done, self.time = end, float(times[end - 1])
        self.flush()
