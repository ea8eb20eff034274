"""What a process asks of the middleware as it starts ROS."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("rclpy", reason="rclpy is not installed")

from node_harness import LOCAL, claim_domain

TRANSPORTS = "FASTDDS_BUILTIN_TRANSPORTS"
PROGRAM = f"""
import os
from actuator_sim.ros.session import session
with session("probe", []):
    print(os.environ["{TRANSPORTS}"])
"""


@pytest.mark.parametrize(("chosen", "used"), [({}, "UDPv4"), ({TRANSPORTS: "DEFAULT"}, "DEFAULT")])
def test_fast_dds_is_told_to_do_without_shared_memory_unless_the_user_has_chosen(chosen, used):
    domain, claim = claim_domain()
    environment = {name: value for name, value in os.environ.items() if name != TRANSPORTS}
    environment |= {**LOCAL, **chosen, "ROS_DOMAIN_ID": str(domain)}
    with claim:
        printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True, timeout=60)
    assert printed.split() == [used]
