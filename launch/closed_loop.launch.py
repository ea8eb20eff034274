"""Your model in MuJoCo, your controller class and the node, in lockstep. When one of them ends, they all do.

    ros2 launch actuator_sim closed_loop.launch.py model:=go1.xml controller:=walk.py:Policy params_file:=robot.yaml

Every topic, the clock too, is under /sim, and discovery keeps to this machine, so no real robot hears the commands.
Without `controller`, the robot waits for a controller node of your own.
"""

from __future__ import annotations

import math
import shlex
import time
from functools import partial
from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.events.process import ProcessExited
from launch_ros.actions import Node, SetRemap

from actuator_sim.config.ros_yaml import NODE_NAME
from actuator_sim.loop.topics import CLOCK, DIAGNOSTICS
from launch import Action, LaunchContext, LaunchDescription

_IN_THE_LOOP = Path(__file__).parents[1] / "config" / "overrides" / "closed_loop.yaml"
_FAILED = 3  # the controller's exit status
_SWITCH = ["true", "false", "True", "False"]


def generate_launch_description() -> LaunchDescription:
    optional = partial(DeclareLaunchArgument, default_value="")
    return LaunchDescription(
        [
            DeclareLaunchArgument("model", description="The robot, as an MJCF or URDF file."),
            DeclareLaunchArgument("params_file", description="The node's parameter file. `/**:` fits any namespace."),
            optional("controller", description="FILE.py:Class or package.module:Class. Default: a node of your own."),
            optional("overrides", description="Parameter files to read after it."),
            optional("set", description="Parameters to change: 'KEY=VALUE KEY=VALUE'."),
            optional("plant", description="Options of `actuator_sim plant`: '--floating-base --speed 0'."),
            optional("controller_options", description="Options of `actuator_sim controller`: '--max-tilt 180'."),
            optional(
                "duration",
                description="Simulated seconds after which to end with a verdict. Default: run until Ctrl-C.",
            ),
            optional("viewer", default_value="false", choices=_SWITCH, description="Open MuJoCo's viewer."),
            optional("record", default_value="false", choices=_SWITCH, description="Record a bag of the run."),
            optional("bag", description="Record to this new folder. Default: a dated one."),
            optional("namespace", default_value="sim", description="That of every topic, the clock included."),
            OpaqueFunction(function=_start),
        ]
    )


def _start(context: LaunchContext) -> list[Action]:
    """Check the arguments, so that a mistake stops the launch before any process starts."""
    given = context.launch_configurations
    if not (model := Path(given["model"]).expanduser().absolute()).is_file():
        raise ValueError(f"model: there is no file {model}")
    namespace = f"/{given['namespace'].strip('/')}"
    if not given["controller"]:
        for name in ("duration", "record", "bag", "controller_options"):
            if given[name].lower() not in ("", "false"):
                raise ValueError(f"{name}: this needs a controller class, as in controller:=walk.py:Policy")
    controller = ["controller", f"--controller={given['controller']}", *shlex.split(given["controller_options"])]
    controller += [f"--duration={_seconds(given['duration'])}"] if given["duration"] else []
    if given["bag"] or given["record"].lower() == "true":
        bag = Path(given["bag"] or time.strftime("closed_loop_%Y_%m_%d-%H_%M_%S")).expanduser().absolute()
        if bag.exists():
            raise ValueError(f"bag: {bag} exists already. Name a new folder.")
        controller.append(f"--output={bag}")
    files = [given["params_file"], *shlex.split(given["overrides"])]
    plant = ["plant", str(model), f"--node={namespace.rstrip('/')}/{NODE_NAME}"]
    plant += [f"--params={Path(name).expanduser()}" for name in files]
    plant += [*(f"--set={text}" for text in shlex.split(given["set"])), *shlex.split(given["plant"])]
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

    # It shares `set` with this file. Its recorder would wait for a /clock that is under the namespace here.
    node = IncludeLaunchDescription(
        str(Path(__file__).with_name("actuator_sim.launch.py")),
        launch_arguments={
            "params_file": given["params_file"],
            "overrides": f"{given['overrides']} {shlex.quote(str(_IN_THE_LOOP))}",
            "namespace": namespace,
            "use_sim_time": "true",
            "record": "false",
        }.items(),
    )
    waiting = LogInfo(msg=f"no controller:= is given, so the robot waits for {namespace.rstrip('/')}/joint_commands")
    return [
        GroupAction(
            [
                SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
                *(SetRemap(topic.name, namespace.rstrip("/") + topic.name) for topic in (CLOCK, DIAGNOSTICS)),
                node,
                process(plant),
                process(controller) if given["controller"] else waiting,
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


def _end_with(name: str, event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    # Only an exception gives `ros2 launch` a non-zero exit status.
    if event.returncode == _FAILED:
        raise RuntimeError("the run has failed; the verdict is above.")
    if event.returncode:
        raise RuntimeError(f"the {name} ended with status {event.returncode}; its message is above.")
    return Shutdown(reason=f"the {name} ended")
