"""Puts a recording's messages on one clock, in the order in which they were sent, and cuts out its holes.

A recording is judged by its own stamps and rate. The node's watchdogs guard a live robot, and would spoil the count.

- A hole is a time without states of over five of their periods, 0.25 s and ``state_timeout``. It is not counted, and
  neither is time with commands before the first state or after the last.
- After a hole, or where a simulation starts again, delay lines and integrators restart. Charge and heat stay.
- Commands whose stamps are steadily up to 2 s off the states' are taken to be on another clock, since a topic that
  always arrives late looks the same.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from actuator_sim.errors import UserError, counted
from actuator_sim.offline.contents import Stream
from actuator_sim.offline.stamps import SECOND, Flags, OwnTime, Times, own_time, runs
from actuator_sim.report.output import listing, span

LEFT_OUT, CLOCK_SET, RESTART = 1, 2, 3
"""Marks of a message. After the latter two its motion need not follow from the last; a restart also ends control."""

_OUT_OF_ORDER = SECOND // 50  # by less than this, or three periods, the order of recording is the better guide
_ANOTHER_CLOCK = 86_400 * SECOND  # a step of the time of recording, where nothing else tells the time
_BURST = 2 * SECOND  # for which a recorder may hold messages up as a matter of course
_SHUFFLED = 10  # settings of a clock, each within twice as many states of the last
_PIECE = 1 << 17  # messages that are worked on at once, to save memory
_INTRUSIONS = 3  # of a lone state at rest, which show a second publisher


@dataclass(frozen=True)
class TimedStates:
    """The states of a stream that count: their ``numbers`` in the recording, and their time."""

    stream: Stream
    numbers: Times
    time: OwnTime


class Schedule:
    """Each array has an entry for each message, in the order of playing. All times are in ns.

    ``order`` holds the message's number in the recording, ``now`` the time at which it counts as read, ``stamps`` the
    stamp that a state is to bear (or else 0), and ``marks`` what is special about it. ``dates`` is the time with the
    holes left in, which starts at the time of recording.
    """

    def __init__(
        self,
        streams: Sequence[Stream],
        recorded: Times,
        commands: Collection[str],
        clocks: Collection[str],
        least_hole: int,
        simulated: bool,
    ) -> None:
        self.notes: list[str] = []
        self.not_counted = 0
        """How much of the recording has no states."""
        self.silences: dict[str, int] = {}
        """The longest time without a message on each topic of commands, from its first on."""
        self.owned: dict[int, frozenset[str]] = {}
        """The joints that count in those states, by their number, in which not all do."""
        self._marks, self._least_hole = np.zeros(len(recorded), np.int8), least_hole
        states = self._without_rivals([stream for stream in streams if stream.joints], recorded)
        start = int(recorded[0])
        clock = next((stream for stream in streams if stream.topic in clocks), None)
        if clock and not any(stream.stamps.any() for stream, _ in states):
            ticks = SECOND + np.cumsum(np.diff(clock.stamps, prepend=clock.stamps[0]).clip(0, _ANOTHER_CLOCK))
            recorded = ticks[(np.searchsorted(clock.numbers, np.arange(len(recorded)), "right") - 1).clip(0)]

        def time_of(stream: Stream, kept: Flags | slice = slice(None)) -> OwnTime:
            times = recorded[stream.numbers[kept]]
            return own_time(stream.stamps[kept], times, stream.repeated[kept], least_hole, simulated or bool(clock))

        self.publishers = [TimedStates(stream, stream.numbers[kept], time_of(stream, kept)) for stream, kept in states]
        self.state_timeout = 2 * max((one.time.longest for one in self.publishers), default=0)
        """Of one publisher, while others go on; 0 where there are no states."""
        if not self.publishers:
            steps = np.diff(recorded, prepend=start if not clock else recorded[:1])
            self.order, self.stamps, self.marks = np.arange(len(recorded)), 0 * recorded, self._marks
            self.now = SECOND + np.cumsum(np.where(steps > _ANOTHER_CLOCK, 0, steps))
            self.dates = self.now - SECOND + start
            return
        for one in self.publishers:
            back = np.flatnonzero(one.time.clock_set | one.time.restarted)
            if (np.diff(back) < 2 * _SHUFFLED).sum() > _SHUFFLED:
                raise UserError(
                    f"the stamps of {one.stream.topic} go back and forth {len(back)} times, so its time is unknown: "
                    "it has two publishers with different clocks, or was sorted after the recorder's clock was set back"
                )
        others = [stream for stream in streams if not stream.joints]
        commanding = [stream for stream in others if stream.topic in commands]
        self._close_holes(self._put_in_order(recorded, others, commanding, time_of), commanding, start)
        self._note_clocks()

    def _put_in_order(
        self, recorded: Times, others: Sequence[Stream], commands: Sequence[Stream], time_of: Callable[..., OwnTime]
    ) -> Times:
        """Set ``order``, and return each message's time, by its number."""
        main = max(self.publishers, key=lambda one: len(one.numbers))
        tolerance = max(_OUT_OF_ORDER, 3 * main.time.period)
        latest, times = _by_recording(main, recorded)
        by_stamps = np.zeros(len(recorded), bool)
        for stream in others:
            guess = times[stream.numbers]
            if stream in commands and np.mean(np.diff(stream.stamps, prepend=0) > 0) > 0.5:
                own = time_of(stream).times
                among = (stream.numbers > main.numbers[0]) & (stream.numbers < main.numbers[-1])
                if among.any() and _in_bursts((latest[stream.numbers] - own)[among], tolerance):
                    guess, by_stamps[stream.numbers] = own, True
                else:
                    if tolerance < abs(usual := float(np.median(guess - own))) < _BURST:
                        self.notes.append(_lag_note(stream.topic, usual))
                    guess = _as_sent(own, guess, int(latest[-1]), tolerance)
            times[stream.numbers] = np.minimum.accumulate(guess[::-1])[::-1]
        for one in self.publishers:
            lag = 0 if one is main else int(np.median(times[one.numbers] - one.time.times))
            times[one.numbers] = one.time.times + (lag if abs(lag) > tolerance else 0)
        places = np.where(by_stamps | (np.abs(times - latest) > tolerance), times, latest)
        places[main.numbers] = latest[main.numbers]
        for stream in (*others, *(one.stream for one in self.publishers if one is not main)):
            places[stream.numbers] = np.maximum.accumulate(places[stream.numbers])
        self.order = np.argsort(places, kind="stable")
        return times

    def _without_rivals(self, streams: Sequence[Stream], recorded: Times) -> list[tuple[Stream, Flags]]:
        """Return which states of each stream count. Where two tell of a joint at once, the fuller or faster does."""
        found: list[tuple[Stream, Flags]] = []
        for stream in sorted(streams, key=lambda one: (one.only_zeros, -one.fields, -len(one.numbers))):
            times, intruding = recorded[stream.numbers], stream.intrusions
            intruding &= intruding.sum() >= _INTRUSIONS
            told = {joint: np.zeros(len(times), bool) for joint in stream.joints}
            for other, kept in found:
                if shared := other.joints & stream.joints:
                    theirs = recorded[other.numbers[kept]]
                    window = (np.searchsorted(theirs, times + side * self._least_hole) for side in (-1, 1))
                    near = np.not_equal(*window)
                    beside = ((times > theirs[0]) & (times < theirs[-1]) & near).sum() >= _INTRUSIONS
                    near |= beside and (stream.only_zeros or stream.fields < other.fields)  # it is no stand-in either
                    told.update({joint: told[joint] | near for joint in shared})
            ignored = intruding | np.all(list(told.values()), axis=0)
            self._marks[stream.numbers[ignored]] = LEFT_OUT
            lost = frozenset(joint for joint, near in told.items() if near[~ignored].sum() > (~ignored).sum() / 2)
            if lost and lost != stream.joints:
                self.owned |= dict.fromkeys(stream.numbers[~ignored].tolist(), stream.joints - lost)
            if ignored.any() or lost:
                count = counted(len(times) if lost else int(ignored.sum()), "state")
                names = listing(sorted(lost or stream.joints))
                self.notes.append(f"a second publisher on {stream.topic} is ignored: {count} of {names}")
            found += [] if ignored.all() else [(stream, ~ignored)]
        return found

    def _close_holes(self, times: Times, commands: Sequence[Stream], start: int) -> None:
        order, marks = self.order, self._marks
        is_state, after_hole = np.zeros((2, len(order)), bool)
        for one in self.publishers:
            is_state[one.numbers], after_hole[one.numbers] = True, one.time.after_hole
            after_hole[one.numbers[0]] = True
            marks[one.numbers[one.time.clock_set | one.time.after_hole]] = CLOCK_SET
            marks[one.numbers[one.time.restarted]] = RESTART
        is_state, self.marks = is_state[order], marks[order]
        first = times[order[is_state.argmax()]]
        earliest = min((first, *(times[stream.numbers].min() for stream in commands)))
        last = max((first, *(times[stream.numbers].max() for stream in commands)))
        # From here on arrays are changed in place, since each takes 60 MB for an hour's recording.
        times[:] = times[order]
        reached = np.maximum.accumulate(np.where(is_state, times, first))
        ends = [int(time) for time in (first - earliest, last - reached[-1]) if time > self.state_timeout // 2]
        cut = np.diff(reached, prepend=first)
        holes = after_hole[order] & (cut > self._least_hole)
        self.marks[holes], self.not_counted = RESTART, int(cut[holes].sum()) + sum(ends)
        cut[~holes] = 0
        cut[holes] -= 1  # 1 ns stays, so that no two states have one stamp
        np.cumsum(cut, out=cut)
        times -= cut
        reached -= cut
        coming = np.where(is_state, reached, reached[-1])
        np.minimum.accumulate(coming[::-1], out=coming[::-1])
        self.now = np.maximum.accumulate(np.clip(times, reached, coming, out=reached), out=reached)
        self.stamps = np.multiply(np.maximum(times, 1, out=times), is_state, out=times)
        self.dates = np.add(self.now, cut, out=cut)
        self.dates += start - first
        if self.not_counted:
            where = [counted(int(holes.sum()), "hole")] * bool(holes.any()) + ["its ends"] * bool(ends)
            self.notes.append(
                f"{span(self.not_counted / SECOND)} of the recording has no states and is not counted: "
                + " and ".join(where)
            )
        now = coming
        now[order] = self.now
        for stream in commands:
            self.silences[stream.topic] = int(np.diff(now[stream.numbers], append=self.now[-1]).max())

    def _note_clocks(self) -> None:
        for one in self.publishers:
            time, topic = one.time, one.stream.topic
            if sets := int(time.clock_set.sum()):
                self.notes.append(f"the clock of {topic} was set {counted(sets, 'time')}, which takes no time")
            if restarts := int(time.restarted.sum()):
                self.notes.append(f"the stamps of {topic} start again {counted(restarts, 'time')}")
            if time.stood:
                self.notes.append(
                    f"the stamps of {topic} are zero or stand still for {span(time.stood / SECOND)}, "
                    "so the time of recording is used there"
                )


def _in_bursts(lags: Times, tolerance: int) -> bool:
    """Return whether commands are now and then in step with the states, so on their clock, though most are not."""
    least, usual, most = np.percentile(lags, (0.5, 50, 99.5))
    return bool(least < tolerance and most > -tolerance and tolerance < abs(usual) and most - least < 2 * _BURST)


def _lag_note(topic: str, lag: float) -> str:
    return (
        f"the stamps of {topic} are {span(abs(lag) / SECOND)} {'behind' if lag > 0 else 'ahead of'} those of the "
        "states recorded with them. That is taken for a difference of clocks: if one topic only reached the recorder "
        "late, the efforts are wrong"
    )


def _by_recording(main: TimedStates, recorded: Times) -> tuple[Times, Times]:
    """Return, for every message, the time of the latest state before it, and its own time as far as recording tells."""
    times, dates, pace = np.maximum.accumulate(main.time.times), recorded[main.numbers], main.time.pace
    # A state that the next follows too soon was held up, so that only the order of recording means anything there.
    timely = np.append(2 * pace * np.diff(dates) >= np.maximum(np.diff(times), 1), True)
    known = (dates[timely] - dates[0]).astype(float), (times[timely] - times[0]).astype(float)
    latest, guessed = np.empty_like(recorded), np.empty_like(recorded)
    for begin in range(0, len(recorded), _PIECE):
        some = recorded[piece := slice(begin, begin + _PIECE)]
        before = np.searchsorted(main.numbers, begin + np.arange(len(some)), "right") - 1
        latest[piece] = np.where(before < 0, times[0] - 1, times[before])
        outside = some - np.clip(some, dates[0], dates[-1])
        passed = np.interp(some - dates[0], *known) + pace * outside
        guess = times[0] + np.clip(passed, -(2.0**61), 2.0**61).astype(np.int64)
        guessed[piece] = np.where(np.where(before < 0, outside < 0, timely[before]), guess, latest[piece])
    return latest, guessed


def _as_sent(own: Times, guess: Times, last: int, tolerance: int) -> Times:
    """Return the guessed times, but the publisher's own for messages that the recorder held up for a while.

    They are also the better guide from the ``last`` state on.
    """
    own = own + int(np.percentile(guess - own, 10))
    sent = guess.copy()
    for begin, end in zip(*runs(np.abs(guess - own) > tolerance), strict=True):
        if begin > 0 and (end < len(own) or guess[begin] >= last):  # a difference that lasts is one of clocks
            sent[begin:end] = own[begin:end]
    return sent
