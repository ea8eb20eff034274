"""Your ros2_control controllers on your robot in MuJoCo, through the node, all in simulated time.

    ros2 launch actuator_sim ros2_control.launch.py description:=arm.urdf controllers:=cm.yaml params_file:=arm.yaml

With no arguments it runs the example in config/ros2_control. The description's own hardware is never started.
Every node is under /sim, and discovery keeps to this machine, so no real robot's manager is touched.
"""

from __future__ import annotations

import atexit
import glob
import shlex
import shutil
import tempfile
from functools import partial
from pathlib import Path

from ament_index_python import get_packages_with_prefixes
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessExited, ProcessIO
from launch_ros.actions import Node, SetRemap
from launch_ros.parameter_descriptions import ParameterValue

from actuator_sim.config.ros_yaml import NODE_NAME, gather
from actuator_sim.loop.topics import COMMANDS, DIAGNOSTICS, STATES
from actuator_sim.setup.control_tag import TOPIC_PACKAGE, interface_numbers, moving_joints, on_topics
from actuator_sim.setup.controllers_file import MANAGER, read_controllers
from actuator_sim.setup.robot_xml import read_robot_xml
from launch import Action, LaunchContext, LaunchDescription

_CONFIG = Path(__file__).parents[1] / "config"
_EXAMPLE = {"description": "arm.urdf", "controllers": "controllers.yaml", "params_file": "arm.yaml"}
_PUBLISHER = "robot_state_publisher"
_LEAD = 2  # periods of the manager by which the body may run ahead of it. With one, each can wait for the other
_PATIENCE = 120  # s that the spawner waits. A switch needs the clock, and so the plant, which may be slow to load
_SWITCH = ["true", "false", "True", "False"]


def generate_launch_description() -> LaunchDescription:
    optional = partial(DeclareLaunchArgument, default_value="")
    return LaunchDescription(
        [
            optional(
                "description", description="The robot, as URDF or xacro. Default: the example's, as for the next two."
            ),
            optional("controllers", description="The controller manager's parameter file."),
            optional("params_file", description="The node's parameter file, as from `actuator_sim init`."),
            optional("xacro", description="The description's arguments: 'NAME:=VALUE NAME:=VALUE'."),
            optional(
                "spawn", description="Controllers to start. Default: each that shares no joint with an earlier one."
            ),
            optional("model", description="An MJCF or URDF file to simulate in place of the description."),
            optional("overrides", description="Parameter files to read after params_file."),
            optional("set", description="Parameters to change: 'KEY=VALUE KEY=VALUE'."),
            optional("plant", description="Options of `actuator_sim plant`: '--payload tool=1 --viewer'."),
            optional("record", default_value="false", choices=_SWITCH, description="Record the node's topics."),
            optional("bag", description="Record to this new folder. Default: a dated one."),
            optional("namespace", default_value="sim", description="That of every node; / for none."),
            OpaqueFunction(function=_start),
        ]
    )


