"""A bag as a set-up reads it: which topics are its inputs, when each message counts, and what is amiss in them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.drives.pid import DrivePID
from actuator_sim.config.schema import Config
from actuator_sim.config.settings import NO_PASS_THROUGH
from actuator_sim.errors import UserError
from actuator_sim.loop.decoders import JointStateDecoder, decoder_for
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.routes import JointArrays
from actuator_sim.loop.topics import (
    CLOCK,
    CMD_VEL,
    COMMANDS,
    CONTROLLER_STATE,
    EFFORTS,
    INPUTS,
    JOINT_STATE,
    LIMITED_COMMANDS,
    SETPOINTS,
    STATES,
    Role,
    Topic,
    topics_of,
)
from actuator_sim.offline import command_checks, command_topics, position_units
from actuator_sim.offline import topic_search as search
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.offline.command_checks import Handler
from actuator_sim.offline.contents import Stream, arrivals, read_streams
from actuator_sim.offline.mapped_bag import MappedBag, mapping_hint
from actuator_sim.offline.mapped_messages import converted_decoder
from actuator_sim.offline.motion_topics import find_motions, motion_handler, motion_topics
from actuator_sim.offline.recorded_velocities import check_velocities
from actuator_sim.offline.schedule import Schedule
from actuator_sim.offline.stamps import SECOND, Times
from actuator_sim.report.output import listing, reading

_LEAST_HOLE = 0.25  # s without states; a longer `state_timeout` takes its place
_MEASURED = {"effort_source": "measured", "effort_output": "total", "effort_array_topic": "", "effort_joint_topic": ""}
_MEASURED |= NO_PASS_THROUGH


def _wraps(positions: NDArray[np.float64]) -> NDArray[np.bool_]:
    extent = np.fmax.reduce(positions) - np.fmin.reduce(positions)
    return np.asarray((extent < math.tau + 0.01) & (np.abs(np.diff(positions, axis=0)) > 1.5 * math.pi).any(axis=0))


def _same_clock(own: Times, known: Times, stamps: Times, recorded: Times) -> bool:
    """Return whether ``stamps`` run on, and are as far from their time of recording as the states' ``own`` are."""
    if (np.diff(own) < 0).any() or own[0] == own[-1] or (np.diff(stamps) < 0).any() or stamps[0] == stamps[-1]:
        return False
    then = np.interp(recorded - known[0], known - known[0], own - own[0])
    return bool(abs(np.median(stamps - own[0] - then)) < SECOND)


