"""Your model in MuJoCo, your controller class and the node, in lockstep. When one of them ends, they all do.

    ros2 launch actuator_sim closed_loop.launch.py model:=go1.xml controller:=walk.py:Policy params_file:=robot.yaml

Every topic, the clock too, is under /sim, and discovery keeps to this machine, so no real robot hears the commands.
"""

from __future__ import annotations

import math
import shlex
from functools import partial
from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited
from launch_ros.actions import Node, SetRemap

from actuator_sim.config.ros_yaml import NODE_NAME, gather
from actuator_sim.config.settings import SETTINGS
from actuator_sim.errors import ConfigError
from actuator_sim.loop.topics import CLOCK, DIAGNOSTICS, IMU, ODOMETRY
from launch import Action, LaunchContext, LaunchDescription

_IN_THE_LOOP = Path(__file__).parents[1] / "config" / "overrides" / "closed_loop.yaml"
_SWITCH = ["true", "false", "True", "False"]


def generate_launch_description() -> LaunchDescription:
    optional = partial(DeclareLaunchArgument, default_value="")
    return LaunchDescription(
        [
            DeclareLaunchArgument("model", description="The robot, as an MJCF or URDF file."),
            DeclareLaunchArgument("controller", description="FILE.py:Class or package.module:Class."),
            DeclareLaunchArgument("params_file", description="The node's parameter file."),
            optional("overrides", description="Parameter files to read after it."),
            optional("set", description="Parameters to change: 'KEY=VALUE KEY=VALUE'."),
            optional("plant", description="Options of `actuator_sim plant`: '--floating-base --speed 0'."),
            optional("duration", description="Simulated seconds after which to end. Default: run until Ctrl-C."),
            optional("viewer", default_value="false", choices=_SWITCH, description="Open MuJoCo's viewer."),
            optional("record", default_value="false", choices=_SWITCH, description="Record a bag."),
            optional("bag", description="A new folder to record to. Default: dated."),
            optional("namespace", default_value="sim", description="That of every topic."),
            OpaqueFunction(function=_start),
        ]
    )


def _start(context: LaunchContext) -> list[Action]:
    """Check the arguments, so that a mistake stops the launch before any process starts."""
    given = context.launch_configurations
    if not (model := Path(given["model"]).expanduser().absolute()).is_file():
        raise ValueError(f"model: there is no file {model}")
    namespace, record = f"/{given['namespace'].strip('/')}", given["record"].lower() == "true"
    # The plant and the node listen to the commands. So does the recorder, which must not miss the start.
    controller = ["controller", f"--controller={given['controller']}", f"--listeners={2 + record}"]
    controller += [f"--duration={_seconds(given['duration'])}"] if given["duration"] else []
    plant = ["plant", str(model), f"--rate={_rate(given, namespace)}", *shlex.split(given["plant"])]
    plant += ["--viewer"] * (given["viewer"].lower() == "true")
    if {"realtime", "--mode=realtime"} & set(plant):
        raise ValueError("plant: this file runs in lockstep, which keeps to real time by itself. Leave out --mode")

    def process(arguments: list[str]) -> Node:
        name = arguments[0]
        return Node(
            package="actuator_sim",
            executable="actuator_sim",
            exec_name=name,
            namespace=namespace,
            arguments=arguments,
            output="screen",
            on_exit=partial(_end_with, name),
        )

    def end_with_the_recorder(event: ProcessExited, context: LaunchContext) -> Action | None:
        return _end_with("recorder", event, context) if event.cmd[:3] == ["ros2", "bag", "record"] else None

    # It shares `set`, `record` and `bag` with this file.
    node = IncludeLaunchDescription(
        str(Path(__file__).with_name("actuator_sim.launch.py")),
        launch_arguments={
            "params_file": given["params_file"],
            "overrides": f"{given['overrides']} {shlex.quote(str(_IN_THE_LOOP))}",
            "namespace": namespace,
            "use_sim_time": "true",
            "also_record": f"{IMU.name} {ODOMETRY.name}",
        }.items(),
    )
    return [
        *[RegisterEventHandler(OnProcessExit(on_exit=end_with_the_recorder))] * record,
        GroupAction(
            [
                SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
                *(SetRemap(topic.name, namespace.rstrip("/") + topic.name) for topic in (CLOCK, DIAGNOSTICS)),
                node,
                process(plant),
                process(controller),
            ]
        ),
    ]


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ValueError(f"duration: expected a number of seconds, not '{text}'")
    return seconds


def _rate(given: dict[str, str], namespace: str) -> object:
    """Return the node's ``rate``, so that a tick is as long as under ``actuator_sim run``."""
    files = [Path(name).expanduser() for name in (given["params_file"], *shlex.split(given["overrides"]))]
    try:
        values = gather(files, f"{namespace.rstrip('/')}/{NODE_NAME}").values
    except ConfigError as error:
        raise ValueError(f"{error}{', or choose another namespace:=' * ('no section' in str(error))}") from None
    values |= dict(text.partition("=")[::2] for text in shlex.split(given["set"]))
    return values.get("rate", SETTINGS["rate"].default)


def _end_with(name: str, event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    if event.returncode:  # Only an exception gives `ros2 launch` a non-zero exit status.
        raise RuntimeError(f"the {name} ended with status {event.returncode}; its message is above.")
    return Shutdown(reason=f"the {name} ended")