def _start(context: LaunchContext) -> list[Action]:
    """Read every file first, so that a mistake stops the launch before any process starts."""
    given = dict(context.launch_configurations)
    description, controllers_file, params_file = _files(given)
    namespace = f"/{given['namespace'].strip('/')}"
    prefix, xacro = namespace.rstrip("/"), shlex.split(given["xacro"])
    # The manager's broadcaster has joint_states for itself.
    commands, states = (f"{prefix}/robot_{topic.name}" for topic in (COMMANDS, STATES))
    if (robot := read_robot_xml(description, xacro)).tag != "robot":
        raise ValueError(f"description: {description} is not a URDF, which ros2_control needs. Give MJCF as model:=")
    controllers = read_controllers(controllers_file, xacro)
    spawned = controllers.active(given["spawn"].replace(",", " ").split())
    files = [str(params_file), *(str(Path(name).expanduser()) for name in shlex.split(given["overrides"]))]
    keys = gather([Path(name) for name in files], node_name := f"{prefix}/{NODE_NAME}").values
    commanded = (joint for controller in spawned for joint in controller.claims if "/" not in joint)
    if idle := [joint for joint in commanded if joint not in keys.get("joints", ())]:
        raise ValueError(f"a controller commands '{idle[0]}', which is not among the `joints` of {params_file}")
    needed = [MANAGER, TOPIC_PACKAGE, _PUBLISHER]
    if missing := [package for package in needed if package not in get_packages_with_prefixes()]:
        raise ValueError(f"this needs ROS packages that are not installed: {', '.join(missing)}")

    plant = ["plant", str(Path(given["model"] or description).expanduser()), "--hold", f"--node={node_name}"]
    plant += [f"--command-period={_LEAD / controllers.update_rate}", *(f"--params={name}" for name in files)]
    plant += [f"--set={text}" for text in shlex.split(given["set"])]
    plant += ["--floating-base"] * any(key.startswith("base.") for key in keys)
    if not given["model"]:
        pose, moving = interface_numbers(robot, "state_interface", "position", "initial_value"), moving_joints(robot)
        plant += [f"--pose={glob.escape(joint)}={value}" for joint, value in pose.items() if value and joint in moving]
        plant += [f"--xacro={text}" for text in xacro]
    plant += shlex.split(given["plant"])

    folder = Path(tempfile.mkdtemp(prefix="actuator_sim-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (simulated := folder / "controllers.yaml").write_text(controllers.simulated(), encoding="utf-8")

    def process(package: str, executable: str, name: str = "", **options: object) -> Node:
        name = name or executable
        common = {"exec_name": name, "namespace": namespace, "output": "screen", "on_exit": partial(_end_with, name)}
        return Node(package=package, executable=executable, **common, **options)

    node = IncludeLaunchDescription(
        str(Path(__file__).with_name("actuator_sim.launch.py")),
        launch_arguments={
            "params_file": str(params_file),
            "overrides": shlex.join([*files[1:], str(_CONFIG / "overrides" / "closed_loop.yaml")]),
            "namespace": namespace,
            "use_sim_time": "true",
            "record": "true" if given["bag"] else given["record"],
            f"{COMMANDS.name}_topic": commands,
            f"{STATES.name}_topic": states,
        }.items(),
    )
    urdf = ParameterValue(on_topics(robot, commands, states), value_type=str)
    # Broadcasters go first. They start once the clock runs, so a controller then finds a state to start from.
    spawned.sort(key=lambda controller: not controller.is_broadcaster)
    spawner = [*(one.name for one in spawned), f"--controller-manager={prefix}/{MANAGER}", f"--param-file={simulated}"]
    spawner += [f"--{what}-timeout={_PATIENCE}" for what in ("controller-manager", "switch", "service-call")]
    spawner += [f"--controller-ros-args=-r /tf:={prefix}/tf"]
    later = [
        process(
            "actuator_sim",
            "actuator_sim",
            "plant",
            arguments=plant,
            remappings=[(COMMANDS.name, commands), (STATES.name, states)],
        ),
        process(MANAGER, "spawner", arguments=spawner),
    ]
    first = [
        node,
        process(
            _PUBLISHER,
            _PUBLISHER,
            parameters=[{"robot_description": urdf, "use_sim_time": True}],
        ),
        process(MANAGER, "ros2_control_node", parameters=[simulated]),
    ]
    return [_once_ready(_apart(prefix, later)), _apart(prefix, first)]


def _files(given: dict[str, str]) -> list[Path]:
    """Return the description, the controllers file and the parameter file."""
    if given["description"] and (missing := [name for name in _EXAMPLE if not given[name]]):
        raise ValueError(f"a description of your own needs {' and '.join(f'{name}:=FILE' for name in missing)} too")
    paths = {
        name: Path(given[name] or _CONFIG / "ros2_control" / example).expanduser().absolute()
        for name, example in _EXAMPLE.items()
    }
    for name, path in paths.items():
        if not path.is_file():
            raise ValueError(f"{name}: there is no file {path}")
    return list(paths.values())


def _apart(prefix: str, actions: list[Action]) -> Action:
    """Keep the actions' nodes to this machine, and their global topics but for the clock under ``prefix``."""
    remaps = [SetRemap(topic, prefix + topic) for topic in (DIAGNOSTICS.name, "/tf", "/tf_static")]
    return GroupAction([SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"), *remaps, *actions])


def _once_ready(action: Action) -> Action:
    """Start ``action`` when the node has compiled its kernel, which can take longer than a spawner waits."""
    waiting = [action]

    def listen(event: ProcessIO) -> Action | None:
        return waiting.pop() if waiting and f"{NODE_NAME}]: ready: ".encode() in event.text else None

    return RegisterEventHandler(OnProcessIO(on_stdout=listen, on_stderr=listen))


def _end_with(name: str, event: ProcessExited, context: LaunchContext) -> Action | None:
    if event.returncode and not context.is_shutdown:  # Only an exception gives `ros2 launch` a non-zero exit status.
        raise RuntimeError(f"{name} ended with status {event.returncode}; its message is above.")
    return None if context.is_shutdown or name == "spawner" else Shutdown(reason=f"{name} ended")
