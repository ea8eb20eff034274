"""Runs a job in one world, or in many that differ by live parameters."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from actuator_sim.codegen.kernel_cache import despite_cache_problems
from actuator_sim.errors import UserError
from actuator_sim.flags import Status
from actuator_sim.loop.topics import GAINS
from actuator_sim.offline.variant_worlds import variant_worlds
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.runner import quiet_warp
from actuator_sim.pipeline.summary import Figures
from actuator_sim.plant.closed_loop import kernels
from actuator_sim.plant.closed_loop.bodies import Bodies, MujocoBodies, Worlds
from actuator_sim.plant.closed_loop.coupling import TARGETS, Coupling, joint_columns
from actuator_sim.plant.closed_loop.figures import RunFigures, watch_requirements
from actuator_sim.plant.closed_loop.job import LONGEST_RUN, Commander, Job
from actuator_sim.plant.closed_loop.verdict import Verdicts, failure
from actuator_sim.plant.controller import Array, ControllerFailure, NotBuilt, OneWorldOnly, RobotInfo
from actuator_sim.plant.robot import Robot
from actuator_sim.plant.upright import LOOK_PERIOD
from actuator_sim.report.output import listing

Changes = Mapping[str, Any]
"""Parameters by full name."""
_EARLY = 1e-6  # of a tick, which keeps rounding from putting off what is due
_PARTS = 8  # of a batch whose controller has failed. Halves would double the runs of one that always fails
_SURELY_FINE = 1e4  # a command under this in size has no bad value


class Simulation:
    """`run` it once, then take its `results`. ``worlds`` has each world's own parameters.

    A world ends when its controller or its physics fails, and under ``until_failure`` at any failure.
    """

    def __init__(self, job: Job, worlds: Sequence[Changes] = ({},), threads: int | None = None) -> None:
        quiet_warp()
        self.job, config = job, job.configure(worlds[0])
        self.dt, self.ticks = 1 / config.settings.rate, 0
        self.robot = job.scene.robot(self.dt, config=config)
        driven = set(joint_columns(self.robot, config.settings.joints, job))
        self.notes = [*job.notes(), *self.robot.notes]
        """What the user should know of the run, in all its worlds."""
        if idle := [name for number, name in enumerate(self.robot.joints) if number not in driven]:
            self.notes.append(
                f"these joints of the model are not in the parameters, and get no effort: {listing(idle)}"
            )
        build = partial(Pipeline, device=job.device, statistics=True, as_batch=True, note_refusals=True)
        self.pipeline = pipeline = variant_worlds(config, worlds, build)
        self._find_rest()
        if job.duration is None and not np.isfinite(pipeline.outputs.capacity).any():
            raise UserError("--until failure needs --duration here: no battery has a capacity, so none would run out")
        self.last_tick = max(1, math.ceil((job.duration or LONGEST_RUN) / self.dt - _EARLY))
        if self.last_tick >= 1 << 31:
            raise UserError(f"{self.last_tick} ticks are too many: lower --duration or the rate")
        self._bodies = _bodies(job, self.robot, pipeline, threads)
        self.coupling = Coupling(job, self.robot, pipeline, self._bodies)
        passive = [joint for group in config.groups if group.command_interfaces == () for joint in group.joints]
        self._uncommanded = np.flatnonzero(waiting := np.isin(pipeline.joint_names, passive))
        self.coupling.write_input("status", (Status.WAITING * waiting).astype(np.int32))
        despite_cache_problems(self.coupling.look)
        self._figures = RunFigures(self.robot, pipeline, self.coupling)
        watched = watch_requirements(job.requirements, self._figures, self.coupling)
        self._verdicts = Verdicts(job, pipeline, self.coupling, watched)
        self._advance = self._bodies.stepper(self.coupling.tick, pipeline.captured)
        self.running = np.ones(len(worlds), bool)
        self._stopped: dict[int, Figures] = {}
        self._at_failure: dict[int, Figures] = {}
        self.command: dict[str, Array] = {}
        """The last one."""
        self._gains: dict[str, bytes] = {}
        self._given: tuple[str, ...] = ()
        self._changed = [*job.changes, *worlds[0]]

    @property
    def time(self) -> float:
        """[s] from the start."""
        return self.ticks / self.pipeline.config.settings.rate

    def run(
        self, each_look: Callable[[], bool | None] | None = None, each_tick: Callable[[], None] | None = None
    ) -> None:
        """Run to the end. ``each_look`` is called at least every 20 ms, and stops the run by returning false.

        Raises `ControllerFailure` if a controller fails in a batch, since that cannot be put down to one world.
        """
        worlds = self.pipeline.worlds
        try:
            self._run(self._commander(worlds), each_look, each_tick)
        except ControllerFailure as error:
            if worlds > 1 and not (isinstance(error, NotBuilt) and self._fails_alike_alone(error)):
                raise
            self._stop(dict.fromkeys(range(worlds), failure("controller", str(error), self.time)))

    def results(self) -> list[Figures]:
        """Return each world's figures and verdict, as of when it ended."""
        self.notes += [f"the script's change was refused: {problem}" for problem in self.pipeline.script.refused]
        cut_short = self.running & (self.ticks < self.last_tick)
        self._stopped |= {
            world: failure("stopped", "the run was stopped before its end", self.time)
            for world in np.flatnonzero(cut_short).tolist()
        }
        return self._verdicts.judge(self._figures.read(), self._stopped, self._at_failure, self.last_tick)

    def _commander(self, worlds: int) -> Commander:
        return self.job.commands(
            RobotInfo([*self.pipeline.joint_names], worlds, [*self.pipeline.battery_names], self.pipeline.config.base)
        )

    def _fails_alike_alone(self, error: NotBuilt) -> bool:
        try:
            self._commander(1)
        except NotBuilt as alone:
            return str(alone) == str(error)
        return False

    def _find_rest(self) -> None:
        """Bring the outputs in line with each world's parameters, so that the first state has the right voltage."""
        pipeline = self.pipeline
        pipeline.inputs.status[:] = Status.WAITING
        with pipeline.statistics.paused():
            pipeline.step(0.0)
        pipeline.inputs.status[:] = 0
        pipeline.restart_control()
        pipeline.flush()
        pipeline.pass_time(0.0)  # which says that `_run` will see to the script

    def _run(
        self, commander: Commander, each_look: Callable[[], Any] | None, each_tick: Callable[[], None] | None
    ) -> None:
        pipeline, coupling, bodies, dt = self.pipeline, self.coupling, self._bodies, self.dt
        period, between_looks = max(commander.period / dt, 1.0), max(1, int(LOOK_PERIOD / dt + _EARLY))
        self._review_period(commander.period)
        pushes, news = sorted(self.robot.pushes, reverse=True), coupling.seen["news"].data
        tick = calls = next_call = 0
        known, going = 0.0, True
        while tick < self.last_tick and going:
            if tick == next_call:
                going = self._command(commander)
                calls += 1
                next_call = math.ceil(calls * period - _EARLY)
            end = min(next_call, tick + between_looks, self.last_tick)
            while tick < end and going:
                if pushes and pushes[-1] == tick:
                    bodies.push(self.robot.pushes[pushes.pop()])
                pipeline.time = tick * dt
                pipeline.pass_time(dt if pipeline.captured else 0.0)  # outside a graph, each launch counts its own
                until = tick + 1 if each_tick else min(end, pushes[-1]) if pushes else end
                if pipeline.script.next_time <= until * dt:  # a change acts from the tick that ends at its time
                    until = max(tick + 1, math.ceil(pipeline.script.next_time / dt) - 1)
                self._advance(until - tick)
                self.ticks = tick = until
                if each_tick:
                    each_tick()
            coupling.look()
            if (broken := bodies.broken()) or news[0, 0] != known:
                known, going = news[0, 0], self._attend(broken)
            if each_look and each_look() is False:
                break

    def _review_period(self, period: float) -> None:
        settings = self.pipeline.config.settings
        if 0 < period < self.dt * (1 - _EARLY):
            self.notes.append(
                f"the controller is called once a tick, at {settings.rate:g} Hz, which is under its own rate"
            )
        if 0 < settings.command_timeout <= period:
            self.notes.append(f"each command is held for {period:g} s; in the node, command_timeout would let it lapse")

    def _review_gain(self, name: str) -> None:
        def among(keys: Iterable[str]) -> bool:
            return any(f".drive.{name}." in f"{key}." for key in keys)

        if not among(self.pipeline.config.keys()):
            self.notes.append(f"the controller gives {name}, which no drive in the parameters has")
        elif among(self._changed):
            self.notes.append(f"the controller gives {name}, which takes the place of the {name} that you set or vary")

    def _command(self, commander: Commander) -> bool:
        """Ask for a command and pass it on. Return whether any world goes on."""
        coupling, going = self.coupling, True
        self.command = command = commander(coupling.state(self.time))
        if (given := tuple(command)) != self._given:
            self._given = given
            for name in TARGETS.keys() - given:
                coupling.orders[TARGETS[name]][:] = math.nan
            self.notes += [
                f"nothing gives the drives' input '{name}', so it stays 0"
                for name in self.pipeline.custom_inputs
                if f"inputs/{name}" not in given
            ]
        doubtful = False
        for name, values in command.items():
            if name in GAINS:
                doubtful |= self._gains.get(name) != values.tobytes()
            elif name not in TARGETS:
                coupling.write_input(name, values)
            else:
                (orders := coupling.orders[TARGETS[name]])[:] = values
                doubtful |= not np.abs(orders).max() < _SURELY_FINE
                if len(self._uncommanded):
                    orders[:, self._uncommanded] = math.nan
        if doubtful:
            if bad := {world: cause for world, cause in commander.bad_values(command).items() if self.running[world]}:
                going = self._stop({world: failure("controller", cause, self.time) for world, cause in bad.items()})
            for name in command.keys() & GAINS:
                self._write_gain(name, command[name])
        coupling.send()
        return going

    def _write_gain(self, name: str, values: Array) -> None:
        if name not in self._gains:
            self._review_gain(name)
        if self._gains.get(name) != values.tobytes():
            self._gains[name] = values.tobytes()
            if np.isnan(values).all():
                self.pipeline.restore_gain(name)
            else:
                self.pipeline.write_gain(name, np.broadcast_to(values, self.pipeline.outputs.effort.shape))

    def _attend(self, broken: Mapping[int, str]) -> bool:
        """See to what the kernels and the physics have found. Return whether any world goes on."""
        events = self.coupling.seen["events"]
        diverged = np.flatnonzero(self.running & (events[:, kernels.DIVERGED] < math.inf)).tolist()
        causes = dict.fromkeys(diverged, "a speed grew without bound") | dict(broken)
        advice = "Lower the gains, or raise --armature or the rate"
        self._stop(
            {
                world: failure(
                    "diverged",
                    f"the simulation diverged ({cause}). {advice}",
                    min(self.time, events[world, kernels.DIVERGED]),
                )
                for world, cause in causes.items()
            }
        )
        failed = np.flatnonzero(self.running & (events.min(axis=1) < math.inf))
        if self.job.until_failure:
            self._end(failed)
        elif new := [world for world in failed.tolist() if world not in self._at_failure]:
            figures = self._figures.read()
            self._at_failure |= {world: figures[world] for world in new}
        self.coupling.follow_far_joints(self.running)
        return bool(self.running.any())

    def _stop(self, failures: Mapping[int, Figures]) -> bool:
        self._stopped |= failures
        self._end(np.array(list(failures), np.intp))
        return bool(self.running.any())

    def _end(self, worlds: Worlds) -> None:
        if len(worlds):
            self.running[worlds] = False
            self._bodies.drop(worlds)
            self._figures.freeze(worlds)


