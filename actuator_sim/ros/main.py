"""``actuator_sim_node``: reads the parameters, compiles the pipeline, and only then joins the robot's topics."""

from __future__ import annotations

import logging
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actuator_sim.config.ros_yaml import NODE_NAME, matches, no_section, read_sections
from actuator_sim.errors import ConfigError, UserError, counted

if TYPE_CHECKING:
    from rclpy.node import Node

_USAGE = "actuator_sim_node --ros-args --params-file FILE"


class _ToRos(logging.Handler):
    """Passes the library's notices on to the node's log."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.info(record.getMessage())


def _given(node: Node, files: dict[Path, list[str]]) -> dict[str, Any]:
    """Return the node's parameters as ROS resolves them, from ``files`` (with their sections) and ``-p``."""
    from actuator_sim.ros.parameters import plain
    from actuator_sim.ros.waiting import parameter_overrides

    # An empty list has no type in ROS, so it arrives without a value.
    overrides = parameter_overrides(node).items()
    given: dict[str, Any] = {name: [] if value is None else plain(value) for name, value in overrides}
    if not any(name.partition(".")[0] in ("joints", "actuators", "batteries") for name in given):
        name = node.get_fully_qualified_name()
        for path, sections in files.items():
            if not any(matches(section, name) for section in sections):
                raise ConfigError(no_section(name, sections), source=str(path))
        if others := [section for sections in files.values() for section in sections if not matches(section, name)]:
            raise ConfigError(f"the node {name} gets no joints and no batteries: {', '.join(others)} is not its name")
        if not files:
            raise ConfigError(f"the node {name} has no parameters. Start it as: {_USAGE}")
    return given


def _run(argv: Sequence[str]) -> None:
    # ROS reports a bad file with a traceback, and a file for another node not at all.
    paths = [Path(path) for flag, path in pairwise(argv) if flag == "--params-file"]
    files = {path: list(read_sections(path)) for path in paths}
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions
    except ImportError as error:
        raise UserError(f"needs ROS 2: source it, or install the pip extra 'standalone' ({error})") from error
    from actuator_sim.ros.waiting import Stop

    stop = Stop()
    try:
        rclpy.init(args=list(argv), signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node(NODE_NAME, allow_undeclared_parameters=True)
    except Exception as error:  # rclpy raises several unrelated types
        raise UserError(f"ROS refused the arguments: {error}") from error
    try:
        from actuator_sim.config.load import load
        from actuator_sim.pipeline import Pipeline, runner
        from actuator_sim.ros.node import Emulator

        given, logger = _given(node, files), node.get_logger()
        config = load(given, [path.resolve().parent for path in paths], str(paths[0]) if paths else "")
        for warning in config.warnings():
            logger.warning(warning)
        runner.quiet_warp()
        runner.LOG.addHandler(_ToRos(logger))
        runner.LOG.setLevel(logging.INFO)
        pipeline = Pipeline(config)
        if not stop.requested:
            emulator = Emulator(node, pipeline, given)
            size = f"{counted(len(pipeline.joint_names), 'joint')} and "
            size += counted(len(pipeline.battery_names), "battery", "batteries")
            logger.info(f"ready: {size} on {pipeline.device}{'' if pipeline.captured else ', uncaptured'}")
            emulator.spin(stop)
    finally:
        node.destroy_node()
        rclpy.shutdown()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the node and return its exit status."""
    argv = sys.argv if argv is None else argv
    if {"-h", "--help"} & set(argv):
        print(f"usage: {_USAGE}")
        return 0
    try:
        _run(argv)
    except UserError as error:
        print(f"actuator_sim_node: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
