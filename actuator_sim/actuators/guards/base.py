"""The base of guards."""

from actuator_sim.actuators.part import Part


class GuardBase(Part):
    """Switches a joint's driver off for as long as its laws return a true ``trip``; effort then ramps back.

    A guard runs before the drive, in every set-up of a `Pipeline`. Until that ramp is over, the name of its block
    in the parameters is a cause in the joint's ``limit``. A group can have several guards, and a set-up 22 different
    names. In shadow, a tripped joint draws no current. The Warp library's `Actuator` takes no guards.
    """