def _bodies(job: Job, robot: Robot, pipeline: Pipeline, threads: int | None) -> Bodies:
    if job.in_warp:
        from actuator_sim.plant.closed_loop.warp_bodies import WarpBodies

        return WarpBodies(robot, pipeline.worlds, pipeline.device)
    return MujocoBodies(robot, pipeline.worlds, threads or len(os.sched_getaffinity(0)))


def run_worlds(
    job: Job, worlds: Sequence[Changes], threads: int | None = None, done: Callable[[float], None] | None = None
) -> list[Figures]:
    """Return the results of worlds that differ only by live parameters, each as it would be alone.

    ``done`` hears now and then what share of the work has been done since it last did. Each result has the
    ``notes`` of its run and the ``warnings`` of its world.
    """
    simulation, reported = Simulation(job, worlds, threads), 0.0

    def report() -> None:
        nonlocal reported
        if done and (share := simulation.ticks / simulation.last_tick) > reported + 0.01:
            done(share - reported)
            reported = share

    try:
        simulation.run(report if done else None)
    except ControllerFailure as error:  # any of the worlds may be to blame, so they run again in smaller batches
        size = 1 if isinstance(error, OneWorldOnly) else -(-len(worlds) // _PARTS)
        results = []
        for first in range(0, len(worlds), size):
            results += run_worlds(job, some := worlds[first : first + size], threads)
            if done:
                done((1 - reported) * len(some) / len(worlds))
        if isinstance(error, OneWorldOnly) or not any(one["failures"] for one in results):
            slow = "each variant ran alone, which is slow, since the controller cannot steer several worlds at once"
            for result in results:
                result["notes"] = list(dict.fromkeys((*result["notes"], slow)))
        return results
    if done:
        done(1 - reported)
    results = simulation.results()
    return [{**result, "notes": simulation.notes} for result in results]
