"""The special values of a pipeline's inputs and outputs. Plain numbers, so that kernels can use them."""

LARGEST_POSITION = 1.0e6
"""A position target past this [rad] is a sentinel for "none"."""
LARGEST_VELOCITY = 1.0e4
"""A velocity target past this [rad/s] is a sentinel for "none"."""


class Status:
    """Bits that watchdogs set for a joint. They act at once, bypassing any delay."""

    NO_VELOCITY = 1
    """The velocity target has timed out."""
    NO_FEEDFORWARD = 2
    """The feedforward has timed out."""
    DAMP = 4
    """Damping only; effort ramps back afterwards."""
    LIMP = 8
    """The driver is off; effort ramps back afterwards."""
    STALE = 16
    """The joint's state is unknown: no effort at all; effort ramps back afterwards."""
    WAITING = 32
    """There has been no command yet: the driver is off, and the first command acts in full."""


TIMEOUT_STATUS = {"hold": 0, "damp": Status.DAMP, "zero": Status.LIMP}
"""The bits that each ``on_command_timeout`` sets, beside the loss of the velocity target and the feedforward."""


class Limit:
    """Bits that say why a joint fell short of its demand."""

    VOLTAGE = 1
    CURRENT = 2
    HEAT = 4
    EFFORT = 8
    """An effort clamp."""
    POWER = 16
    """Its pack is switched off."""


LIMIT_NAMES = {value: name.lower() for name, value in vars(Limit).items() if name.isupper()}
GUARD_BITS = range(8, 31)
"""The bits of a joint's ``limit`` that a set-up's guards take, in the order of their names."""


class Cutoff:
    """Why a pack is switched off; 0 while it is on."""

    UNDER_VOLTAGE = 1
    OVER_VOLTAGE = 2
    OVER_CURRENT = 3
    OVER_TEMPERATURE = 4
    EMPTY = 5
    DISCONNECTED = 6


CUTOFF_NAMES = {value: name.lower().replace("_", "-") for name, value in vars(Cutoff).items() if name.isupper()}
