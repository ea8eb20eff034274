"""`Pipeline`: the actuators and batteries of a parameter file, stepped on NumPy or Warp arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from actuator_sim.codegen.chain import Program
from actuator_sim.codegen.kernel_cache import despite_cache_problems
from actuator_sim.config.key_columns import on_host
from actuator_sim.config.overrides import Paths, from_files, from_mapping, load_overridden
from actuator_sim.config.ros_yaml import Given
from actuator_sim.config.schema import Config
from actuator_sim.config.tables import Rows
from actuator_sim.errors import ConfigError
from actuator_sim.pipeline import devices
from actuator_sim.pipeline.buffers import Reals, TickInputs, TickOutputs
from actuator_sim.pipeline.clock import Clock
from actuator_sim.pipeline.explain import explain
from actuator_sim.pipeline.extras import Extras
from actuator_sim.pipeline.host_copy import HostCopy
from actuator_sim.pipeline.layout import TickOptions
from actuator_sim.pipeline.live import LiveParameters
from actuator_sim.pipeline.named_values import NamedValues
from actuator_sim.pipeline.rollout import Rollout
from actuator_sim.pipeline.runner import LOG, Runner, compile_notice
from actuator_sim.pipeline.script import Script
from actuator_sim.pipeline.start_states import StartStates
from actuator_sim.pipeline.statistics import Statistics
from actuator_sim.pipeline.summary import Summary
from actuator_sim.pipeline.tape import Piece, Tape, tick_inputs, tick_type
from actuator_sim.pipeline.tick import Tick
from actuator_sim.pipeline.worlds import Ids, world_ids
from actuator_sim.report.output import listing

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


def _bad_step(dt: float) -> ValueError:
    return ValueError(f"dt must be a finite number of seconds, 0 or more, not {dt!r}")


class Pipeline:
    """The actuators and batteries of a parameter file. Write `inputs`, call `step`, and read `outputs`.

    Build one with `from_yaml` or `from_parameters`. It runs ``worlds`` independent copies of the set-up on ``device``.
    The columns of its arrays follow ``joint_names`` or ``battery_names``.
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
        total_only: bool = False,
        effort_range: bool = True,
        rollout: bool = False,
        as_batch: bool = False,
        recorded_motion: bool = False,
        recorded_voltage: ArrayLike | None = None,
        reshapes: bool = False,
        note_refusals: bool = False,
    ) -> None:
        """Build from a checked `Config`, with the options that the node, replays and sweeps need.

        - ``device`` overrides the parameter of that name. ``staged`` runs the GPU's kernel and copies on any device.
        - ``offline``: no clock has to be kept, so ``auto`` takes the quicker device for one world as for several.
        - ``statistics``: the tick also sums itself up, for `summary` and `statistics`. ``total_only`` leaves out the
          brief windows that a loop reads in a single world.
        - ``effort_range``: false saves the work for ``min_effort`` and ``max_effort``, which then stay NaN.
        - ``rollout``: the inputs have one row for all worlds, and `step` may only queue its tick until `flush`.
          Nothing could act on the effort range there, so it is left out.
        - ``as_batch``: each world gives what it would give alone. So all draw the same noise and random delays, and
          a single world is built like one of many: with no spare laws, only the total statistics and no effort range.
        - ``recorded_motion``: the states come from a recording, and so do not react to the efforts.
        - ``recorded_voltage`` [V]: a drive's duty stands for that share of this voltage, and not of its supply's.
          It is one number, or has the shape (worlds, joints) with 0 for a joint that has none.
        - ``reshapes``: with ``command_output``, the tick also gives what a `Loop` needs to reshape commands.
        - ``note_refusals``: a change of the script that is refused goes to ``script.refused``, and raises nothing.
        """
        self.config, self.worlds = config, worlds
        self.joint_names = list(config.settings.joints)
        self.battery_names = [battery.name for battery in config.batteries]
        width = len(self.joint_names) + len(self.battery_names)
        if not isinstance(worlds, int | np.integer) or not 1 <= worlds * width <= MAX_SLOTS:
            raise ConfigError(f"worlds: {worlds!r} must be a whole number from 1 to {MAX_SLOTS // width}")
        kind: dict[str, Any] = {"statistics": statistics, "total_only": total_only, "rollout": rollout}
        kind |= {"as_batch": as_batch, "recorded_motion": recorded_motion, "recorded_voltage": recorded_voltage}
        kind["effort_range"] = effort_range and not (rollout or as_batch)
        kind["reshapes"] = reshapes and config.settings.passes_through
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
        inputs, self._host = self.runner.inputs, HostCopy(self.layout)
        inputs.enabled[:] = True
        self._staged = self.options.staged
        self._dt: Any = inputs.dt[0].data
        self._views = tick_inputs(inputs, self.runner.custom_inputs)
        self._taped = [view.data for view in self._views.values()]
        self._tape: Tape | None = None
        self._device_inputs, self._device_outputs = map(self.layout.buffer.on_device, (TickInputs, TickOutputs))
        self.live = LiveParameters(config, (home for batch in tick.batches for home in batch.homes), worlds)
        self._named, self._start_states = NamedValues(config, self.live, worlds), StartStates(self.live, tick)
        self.script = Script(config, self.live, self.apply, note_refusals)
        self._clock = Clock(self.layout.arrays["dt"], self.script, self._start_states, self._host)
        self._extras = Extras.at_start(config, self.options.single)
        self.restart_control()
        self.reset()
        self._launch = self.runner.compile(self._extras)
        self.step(0.0)  # runs every kernel once, so that the first real tick is as quick as any
        self.reset()

    @classmethod
    def from_yaml(
        cls,
        path: Paths,
        worlds: int = 1,
        device: str | None = None,
        *,
        node: str | None = None,
        set: Mapping[str, Any] | None = None,
        statistics: bool = True,
        effort_range: bool = True,
    ) -> Pipeline:
        """Build from a ROS parameter file, or several of which the later override. Raises `ConfigError`.

        ``node`` picks a section by full name. ``set`` overrides the files, with names and values as for the method
        `set`. A key that is not live, such as ``rate``, takes one value for all worlds. ``device`` overrides the
        files' own. What is allowed but doubtful goes to the logger ``actuator_sim`` as a warning.

        Two options save time. Without ``statistics`` there is no `summary`; they make a large batch's step up to a
        quarter longer. Without ``effort_range``, which adds up to a tenth, ``min_effort`` and ``max_effort`` stay NaN.
        """
        return cls._from_given(from_files(path, node), worlds, device, set or {}, statistics, effort_range)

    @classmethod
    def from_parameters(
        cls,
        parameters: Mapping[str, Any],
        worlds: int = 1,
        device: str | None = None,
        *,
        set: Mapping[str, Any] | None = None,
        statistics: bool = True,
        effort_range: bool = True,
    ) -> Pipeline:
        """Build as `from_yaml` does, from what stands under ``ros__parameters``, nested or by dotted key."""
        return cls._from_given(from_mapping(parameters), worlds, device, set or {}, statistics, effort_range)

    @classmethod
    def _from_given(
        cls, given: Given, worlds: int, device: str | None, values: Mapping[str, Any], statistics: bool, ranges: bool
    ) -> Pipeline:
        config, differing = load_overridden(given, values, worlds)
        for warning in config.warnings():
            LOG.warning("%s", warning)
        pipeline = cls(config, worlds, device, statistics=statistics, total_only=True, effort_range=ranges)
        pipeline.update(differing)
        if any(event.by_world for event in config.script):  # so that `get` shows the states that were given
            pipeline._clock.play_start()
        return pipeline

    @property
    def inputs(self) -> TickInputs:
        """The `TickInputs`, as NumPy views to write into."""
        self._take_inputs()
        return self.runner.inputs

    @property
    def custom_inputs(self) -> dict[str, Reals]:
        """A view (worlds, joints), starting at 0, for each name in a drive's ``custom_inputs`` that `inputs` lacks."""
        self._take_inputs()
        return self.runner.custom_inputs

    @property
    def outputs(self) -> TickOutputs:
        """The last `TickOutputs`, as NumPy views. After a `launch` on a GPU, this waits for them and fetches them."""
        if self._staged:
            self._fetch()
        return self.layout.outputs

    @property
    def device_inputs(self) -> Any:
        """The fields of `inputs` as Warp arrays on `device`, at fixed addresses."""
        self._share()
        return self._device_inputs

    @property
    def device_custom_inputs(self) -> dict[str, Any]:
        """`custom_inputs` as Warp arrays on `device`."""
        self._share()
        return {
            name: self.layout.custom_input(name).reshape(view.shape) for name, view in self.layout.custom_inputs.items()
        }

    @property
    def device_outputs(self) -> Any:
        """The fields of `outputs` as Warp arrays on `device`, at fixed addresses."""
        self._share()
        return self._device_outputs

    @property
    def time(self) -> float:
        """The sum of the steps [s] since all worlds were last reset."""
        if not self._clock.told:
            self._clock.catch_up()
        return self._clock.time

    @time.setter
    def time(self, seconds: float) -> None:
        self._clock.time = seconds

    @property
    def program(self) -> Program:
        """The kernels and calls of one tick."""
        return self.runner.program

    @property
    def statistics(self) -> Statistics:
        """The raw sums behind `summary`. ``total.read(owner)`` returns them by name, with a row for each world.

        - ``"joint"``: ``limited_time`` [s], ``causes`` (each bit that ``limit`` has had), ``peak_demand`` [N·m],
          ``hottest`` [°C] and ``least_headroom`` [V].
        - ``"battery"``: ``energy`` [J], ``charge`` [A·s], ``peak_current`` [A], ``lowest_voltage`` [V] while on,
          ``cutoffs``, ``first_cutoff`` [s] and ``first_cause``.
        - ``"world"``: ``duration``, and the ``limited_time`` and ``first_limited`` of any joint [s].

        `actuator_sim.actuators.statistics` has the rest. An extreme or a first time that has met no value is infinite.
        """
        # In a rollout, they are as of the last `flush`.
        if self.layout.statistics is None:
            raise AttributeError("this pipeline keeps no statistics: build it with statistics=True")
        if self._staged:
            self._fetch()
        return self.layout.statistics

    def step(self, dt: float) -> None:
        """Run one tick of ``dt`` [s]. With 0, efforts are computed and no state advances."""
        if not 0.0 <= dt < 1e30:
            raise _bad_step(dt)
        if self.device.is_capturing:
            raise ValueError("step cannot be captured in a graph: use launch")
        if self._clock.in_graph:
            self._clock.catch_up()
        self._dt[0] = dt
        self._clock.advance(dt)
        if self._staged:
            self._host.merge_inputs()
            self._host.behind, self._clock.step_on_device = False, None
        self._launch()
        if self._tape is not None:
            self._tape.add(b"".join(self._taped))

    def launch(self, dt: float) -> None:
        """Queue one tick of ``dt`` [s] from `device_inputs` to `device_outputs`, with no copy and no wait.

        It goes to Warp's current stream, or into the graph that is being captured there. For torch's stream, call it
        inside ``wp.ScopedStream(wp.stream_from_torch())``. You can mix `step`, `launch` and your graph freely.

        A graph keeps the ``dt`` that it was captured with, and its replays count in `time`. Keep the pipeline for as
        long as the graph. Before you capture:

        - If the file has a script with events after time 0, see `pass_time`.
        - If you will `set` a fault or another key that adds laws, set it once now, even to the value that it has.
        - A class of your own must be graphable.
        """
        if not 0.0 <= dt < 1e30:
            raise _bad_step(dt)
        self._share()
        runner = cast(Runner, self.runner)
        if self.device.is_capturing:
            if not all(batch.graphable for batch in self.tick.batches):
                raise ValueError("launch cannot be captured: a class of your own says that it is not graphable")
            self._clock.record(dt)
            runner.run_on_device(dt)
            return
        self._dt[0] = dt
        self._clock.advance(dt)
        if self._staged:
            self._clock.send_step(dt)
        runner.launch()
        self._host.behind = True

    def pass_time(self, seconds: float) -> None:
        """Make the script's changes on time, when a caller's graph is about to run ticks that take so long.

        A graph cannot play the script. So call ``pass_time(0)`` before the capture, and ``pass_time(seconds)`` before
        each replay. From the first call on, `time` counts these seconds in place of the graph's own.
        """
        self._clock.told = True
        self._clock.advance(seconds)

    def flush(self) -> None:
        """Finish the ticks that are queued, and bring the host's and the device's arrays in line.

        If you keep a view from `inputs` or `outputs` while you `launch` on a GPU, call this after writing to it and
        before reading from it. Asking for `inputs` or `outputs` anew does the same, except that only `flush` sends
        inputs to a graph of your own.
        """
        self.runner.flush()
        self._clock.catch_up()
        if self._staged:
            self._host.send_inputs()
            self._host.fetch()

    def summary(self, worlds: Any = None) -> Summary:
        """Return the figures of ``replay --json`` for each of these worlds, since its last reset."""
        ids = world_ids(worlds, self.worlds)
        if self.layout.statistics is None:
            raise ValueError("a summary needs statistics: build the pipeline with statistics=True")
        self.runner.flush()
        self._clock.catch_up()
        return Summary(self, ids)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """Return a copy of every result, by name."""
        return {name: array.copy() for name, array in vars(self.outputs).items()}

    def explain(self) -> str:
        """Return the tick's laws in running order, the signals of each, and the generated source."""
        return explain(self.tick, self._extras, self.program)

    def reset(self, worlds: Any = None, *, world_mask: Any = None) -> None:
        """Return some worlds to their initial state: those of a list of ids or of a mask of bools, or else all.

        Inputs and what `set` changed stay as they are. Without ``worlds``, `time` and the script start again too.
        Ids and masks can be lists, NumPy arrays, Warp arrays or torch tensors, on any device; a slice works too.
        Like `set`, it checks them on the host, so it waits for a GPU. Its cost grows with the number of chosen worlds.
        """
        if world_mask is not None and (worlds is not None or np.asarray(on_host(world_mask)).dtype != bool):
            raise ValueError(f"world_mask must be {self.worlds} bools, and cannot stand beside worlds")
        ids = world_ids(worlds if world_mask is None else world_mask, self.worlds)
        self._before_host_work("reset")
        if ids is None:
            self._clock.time = 0.0
            self.script.rewind()
        elif not len(ids):
            return
        self.tick.restart(ids, everything=True)
        self._start_states.note_reset(ids)
        if self.layout.statistics:
            self.layout.statistics.reset(None if ids is None or len(ids) == self.worlds else ids)
        self._outputs_changed()
        if ids is None and self._clock.plays_at_once:
            self._clock.play_start()
        self._wait()

    @between_ticks
    def restart_control(self) -> None:
        """Empty delay lines and integrators, as when time jumps back. Charge and heat stay."""
        self.tick.restart(None, everything=False)

    @between_ticks
    def reset_custom_state(self, selected: ArrayLike) -> None:
        """Reset the state that users' own processors and drives keep, where a mask over (worlds, joints) is true."""
        self.tick.reset_custom_state(selected)

    def set(self, name: str, value: Any, worlds: Any = None) -> None:
        """Change a live parameter or a state from the next tick on, in these worlds (as for `reset`) or in all.

        ``name`` is a full key, the end of just one, or a pattern with ``*``. A joint's name or pattern may follow it,
        as in ``kp.*_knee``. A refused change raises `ValueError` and changes nothing.

        In this table, worlds are the chosen ones, and joints are those that the name covers, in the order of
        ``joint_names``. Where a pattern covers several batteries, they take the place of joints.

        | ``value`` | Goes to |
        |---|---|
        | a number | every world and joint |
        | a mapping, such as ``{"*_knee": 40}`` | those joints, in every world |
        | shape (worlds, 1) | each world |
        | shape (1, joints) | each joint |
        | shape (worlds, joints), or a mapping for each world | each world and joint |
        | a flat list, with ``worlds`` | each world |
        | a flat list, without | each world or each joint, by its length; refused if both fit and its values differ |

        A parameter that is itself a list, such as ``ocv_voltage``, takes one list, or one for each world.

        A world starts from the values that it has at its first tick with ``dt`` above 0. A state that you give, such
        as ``state_of_charge``, wins over ``initial_state_of_charge`` only until its world is reset. That also holds
        for a state in the file.

        With several worlds, some laws are left out until a key needs them, and `set` then compiles a kernel. Those
        keys are the faults, ``capacitance``, the limits on charging, and a driver's ``overvoltage``, ``diodes`` and
        ``standby_current``.
        """
        self.update({name: value}, worlds)

    def update(self, values: Mapping[str, Any], worlds: Any = None) -> None:
        """Do what `set` does, for several names at once. They are checked together."""
        ids = world_ids(worlds, self.worlds)
        self._before_host_work("set")
        self._apply(self._named.tables(values, ids), ids)

    def get(self, name: str, worlds: Any = None) -> NDArray[Any]:
        """Return a copy of a parameter or a state, with a row for each of these worlds, in a shape that `set` takes."""
        ids = world_ids(worlds, self.worlds)
        self._before_host_work("get")
        return self._named.read(name, ids)

    def apply(self, changes: Mapping[str, Rows]) -> None:
        """Make several changes at once in all worlds, each a table by full name."""
        self.runner.flush()
        self._wait()
        self._clock.count_replays()
        self._apply(changes, None)

    @between_ticks
    def write_gain(self, name: str, values: NDArray[np.floating]) -> None:
        """Overwrite a gain such as ``kp`` wherever a drive has it, unchecked. Shape (joints,) or (worlds, joints)."""
        for batch in self.joint_batches:
            batch.write_gain(name, values)

    @between_ticks
    def restore_gain(self, name: str) -> None:
        """Undo `write_gain`."""
        names = (f"{group.drive.block.path}.{name}" for group in self.config.groups)
        self.apply({name: self.live.get(name) for name in names if self.live.is_live(name)})

    def engagement(self) -> NDArray[np.float32]:
        """Return each joint's place on the recovery ramp, shape (worlds, joints): 0 to 1, or -1 if latched off."""
        levels = np.ones_like(self.layout.outputs.effort)
        for batch in self.joint_batches:
            levels[:, batch.columns] = batch.engagement().reshape(self.worlds, -1)
        return levels

    def undervoltage_levels(self) -> NDArray[np.float32]:
        """Return the bus voltage [V] under which each joint's driver trips, shape (worlds, joints), or 0 for none."""
        self.runner.flush()
        levels = np.zeros_like(self.layout.outputs.effort)
        for batch in self.joint_batches:
            levels[:, batch.columns] = batch.undervoltage_levels().reshape(self.worlds, -1)
        return levels

    def change(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call ``function(self, *arguments)`` after the ticks so far. A tape gets the call, and not what it does."""
        self.runner.flush()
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

    def play(self, tape: Iterable[Piece]) -> None:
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

    def _apply(self, changes: Mapping[str, Rows], ids: Ids) -> None:
        commit = self.live.prepare(changes, ids)
        extras = self._extras.after(map(self.live.find, changes)) if changes else self._extras
        if extras != self._extras and self._clock.in_graph:
            raise ConfigError(
                f"{listing(changes)}: needs laws that the captured graph lacks. "
                "Set it once before the capture, even to the value that it has"
            )
        commit()
        if self._start_states.follow(changes, ids):
            self._outputs_changed()
        if extras != self._extras:
            self._extras = extras
            self._launch = self.runner.compile(extras)
        self._wait()

    def _before_host_work(self, what: str) -> None:
        if self.device.is_capturing:
            raise ValueError(f"{what} works on the host, so it cannot be captured: call it between the graph's replays")
        self.runner.flush()
        self._wait()
        self._clock.catch_up()

    def _wait(self) -> None:
        """Let the device finish, if the caller may launch on streams that do not wait for ours."""
        if self.layout.buffer.shared and not self.device.is_capturing:
            self.layout.buffer.wait()

    def _share(self) -> None:
        if self.options.rollout:
            raise ValueError("a rollout queues its ticks, so it has no device arrays and cannot launch one")
        if not (self._clock.plays_at_once or self.device.is_capturing):
            self._clock.play_start()  # a caller's graph could not
        if self._staged:
            self._host.share()

    def _take_inputs(self) -> None:
        if self._staged and not self.device.is_capturing:
            self._host.merge_inputs()
            self._host.inputs_taken = not self.options.rollout

    def _fetch(self) -> None:
        if self.layout.buffer.shared and not self.device.is_capturing:
            self._clock.catch_up()
            self._host.fetch()

    def _outputs_changed(self) -> None:
        """Those who use only the host's outputs may keep their views, so they get the news at once."""
        self._host.behind = True
        if not self.layout.buffer.shared:
            self._host.fetch()
