"""``actuator_sim_node``: reads the parameters, compiles the pipeline, and only then joins the robot's topics."""

from __future__ import annotations

import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actuator_sim.config.keys import merge
from actuator_sim.config.ros_yaml import NODE_NAME, ROS_KEYS, Given, Source, gather, read_source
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
        if record.levelno < logging.WARNING:  # rclpy ties a severity to each line of source
            self._logger.info(record.getMessage())
        else:
            self._logger.warning(record.getMessage())


def _sources(argv: Sequence[str]) -> list[Source]:
    """Return the parameter files and ``-p`` rules of a command line, in its order."""
    sources: list[Source] = []
    for_ros, words = False, iter(argv)
    for word in words:
        if word in ("--ros-args", "--"):
            for_ros = word == "--ros-args"
        elif word in ("--params-file", "-p", "--param") and (text := next(words, None)) is not None:
            if not for_ros:
                raise UserError(f"{word} belongs after --ros-args. Start the node as: {_USAGE}")
            sources.append(Path(text) if word == "--params-file" else text)
    return sources


def _set_texts(argv: Sequence[str]) -> list[str]:
    """Return the ``KEY=VALUE`` of each ``--set``. Unlike ``-p``, that takes the short keys of the other commands."""
    words = takewhile(lambda word: word != "--ros-args", argv)
    return [word[len("--set=") :] or next(words, "") for word in words if word.partition("=")[0] == "--set"]


def _start_node(argv: Sequence[str], sources: Sequence[Source], stack: ExitStack) -> tuple[Node, Given]:
    """Return the node, which lasts as long as ``stack``, and the parameters for the name that it turns out to have."""
    import rclpy
    from rclpy.parameter import Parameter

    from actuator_sim.ros.session import start_ros
    from actuator_sim.ros.waiting import parameter_overrides

    try:
        start_ros(argv)
        stack.callback(rclpy.shutdown)
        node = rclpy.create_node(NODE_NAME, allow_undeclared_parameters=True)
        stack.callback(lambda: node.destroy_node())
        if not sources:
            raise ConfigError(f"the node {node.get_fully_qualified_name()} has no parameters. Start it as: {_USAGE}")
        given = gather(sources, node.get_fully_qualified_name())
        # rclpy has read its own keys by now, and may have let a later file lose.
        taken = parameter_overrides(node)
        own = {key: value for key, value in given.values.items() if key.partition(".")[0] in ROS_KEYS}
        if lost := [Parameter(key, value=value) for key, value in own.items() if taken.get(key) != value]:
            node.destroy_node()
            node = rclpy.create_node(NODE_NAME, allow_undeclared_parameters=True, parameter_overrides=lost)
    except UserError:
        raise
    except Exception as error:  # rclpy raises several unrelated types
        raise UserError(f"ROS refused the arguments: {error}") from error
    return node, given


def _run(argv: Sequence[str]) -> None:
    sources = _sources(argv)
    for source in sources:  # ROS names neither the key nor the remedy of what it refuses
        read_source(source)
    try:
        from actuator_sim.ros.failsafe import Failsafe
        from actuator_sim.ros.waiting import Stop
    except ImportError as error:
        raise UserError(f"needs ROS 2: source it, or install the pip extra 'standalone' ({error})") from error

    stop = Stop()
    with ExitStack() as stack:
        failsafe = Failsafe()  # before ROS has threads, and so that it loads while the node does
        stack.callback(failsafe.dismiss)
        node, given = _start_node(argv, sources, stack)

        from actuator_sim.config.load import load_given
        from actuator_sim.loop.messages.definitions import fit_installed
        from actuator_sim.offline.variants import override
        from actuator_sim.pipeline import Pipeline, runner
        from actuator_sim.ros.node import Emulator
        from actuator_sim.ros.output import plan_output

        config, logger = load_given(given), node.get_logger()
        changes = {key: one for text in _set_texts(argv) for key, one in override(text, config, given.values).items()}
        config = load_given(given, changes) if changes else config
        for warning in config.warnings():
            logger.warning(warning)
        fit_installed(config)  # before the kernel is compiled, which can take a while
        drives = bool(plan_output(config).topics)
        if not drives:
            failsafe.dismiss()
        runner.quiet_warp()
        runner.LOG.addHandler(_ToRos(logger))
        runner.LOG.setLevel(logging.INFO)
        pipeline = Pipeline(config, statistics=True, reshapes=True, note_refusals=True)
        if not stop.requested:
            emulator = Emulator(node, pipeline, merge(given.values, changes), failsafe if drives else None)
            size = f"{counted(len(pipeline.joint_names), 'joint')} and "
            size += counted(len(pipeline.battery_names), "battery", "batteries")
            logger.info(f"ready: {size} on {pipeline.device}{'' if pipeline.captured else ', uncaptured'}")
            emulator.spin(stop)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the node and return its exit status."""
    argv = sys.argv if argv is None else argv
    if {"-h", "--help"} & set(argv):
        print(f"usage: {_USAGE}\nBefore --ros-args, --set KEY=VALUE overrides a parameter, and may be repeated.")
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
