"""The demo's three processes, running until Ctrl-C: the MuJoCo quadruped, the example controller and the node.

    ros2 launch actuator_sim demo.launch.py pack:=weak viewer:=true
    ros2 topic echo /demo/battery_state

Every topic, the clock too, is under /demo, so no other robot or simulator on the domain hears it.
"""

from importlib.util import find_spec
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription

# Found without an import: the Python that runs `ros2 launch` need not have Warp or MuJoCo.
DEMO = Path(find_spec("actuator_sim").origin).parent / "demo"


def _processes(context):
    parameters = [str(DEMO / "quadruped.yaml")]
    if LaunchConfiguration("pack").perform(context) == "weak":
        parameters.append(str(DEMO / "weak_pack.yaml"))
    plant = ["plant", str(DEMO / "quadruped.xml")]
    if LaunchConfiguration("viewer").perform(context) == "true":
        plant.append("--viewer")

    def process(executable, **options):
        return Node(
            package="actuator_sim",
            executable=executable,
            namespace="demo",
            remappings=[("/clock", "/demo/clock"), ("/diagnostics", "/demo/diagnostics")],
            output="screen",
            on_exit=Shutdown(),
            **options,
        )

    return [
        process("actuator_sim_node", parameters=[*parameters, {"use_sim_time": True}]),
        process("actuator_sim", exec_name="plant", arguments=plant),
        process("actuator_sim", exec_name="controller", arguments=["controller"]),
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("pack", default_value="healthy", choices=["healthy", "weak"], description="Battery"),
            DeclareLaunchArgument(
                "viewer", default_value="false", choices=["true", "false"], description="Open MuJoCo's viewer"
            ),
            SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
            OpaqueFunction(function=_processes),
        ]
    )
