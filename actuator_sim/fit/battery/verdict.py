"""Whether a fitted cell explains its logs well enough to be written."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from actuator_sim.fit.battery.score import Score, rms
from actuator_sim.fit.battery.search import Fit
from actuator_sim.fit.battery.segments import Segment

# Shares of the logged voltage's standard deviation. Sound logs of five kinds of battery leave a lasting error of 1 to
# 11 %; a broken sensor, a lost sign or a missing temperature leaves 17 % and more.
_MOST_LASTING, _MOST_IN_ALL = 0.15, 0.5
_NEGLIGIBLE = 0.002  # an error under this share of the voltage is small however flat the log is
_DEEPER = 1.2  # a log that goes this many times as deep as the others decides the capacity
_MOST_UNSEEN = 0.1  # of the charge between the fullest and the emptiest point
_CAUSES = (
    "Check that the columns are the right ones, that charging and discharging have opposite signs, that the voltage "
    "sensor works, and that the logs are of one battery, with its temperature if that differs"
)


def judge(fit: Fit, segments: Sequence[Segment], scores: Sequence[Score]) -> tuple[list[str], str | None]:
    """Return a sentence for each way in which the fit fails and, if it must not be written, what to do about it."""
    missed = {id(score.log): words for score in scores if (words := _misfit(score))}
    odd, rows = np.array([(id(one.log) in missed, one.rows.sum()) for one in segments]).T
    tops = (1 - fit.starts) * fit.keys["capacity_ah"] - [one.depth[0] for one in segments]
    bottoms = tops + np.array([one.depth.max() for one in segments])
    # A few odd logs among sound ones have been given less weight, and do no harm unless they set the capacity.
    few = 2 * len(missed) < len(scores) and 2 * odd @ rows < rows.sum()
    if not few or bottoms.max() > _DEEPER * bottoms[odd == 0].max():
        return [*missed.values()], _CAUSES
    order = tops.argsort()
    unseen = np.maximum(tops[order][1:] - np.maximum.accumulate(bottoms[order])[:-1], 0).sum() / bottoms.max()
    if unseen > _MOST_UNSEEN:
        guess = f"No log covers {100 * unseen:.0f} % or more of the discharge, so the capacity is a guess."
        return [*missed.values(), guess], "Name a charge counter with --charge, or add a log of one whole discharge"
    return [*missed.values()], None


def _misfit(score: Score) -> str | None:
    """Return a sentence that says how the model misses a log, unless it follows it."""
    error, voltage = score.error, score.log.voltage
    total, lasting = rms([error]), np.sqrt(max(float(np.mean(error[1:] * error[:-1])), 0))  # noise does not last a row
    if total < _NEGLIGIBLE * voltage.mean() or max(lasting / _MOST_LASTING, total / _MOST_IN_ALL) < voltage.std():
        return None
    worst = np.abs(error).argmax()
    return (
        f"The model misses {score.log.path} by {1000 * total:.0f} mV RMS, {100 * total / voltage.std():.0f} % of its "
        f"voltage's spread, and most at {score.log.time[worst]:.0f} s, by {abs(error[worst]):.3g} V."
    )
