import re
from pathlib import Path

import pytest
import skips
import warp as wp

from actuator_sim.pipeline.runner import quiet_warp

quiet_warp()

TESTS = Path(__file__).parent


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="collect only the files that test/quick.txt lists")
    parser.addoption("--strict-skips", choices=skips.JOBS, help="fail on a skip that test/skips.py does not expect")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and collection_path.is_file():
        listed = (TESTS / "quick.txt").read_text(encoding="utf-8").splitlines()
        return collection_path not in {TESTS / line for line in listed} or None
    return None


def pytest_configure(config):
    config.addinivalue_line("markers", "ros: in a file that may start ROS processes, whose watchdogs need a free core")


def pytest_collection_modifyitems(items):
    files = {item.path for item in items}
    with_ros = {file for file in files if re.search("rclpy|start_node", file.read_text(encoding="utf-8"))}
    for item in items:
        if item.path in with_ros:
            item.add_marker("ros")


def pytest_sessionfinish(session):
    if not (job := session.config.getoption("strict_skips")) or hasattr(session.config, "workerinput"):
        return  # an xdist worker's reports all reach the main process
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if lines := skips.unexpected(terminal.stats.get("skipped", []), job):
        terminal.write_line("")
        terminal.section("FAILED: skips that test/skips.py does not expect", red=True)
        terminal.write_line("\n".join(lines))
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the measured data is not at {folder}")
    return folder


@pytest.fixture
def cuda():
    if not wp.is_cuda_available():
        pytest.skip("there is no CUDA GPU")
    return "cuda"


@pytest.fixture
def start_node(tmp_path):
    """Start real node processes, each with a probe on a ROS domain of its own; see node_harness.py."""
    pytest.importorskip("rclpy", reason="rclpy is not installed")
    from node_harness import Bench

    benches = []

    def start(parameters, *ros_arguments, **options):
        benches.append(Bench(tmp_path / f"node{len(benches)}", parameters, ros_arguments, **options))
        return benches[-1]

    yield start
    for bench in reversed(benches):
        bench.close()
