from contextlib import ExitStack, closing

import pytest

from actuator_sim.commands.gazebo import find_gazebo
from actuator_sim.errors import UserError


@pytest.fixture(scope="session")
def rig():
    """The module gazebo_rig, where Gazebo is installed."""
    try:
        find_gazebo()
        import gazebo_rig
    except (UserError, ImportError) as error:
        pytest.skip(f"needs real Gazebo, which .ci/gazebo installs: {error}")
    return gazebo_rig


@pytest.fixture(scope="module")
def start_gazebo(rig):
    """Start real Gazebo processes, which last until the module's tests are done."""
    with ExitStack() as stack:
        yield lambda world, **options: stack.enter_context(closing(rig.Gazebo(world, **options)))