class Recording:
    """``states`` and ``commands`` name topics, where they are not to be found by type and name.

    With ``measured``, or where there are no commands, the recorded effort stands in for the drives: ``changes`` then
    holds the parameters that say so. ``use_sim_time`` is the parameter file's, if it has one. A body that is
    ``following`` it needs no effort, and either states or commands will do.
    """

    def __init__(
        self,
        bag: Bag,
        config: Config,
        states: Sequence[str],
        commands: Sequence[str],
        measured: bool,
        use_sim_time: bool | None,
        following: bool = False,
    ) -> None:
        self.bag, self._config, settings, joints = bag, config, config.settings, config.settings.joints
        self.notes: list[str] = []
        self.changes: dict[str, Any] = {}
        self.node_ran = bool(search.ending(bag, EFFORTS, LIMITED_COMMANDS))
        """Whether the node drove the recorded robot."""
        self.others: dict[str, Topic] = {}
        """The bag's topics that are further inputs of the node."""
        self.states = self._find_states(states, commands if following else None) if joints else []
        self.commands: dict[str, str | None] = {}
        if commands and (measured or settings.shadow):
            raise UserError("--commands has no effect with --measured, or unless effort_source is 'model'")
        if joints and not measured and not settings.shadow:
            self.commands = self._find_commands(commands, self.states, following)
        if self.commands and not commands and not following and self._would_drift():
            self.notes.append(
                "the measured effort is used, since a pid drive's integral drifts on a motion that does not answer it. "
                f"To play the commands all the same, give --commands {next(iter(self.commands))}"
            )
            self.commands, measured = {}, True
        self.motions = motion_topics(bag, self.commands)
        """Those of the commands that are trajectories or twists."""
        if joints and not self.commands and not following and (measured or settings.effort_source != "motion"):
            self._use_measured_effort(asked=measured or settings.shadow)
        self.node_got_commands = self.node_ran and not any(search.is_controllers(bag, name) for name in self.commands)
        self.not_taken = self._note_choices(bool(states), bool(commands))
        """The topics that could have served in place of those taken."""
        self.others = self._find_others()
        if not (self.states or self.commands or self.others):
            raise UserError(f"the set-up has no joints, and {bag.name} no load_current: {search.inventory(bag)}")
        self._clocks = search.ending(bag, CLOCK)[:1] if use_sim_time is not False else []

        # A job's table may be written by hand: a long step is then no hole, and a leap no second publisher.
        as_written = following and bag.kind == "table"
        sampled = [
            name for name in self.commands if bag.topics[name].type != CONTROLLER_STATE and name not in self.motions
        ]
        stamped = [*bag.of_type(JOINT_STATE, CONTROLLER_STATE), *self._clocks]
        messages = reading(self.messages(), bag.count([*self.states, *self.commands, *self.others, *self._clocks]))
        streams, recorded = read_streams(messages, joints, self.states, sampled, stamped, as_written)
        if not len(recorded):
            raise UserError("; ".join((f"no message of {bag.name} can be read", *bag.notes)))
        least_hole = round(min(math.inf if as_written else max(settings.state_timeout, _LEAST_HOLE), 86_400) * 1e9)
        self.schedule = Schedule(streams, recorded, self.commands, self._clocks, least_hole, bool(use_sim_time))
        self.notes += self.schedule.notes
        if isinstance(bag, MappedBag) and not self._clocks:
            for one in self.schedule.publishers:
                bag.doubt_clock(one.stream.topic, one.time.pace)
        self._recorded = recorded
        motions = {one.stream: one.stream.motion(joints) for one in self.schedule.publishers}
        unused, self._units, notes = check_velocities(joints, self.schedule, motions, bool(self.commands))
        self.notes += notes
        self.contradicted = unused
        """The joints whose recorded velocity is not used."""
        self.wrapping = {joint for motion in motions.values() for joint in compress(joints, _wraps(motion[0]))}
        """The joints whose recorded position leaps by a turn."""
        self.orders: dict[str, list[str]] = {}
        """For each topic without names, the joint of each value."""
        self._order_arrays(streams, search.given_orders(bag, commands), motions)
        self._intruding: dict[str, bytes] = {}
        for stream in (stream for stream in streams if stream.topic in sampled):
            is_array = bool(self.commands[stream.topic])
            if not as_written and (body := command_checks.intruding_body(stream, recorded, is_array)):
                self._intruding[stream.topic] = body
                self.notes.append(f"a second publisher on {stream.topic} is ignored: it repeats one command")
            if not is_array:
                self.notes += command_checks.doubts(
                    stream, joints, motions, not self.orders.keys().isdisjoint(self.states)
                )

    def messages(self) -> Iterator[tuple[str, int, bytes]]:
        """Yield the topic, the time of recording [ns] and the bytes of every message that is used."""
        return arrivals(self.bag, self.states, self.commands, [*self.others, *self._clocks])

    def played_times(self, stamps: Times, recorded: Times) -> NDArray[np.float64]:
        """Return the time [s] since the first tick of other messages; NaN for those in a hole, or beyond the states.

        Their ``stamps`` count if those are on the states' clock, and else the time at which they were ``recorded``.
        """
        schedule, known = self.schedule, self._recorded
        now = np.empty_like(schedule.now)
        now[schedule.order] = schedule.now
        if schedule.publishers:
            main = max(schedule.publishers, key=lambda one: len(one.numbers))
            start = min(now[one.numbers[0]] for one in schedule.publishers)
            own = main.stream.stamps[np.searchsorted(main.stream.numbers, main.numbers)]
            now, known = now[main.numbers] - start, known[main.numbers]
            if _same_clock(own, known, stamps, recorded):
                known, recorded = own, stamps
        else:
            now = now - now[0]
        wanted, known = (recorded - known[0]) / 1e9, (known - known[0]) / 1e9
        times = np.interp(wanted, known, now / 1e9, left=math.nan, right=math.nan)
        # Across a hole, the schedule's time moves on by 1 ns.
        cut = np.append((np.diff(now) <= 1) & (np.diff(known) > _LEAST_HOLE), False)
        before = (np.searchsorted(known, wanted, "right") - 1).clip(0)
        return np.where(cut[before] & (wanted > known[before]), math.nan, times)

    def state_decoder(self) -> Callable[[bytes], JointArrays]:
        """Return what decodes a state, with its positions in rad or m."""
        units = dict(zip(self._config.settings.joints, self._units.tolist(), strict=True))
        decode = JointStateDecoder().decode
        return (lambda data: position_units.in_si(units, decode(data))) if (self._units != 1).any() else decode

    def handlers(self, loop: Loop, ticking: bool = True) -> dict[str, Handler]:
        """Return, by topic, what hands a loop a message and the time [ns]. ``ticking`` is for `motion_handler`."""
        handlers: dict[str, Handler] = dict.fromkeys(self.states, TopicReader(STATES, loop).read)
        for name, target in self.commands.items():
            if name in self.motions:
                handlers[name] = motion_handler(
                    self.bag.topics[name].type, loop, self.schedule, self._recorded, ticking
                )
                continue
            if target:
                topic = search.ARRAYS[target]
                reader = TopicReader(topic, loop, decoder_for(topic, self.orders[name]))
            elif self.bag.topics[name].type == CONTROLLER_STATE:
                reader = TopicReader(SETPOINTS, loop)
            elif name in self.bag.mapped.get("commands", ()):
                reader = TopicReader(replace(COMMANDS, name=name), loop, converted_decoder(loop.settings.joints))
            else:
                reader = TopicReader(COMMANDS, loop)
            body = self._intruding.get(name)
            handlers[name] = command_checks.without(body, reader.read) if body else reader.read
        wanted = topics_of(self._config, *INPUTS, custom_inputs=list(loop.pipeline.custom_inputs))
        return handlers | {
            name: TopicReader(topic, loop).read for name, topic in self.others.items() if topic in wanted
        }

    def unused(self) -> str:
        """Return words, to follow others, on the topics that are not played though their names say "command"."""
        unused = search.unused_commands(self.bag, [*self.commands, *self.others])
        return f" (not usable as they are, or without --commands: {listing(unused)})" if unused else ""

    def _find_commands(self, given: Sequence[str], states: Sequence[str], following: bool) -> dict[str, str | None]:
        bag, config = self.bag, self._config
        found = search.find_commands(bag, given, config.settings.joints, states)
        if not config.base and (twists := [name for name in bag.of_type(*CMD_VEL.types) if name in found]):
            raise UserError(f"--commands {twists[0]}: a twist needs a 'base' in the parameters, which names the wheels")
        if given or bag.mapped.get("commands"):
            return found

        def has_better() -> bool:
            return bool(states) if following else any(map(self._has_effort, states))

        return found | dict.fromkeys(find_motions(bag, config, states, found, has_better))

    def _find_states(self, given: Sequence[str], commands: Sequence[str] | None) -> list[str]:
        """``commands`` are the topics named as such, where it is enough to find those."""
        bag, joints = self.bag, self._config.settings.joints
        found = search.find_states(bag, given, joints)
        if any(search.held(bag, topic, joints) for topic in found):
            return found
        if commands is not None and not given and self._find_commands(commands, [], following=True):
            return []
        every = found or bag.of_type(JOINT_STATE)
        unnamed = f"no joint, and does not hold {len(joints)} values"
        held = "; ".join(f"{name} names {listing(search.joints_of(bag, name)) or unnamed}" for name in every[:5])
        cause = f"{held}. Make 'joints' match, or choose a topic with --states"
        if not every:
            cause = f"It has no {JOINT_STATE}, only {search.inventory(bag)}. {mapping_hint(bag)}"
        raise UserError(". ".join((f"{bag.name} has no states of {listing(joints)}", *bag.notes, cause)))

    def _note_choices(self, states_given: bool, commands_given: bool) -> list[str]:
        joints, not_taken = self._config.settings.joints, []
        choices = (
            ("states", self.states, states_given, search.state_topics(self.bag)),
            ("commands", self.commands, commands_given, search.command_topics(self.bag, self.states)),
        )
        for kind, taken, given, candidates in choices:
            left = [name for name in candidates if name not in (*self.states, *self.commands)]
            if taken and not given and (left := [name for name in left if search.held(self.bag, name, joints)]):
                self.notes.append(f"{kind} are taken from {listing(taken)}, not {listing(left)}: --{kind} chooses")
                not_taken += left
        return not_taken

    def _find_others(self) -> dict[str, Topic]:
        roles = (Role.GAINS, Role.CUSTOM_INPUT, Role.BATTERY_INPUT) if self.commands else (Role.BATTERY_INPUT,)
        custom = dict.fromkeys(name.rpartition("/inputs/")[2] for name in self.bag.topics if "/inputs/" in name)
        others = {}
        for topic in topics_of(self._config, *roles, custom_inputs=list(custom)):
            found = search.nearby(search.ending(self.bag, topic), self.states)
            if len(found) > 1:
                self.notes.append(f"left out, since each could be meant: {listing(found)}")
            elif found:
                others[found[0]] = topic
        return others

    def _use_measured_effort(self, asked: bool) -> None:
        absent = f"no commands for these joints{self.unused()}"
        if not any(self._has_effort(topic) for topic in self.states):
            if self.bag.kind == "table":
                raise UserError(
                    f"{self.bag.name} has no JOINT/effort that is ever other than zero. "
                    "Add those columns, or set effort_source: motion"
                )
            raise UserError(
                f"{self.bag.name} has {'' if asked else f'{absent}, and '}no measured effort: on "
                f"{listing(self.states)} it is absent or always zero. Record joint_commands or a trajectory "
                "controller's controller_state, name a topic with --commands, or set effort_source: motion"
            )
        if bare := [f"actuators.{group.name}" for group in self._config.groups if group.motor is None]:
            reason = "" if asked else f"{self.bag.name} has {absent}, so its measured effort is used. "
            raise UserError(f"{reason}To turn measured effort into current, give a motor to {listing(bare)}")
        self.notes += [] if asked else [f"the {self.bag.kind} has {absent}, so its measured effort is used"]
        self.changes = dict(_MEASURED)

    def _would_drift(self) -> bool:
        """Return whether a position loop integrates, while the recording has efforts that could stand in for it.

        A command that is played one tick off leaves an error in the integral, and nothing ever takes that out again.
        """
        groups = self._config.groups
        loops = [group.drive for group in groups if group.drive and issubclass(group.drive.block.kind, DrivePID)]
        integrates = any(any(drive.column("ki")) for drive in loops)
        return integrates and all(group.motor for group in groups) and any(map(self._has_effort, self.states))

    def _has_effort(self, topic: str) -> bool:
        joints = self._config.settings.joints
        for *_, layout in search.layouts(self.bag, [topic]):
            names, pushing = layout.names or joints, np.abs(layout.arrays[2]) > 0
            if len(pushing) == len(names) and not set(compress(names, pushing)).isdisjoint(joints):
                return True
        return False

    def _order_arrays(self, streams: Sequence[Stream], given: dict[str, list[str]], motions: dict[Stream, Any]) -> None:
        joints = list(self._config.settings.joints)
        self.orders = {topic: joints for topic in self.states if not search.joints_of(self.bag, topic)}
        named = [topic for topic, target in self.commands.items() if not target]
        served = {joint for topic in named for joint in search.joints_of(self.bag, topic)}
        if self._config.base and not set(named).isdisjoint(self.bag.of_type(*CMD_VEL.types)):
            served.update(self._config.base.wheels)
        for stream in streams:
            topic, target = stream.topic, self.commands.get(stream.topic)
            if target == "impedance":
                self.orders[topic] = joints
            elif target:
                names = command_topics.array_joints(self._config, stream, target, given.get(topic, ()), served)
                if topic not in given:
                    command_topics.check_order(self._config, stream, target, names, motions)
                self.orders[topic] = names
        self.notes += [
            f"{topic} has no joint names, so it is taken in the order {listing(names, 64)}"
            for topic, names in self.orders.items()
        ]
