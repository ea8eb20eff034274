"""A recording's trajectories and twists, which ask for a motion over time: which to take, and by which clock."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from actuator_sim.config.schema import Config
from actuator_sim.loop.indirect_decoders import read_trajectory
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import CMD_VEL, JOINT_TRAJECTORY, TRAJECTORY
from actuator_sim.offline import topic_search as search
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.offline.command_checks import Handler
from actuator_sim.offline.schedule import Schedule
from actuator_sim.offline.stamps import Times


def find_motions(
    bag: Bag, config: Config, states: Sequence[str], taken: Mapping[str, str | None], has_better: Callable[[], bool]
) -> list[str]:
    """Return the topics of trajectories and twists for the joints that the commands ``taken`` so far leave out.

    A controller's own topic lacks the goals that it got as actions, so it does not count if the bag ``has_better``.
    """
    if any(taken.values()):  # an array has every joint
        return []
    left = set(config.settings.joints).difference(*(search.joints_of(bag, topic) for topic in taken))
    found = [name for name in search.nearby(search.ending(bag, TRAJECTORY), states) if search.held(bag, name, left)]
    spaces = {"", *(state.rpartition("/")[0] for state in states)}
    own = [name for name in found if name.rpartition("/")[0] in spaces]
    if found and not (taken or own) and has_better():
        found = []
    chosen = search.choose(bag, found, left, own, "--commands")
    if config.base and left.difference(*(search.joints_of(bag, name) for name in chosen)) & {*config.base.wheels}:
        twists = search.nearby(search.ending(bag, *(replace(CMD_VEL, type=kind) for kind in CMD_VEL.types)), states)
        shortest = [name for name in twists if name.count("/") == min(other.count("/") for other in twists)]
        chosen += filter(None, [search.only(shortest, "--commands")])
    return chosen


def motion_topics(bag: Bag, among: Collection[str]) -> list[str]:
    """Return those of some topics that hold trajectories or twists."""
    return [name for name in bag.of_type(*search.MOTION_TYPES) if name in among]


def motion_handler(kind: str, loop: Loop, schedule: Schedule, recorded: Times, ticking: bool) -> Handler:
    """Return what hands a loop messages of this type. ``recorded`` has each message's time of recording [ns].

    A trajectory's stamp is on the recording's clocks, which the schedule has replaced. A loop that is ``ticking`` has
    followed its trajectories up to the last state, and any other up to the message.
    """
    if kind != JOINT_TRAJECTORY:
        return TopicReader(replace(CMD_VEL, type=kind), loop).read
    stamps = np.zeros(len(recorded), np.int64)
    for publisher in schedule.publishers:
        stamps[publisher.stream.numbers] = publisher.stream.stamps
    states = np.flatnonzero(schedule.stamps)
    played, stamps = np.maximum.accumulate(schedule.stamps[states]), stamps[schedule.order[states]]

    def hand(data: bytes, now: int) -> None:
        clocks = [int(recorded[schedule.order[schedule.now.searchsorted(now)]])]
        last = max(int(played.searchsorted(loop.states.stamp, "right")) - 1, 0)
        if len(states) and stamps[last]:
            clocks.insert(0, int(stamps[last]) + (0 if ticking else now - int(played[last])))
        try:
            loop.on_indirect(read_trajectory(data), now, clocks)
        except BadMessage as cause:
            loop.drop(TRAJECTORY.tail, cause)

    return hand
