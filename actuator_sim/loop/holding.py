"""Where a joint that takes positions is held. The node and its failsafe both go by this."""

from __future__ import annotations

import numpy as np

from actuator_sim.loop.routes import Array

SENT, COMMANDED, POSITION, BEFORE, HELD = range(ROWS := 5)
"""The rows of a pass-through's ``memory``: the last command sent; 1 once the controller has commanded the joint; its
position in the last state and in the one before; and where it is held, or was before the ramp that it is on.
NaN is "none". One that sends velocities uses the first two."""


def between(values: Array, one: Array, other: Array | float) -> Array:
    """Return ``values``, each kept between its two ends. An end that is NaN counts as the other."""
    return np.minimum(np.maximum(values, np.fmin(one, other)), np.fmax(one, other))


def holding_positions(memory: Array) -> Array:
    """Return where each joint stops: where it is or, if that is not known, at the command that it has.

    A joint sags below its target, so holding it "where it is" again and again would lower it without end. One that
    has not yet got over a hold therefore stays between that hold and its last command.
    """
    sent, position, before, held = memory[[SENT, POSITION, BEFORE, HELD]]
    here = between(position, before, sent)  # the median of the three, which one wrong reading cannot move far
    here = np.where(np.isnan(position), sent, np.where(np.isnan(here), position, here))
    return np.where(np.isnan(held), here, between(here, held, sent))
