"""Starts the node on a parameter file and, if asked, records its topics.

ros2 launch actuator_sim actuator_sim.launch.py params_file:=robot.yaml namespace:=r1 record:=true
"""

from __future__ import annotations

import atexit
import shlex
import shutil
import time
from pathlib import Path

from ament_index_python import get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessExited, ProcessIO
from launch_ros.actions import Node
from rclpy.expand_topic_name import expand_topic_name

from actuator_sim.config.messages import topics_to_record
from actuator_sim.config.ros_yaml import NODE_NAME, gather
from actuator_sim.errors import ConfigError
from actuator_sim.loop.topics import CLOCK, DIAGNOSTICS, INPUTS, PER_BATTERY, TABLE, Topic
from launch import Action, LaunchContext, LaunchDescription

TOPICS = {row.name: row for row in TABLE if row.about}
"""Those that have an argument. The node's private topics follow its namespace."""
_LONGEST_START_LOG = 1 << 20  # bytes


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", description="The parameter file; config/ has examples."),
            DeclareLaunchArgument("overrides", default_value="", description="Parameter files to read after it."),
            DeclareLaunchArgument("set", default_value="", description="Parameters to change: 'KEY=VALUE KEY=VALUE'."),
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
            DeclareLaunchArgument(
                "use_sim_time",
                default_value="",
                description="true: follow /clock. Default: as the parameter file says.",
            ),
            DeclareLaunchArgument("record", default_value="false", description="true: record the node's topics."),
            DeclareLaunchArgument("bag", default_value="", description="A new folder to record to. Default: dated."),
            *map(_topic_argument, TOPICS.values()),
            OpaqueFunction(function=_start),
        ]
    )


def _topic_argument(row: Topic) -> Action:
    what = f"{row.about}{', with one battery' * (row.role in PER_BATTERY)} ({'in' if row.role in INPUTS else 'out'})"
    return DeclareLaunchArgument(f"{row.name}_topic", default_value=row.name, description=f"The topic for {what}.")


def _start(context: LaunchContext) -> list[Action]:
    """Check every argument, so that a mistake stops the launch before any process starts."""
    arguments = context.launch_configurations
    files = [_file("params_file", arguments["params_file"])]
    files += [_file("overrides", name) for name in shlex.split(arguments["overrides"])]
    remappings = [(topic, arguments[f"{topic}_topic"]) for topic in TOPICS if arguments[f"{topic}_topic"] != topic]
    for topic, name in remappings:
        try:
            expand_topic_name(name, NODE_NAME, "/")
        except ValueError as error:
            raise ValueError(f"{topic}_topic: '{name}' is not a topic name: {error}") from None
    sim_time = _flag(context, "use_sim_time") if arguments["use_sim_time"] else None
    node = Node(
        package="actuator_sim",
        executable="actuator_sim_node",
        namespace=arguments["namespace"] or None,
        arguments=[f"--set={text}" for text in shlex.split(arguments["set"])],
        parameters=[*files, *([] if sim_time is None else [{"use_sim_time": sim_time}])],
        remappings=remappings,
        output="screen",
        on_exit=_end_with_the_node,
    )
    if not _flag(context, "record"):
        return [node]

    bag = Path(arguments["bag"] or time.strftime("rosbag2_%Y_%m_%d-%H_%M_%S")).expanduser().absolute()
    if bag.exists():
        raise ValueError(f"bag: {bag} exists already. Name a new folder.")
    if "ros2bag" not in get_packages_with_prefixes():
        raise ValueError("record:=true needs `ros2 bag`, and the ros2bag package is not installed.")
    return [node, OpaqueFunction(function=_record, args=[node, files, bag, sim_time])]


def _file(argument: str, name: str) -> Path:
    if not (path := Path(name).expanduser().absolute()).is_file():  # launch_ros would only warn, and go on without it.
        raise ValueError(f"{argument}: there is no file {path}")
    return path


def _flag(context: LaunchContext, name: str) -> bool:
    value = context.launch_configurations[name]
    if value.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"{name}: expected true or false, not '{value}'")
    return value.lower() in ("true", "1")


def _record(_: LaunchContext, node: Node, files: list[Path], bag: Path, sim_time: bool | None) -> list[Action]:
    """Record the started node's topics, under the namespace and remappings that including files gave it too."""

    def expand(name: str) -> str:
        namespace = node.expanded_node_namespace
        return expand_topic_name(name, NODE_NAME, namespace if namespace.startswith("/") else "/")

    try:
        keys = gather(files, expand("~")).values
    except ConfigError:
        return []  # The node says what is wrong.
    simulated = keys.get("use_sim_time") is True if sim_time is None else sim_time
    batteries = sorted({key.split(".")[1] for key in keys if key.startswith("batteries.")})
    # Whatever the set-up: a shadowed robot's commands, which the node does not read, are of use to a replay.
    topics = [DIAGNOSTICS, *[CLOCK] * simulated]
    for row in TOPICS.values():
        topics += row.for_batteries(batteries or [""]) if row.role in PER_BATTERY else [row]
    remapped = {expand(old): expand(new) for old, new in reversed(node.expanded_remapping_rules or [])}  # First wins.
    names = [*(topic.name for topic in topics), *topics_to_record(keys, batteries)]
    patterns = [*(remapped.get(name, name) for name in map(expand, names)), expand("~") + "/.+"]
    # A pattern is the one way to choose topics that Humble and later distributions spell alike.
    options = [*["--use-sim-time"] * simulated, "--output", str(bag), "--regex", f"^({'|'.join(patterns)})$"]
    # The node outlives a recorder that fails, since a robot may be standing on its efforts.
    recorder = ExecuteProcess(cmd=["ros2", "bag", "record", *options], name="record", output="screen")
    return [_remove_if_refused(node, bag), recorder]


def _remove_if_refused(node: Node, bag: Path) -> Action:
    """Remove the new bag if the node refuses to start, so that it does not block the next try.

    The recorder cannot wait for the node, since it would then miss the first ticks.
    """
    said = bytearray(b"\n")

    def listen(event: ProcessIO) -> None:
        if len(said) < _LONGEST_START_LOG:
            said.extend(event.text)

    def remove() -> None:
        if b"\nactuator_sim_node: " in said and b"ready: " not in said:
            shutil.rmtree(bag, ignore_errors=True)

    atexit.register(remove)  # By then the recorder has ended.
    return RegisterEventHandler(OnProcessIO(target_action=node, on_stderr=listen))


def _end_with_the_node(event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    if event.returncode:  # Only an exception gives `ros2 launch` a non-zero exit status.
        raise RuntimeError(f"actuator_sim_node ended with status {event.returncode}; its message is above.")
    return Shutdown(reason="actuator_sim_node ended")
