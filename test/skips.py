"""Every skip that CI expects. With ``--strict-skips JOB``, any other fails the run."""

import os
import re
import shutil
import sys

JOBS = ("main", "mjlab", "gazebo")
"""The runs of pytest in `.ci/run`, `.ci/mjlab` and `.ci/gazebo`."""


def expected(job):
    """Return, for a pattern of how each reason begins, whether this job may skip for it on this machine."""
    return {
        # What a machine has or lacks, and CI cannot install.
        "there is (a|no) CUDA GPU": True,
        "this torch has no CUDA": True,
        "this build of Warp has no CUDA compiler": sys.platform != "linux",
        "the measured data is not at": True,
        "there is no C and C[+][+] compiler": True,
        "making network namespaces needs root": os.geteuid() != 0,
        "this system refuses:": True,
        # What only a full ROS 2 install has.
        "needs (launch_ros|the ros2 command|ros2_control)": True,
        "(tf2_msgs|control_msgs) comes with": True,
        "Humble has no ROS_STATIC_PEERS": True,
        # What .ci/system_tools installs only as root, with apt.
        "ngspice is not installed": not shutil.which("ngspice"),
        "needs iproute2, nftables and util-linux": not all(map(shutil.which, ("ip", "nft", "unshare"))),
        # What has no release for this Python; see setup.py.
        "could not import 'newton'|newton 1.9 is not installed": sys.version_info < (3, 11),
        "MuJoCo Warp is not installed": sys.version_info < (3, 11),
        "this MuJoCo has no damping on actuators": sys.version_info < (3, 11),
        "could not import 'thevenin'": sys.version_info >= (3, 14),
        # What another job runs.
        "(mjlab|torch) is not installed": job != "mjlab",
        "needs real Gazebo": job != "gazebo",
    }


def unexpected(reports, job):
    """Return a line for each of these reports of a skip whose reason is not expected."""
    patterns = [pattern for pattern, allowed in expected(job).items() if allowed]
    reasons = {report.nodeid: report.longrepr[2].removeprefix("Skipped: ") for report in reports}
    return [f"{test}: {why}" for test, why in reasons.items() if not any(re.match(each, why) for each in patterns)]
