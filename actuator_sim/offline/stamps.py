"""Works out how much time passed between one publisher's messages, from their stamps and their times of recording.

Stamps rule, since a recorder delays and bunches messages. The time of recording only shows where the publisher's clock
was set or stood still. All times are in ns.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Times = NDArray[np.int64]
Flags = NDArray[np.bool_]

SECOND = 1_000_000_000
_LEAP = SECOND // 10  # a smaller step of the stamps is never taken for a set clock
_STANDSTILL = SECOND // 4  # for which stamps may repeat before their clock counts as standing
_LOST = 5  # usual steps, up to which a longer one is only a few lost messages
_BETWEEN_BURSTS = 2 * SECOND  # at most, for a publisher that sends its messages in bursts
_AT_ONCE = SECOND // 5000  # between the messages of a burst that was stamped as it arrived
_NEIGHBOURS = 5  # steps on either side that show what is usual
_PIECE = 1 << 16  # steps that are sorted at once, to save memory
_QUEUE = 100  # messages on either side, among which a stalled recorder's delay may show
_YOUNG = 10**8 * SECOND  # a clock that reads less has counted from a start, as a simulation's does


@dataclass(frozen=True)
class OwnTime:
    """Each message's place on a clock that is never set. It starts at the first stamp."""

    times: Times
    after_hole: Flags
    """Messages before which many are missing."""
    restarted: Flags
    """Messages with which a simulation or a played bag starts again."""
    clock_set: Flags
    """Messages before which the publisher's clock was set."""
    stood: int
    """For how long the stamps stood still, so that the time of recording took their place."""
    pace: float
    """Its time for each unit of the time of recording."""
    period: int
    """The usual step."""
    longest: int
    """The longest step that would be no hole."""


def own_time(stamps: Times, recorded: Times, repeated: Flags, least_hole: int, simulated: bool) -> OwnTime:
    """Return the time of messages. ``repeated`` marks those that equal the one before, as in a paused simulation."""
    steps, waits = np.diff(stamps), np.diff(recorded)
    simulated = simulated or int(np.median(stamps)) < _YOUNG
    pace = _pace(stamps, recorded) if simulated else 1.0
    waits = np.rint(waits * pace).astype(np.int64)
    standing = _standing(steps, waits) & ~(repeated[1:] & simulated) | (stamps[1:] == 0) & (steps == 0)
    standing[1:] |= standing[:-1] & (steps[1:] != 0)  # the step with which such a clock catches up
    if standing.any():
        steps = np.where(standing, _without_bursts(waits, least_hole), steps)
    elif len(steps) and 0 < np.median(steps) < min(_AT_ONCE, steps.clip(0, _BETWEEN_BURSTS).mean() / 20):
        steps = np.where(steps < 0, steps, _without_bursts(steps.clip(0), least_hole))  # stamped on receipt
    usual = _usual(steps)
    limit = np.maximum(least_hole, _LOST * usual)
    brief = (steps > 0) & (steps <= _BETWEEN_BURSTS)
    pauses = steps[brief & (steps > least_hole)]
    if len(pauses) >= _LOST and pauses.sum() > 0.8 * steps.sum(where=brief):  # that is its rate
        limit = np.maximum(limit, 2 * int(np.median(pauses)))

    clock_set = steps < -_LEAP
    leaps = np.flatnonzero(~standing & (steps > np.maximum(_LEAP, 3 * usual)))
    if len(leaps):
        surplus = np.concatenate(([0], np.cumsum(waits - np.clip(steps, 0, 3 * usual))))
        waited = surplus[np.minimum(leaps + _QUEUE, len(steps))] - surplus[np.maximum(leaps - _QUEUE, 0)]
        clock_set[leaps] = np.maximum(waited, waits[leaps]) < (steps[leaps] - 3 * usual[leaps]) // 2
    restarted = (steps < -_LEAP) & (simulated | (np.abs(stamps[1:] - stamps[0]) < least_hole))
    steps[clock_set] = np.where(waits[clock_set] > 2 * usual[clock_set], waits[clock_set], usual[clock_set])
    steps[restarted] = 1

    def of_messages(of_steps: Flags) -> Flags:
        return np.concatenate(([False], of_steps))

    return OwnTime(
        (stamps[0] if stamps[0] > 0 else max(recorded[0], SECOND)) + np.concatenate(([0], np.cumsum(steps))),
        of_messages(steps > limit),
        of_messages(restarted),
        of_messages(clock_set & ~restarted),
        int(steps[standing & (steps <= limit)].sum()),
        pace,
        int(np.median(usual)) if len(usual) else 0,
        int(limit.max(initial=least_hole)),
    )


def runs(flags: Flags) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return where each run of true values begins, and where it has ended."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _pace(stamps: Times, recorded: Times) -> float:
    """Return a simulation's speed: the median of several stretches, so that pauses and leaps do not count."""
    changes = np.flatnonzero(np.diff(stamps) > 0) + 1
    marks = changes[np.linspace(0, len(changes) - 1, min(len(changes), 10)).astype(int)]
    passed, waited = np.diff(stamps[marks]), np.diff(recorded[marks])
    sound = (passed > 0) & (waited > 0)
    return float(np.clip(np.median(passed[sound] / waited[sound]), 1e-4, 1e4)) if sound.sum() > 2 else 1.0


def _standing(steps: Times, waits: Times) -> Flags:
    standing, (begins, ends) = np.zeros(len(steps), bool), runs(steps == 0)
    elapsed = np.concatenate(([0], np.cumsum(waits)))
    long = (ends - begins > 1) & (elapsed[ends] - elapsed[begins] > _STANDSTILL)
    for begin, end in zip(begins[long], ends[long], strict=True):
        standing[begin:end] = True
    return standing


def _without_bursts(waits: Times, least_hole: int) -> Times:
    """Share each long wait among the messages that then came all at once, since they were only held up."""
    shared, mean = waits.copy(), np.minimum(waits, 10 * least_hole).mean()
    begins, ends = runs(waits < mean / 4)
    for begin, end in zip(begins[begins > 0] - 1, ends[begins > 0], strict=True):
        shared[begin:end] = waits[begin:end].sum() // (end - begin)
    return shared


def _usual(steps: Times) -> Times:
    """Return the usual step around each: that of the slower side, so that a change of rate makes no holes."""
    forward = np.flatnonzero(steps > 0)
    if len(forward) < 3:
        return np.full(len(steps), steps[forward].min(initial=SECOND))
    windows = sliding_window_view(np.pad(steps[forward], _NEIGHBOURS // 2, "reflect"), _NEIGHBOURS)
    pieces = np.array_split(windows, len(windows) // _PIECE + 1)
    middles = np.concatenate([np.sort(piece)[:, _NEIGHBOURS // 2].copy() for piece in pieces])
    middles, aside = np.pad(middles, (_NEIGHBOURS // 2 + 1, _NEIGHBOURS // 2 + 2), "edge"), _NEIGHBOURS + 1
    return np.asarray(np.maximum(middles[:-aside], middles[aside:])[np.searchsorted(forward, np.arange(len(steps)))])
