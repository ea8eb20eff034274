"""Every topic, once. The node, its failsafe, replay, the plant, the demo and the launch file take theirs from here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING

from actuator_sim.config.ros_yaml import NODE_NAME

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config

JOINT_STATE = "sensor_msgs/msg/JointState"
BATTERY = "sensor_msgs/msg/BatteryState"
ARRAY = "std_msgs/msg/Float64MultiArray"
FLOAT = "std_msgs/msg/Float64"
DIAGNOSTIC_ARRAY = "diagnostic_msgs/msg/DiagnosticArray"
BOOL = "std_msgs/msg/Bool"
TEXT = "std_msgs/msg/String"
JOINT_TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
TWIST = "geometry_msgs/msg/Twist"
TWIST_STAMPED = "geometry_msgs/msg/TwistStamped"

FIELDS = ("position", "velocity", "effort")
"""A JointState's arrays, in order. A joint's state has these three, and so have its targets."""
GAINS = ("kp", "kd")
ENABLED = "enabled"
"""What a mapped command may also hold for each joint: 0 switches its driver off."""


class Role(Enum):
    """What a topic is to the node. Its direction follows from that, and so does when it exists: see `topics_of`."""

    STATES = auto()
    TARGETS = auto()
    """Commands that lapse when they stop. Each target of a joint belongs to one publisher."""
    INDIRECT_TARGETS = auto()
    """Commands from which targets are worked out, for the joints that get none directly."""
    GAINS = auto()
    CUSTOM_INPUT = auto()
    BATTERY_INPUT = auto()
    """It carries one of the pipeline's inputs."""
    EFFORTS = auto()
    LIMITED = auto()
    """The commands that the pass-through sends, in place of efforts."""
    BATTERY_REPORT = auto()
    """It carries a battery's whole reading, its ``lowest_voltage``, or one of the pipeline's outputs."""
    POWERED = auto()
    """Latched, and sent on change."""
    LIMITS = auto()
    """What limits or has tripped the joints. Latched, and sent on change."""
    TELEMETRY = auto()
    """It carries one of the pipeline's outputs for all joints."""
    LOCKSTEP = auto()
    """It tells ``actuator_sim controller`` of each tick."""
    DIAGNOSTICS = auto()
    RELAYED = auto()
    """It has one of the robot's own types, and the relay passes it on. ``messages`` names it, not the table."""
    PLANT = auto()
    """A simulator publishes or reads it."""


INPUTS = (Role.STATES, Role.TARGETS, Role.INDIRECT_TARGETS, Role.GAINS, Role.CUSTOM_INPUT, Role.BATTERY_INPUT)
"""The roles of the topics that the node subscribes to."""
LATCHED_ROLES = (Role.POWERED, Role.LIMITS)
PER_BATTERY = (Role.BATTERY_INPUT, Role.BATTERY_REPORT, Role.POWERED)
_IN_SHADOW = (Role.STATES, Role.LIMITS, Role.TELEMETRY, Role.LOCKSTEP)


@dataclass(frozen=True)
class Topic:
    """``name`` is relative to the node. ``carries`` names the quantities in a message; an array has a row for each."""

    name: str
    type: str
    role: Role
    carries: tuple[str, ...] = ()
    about: str = ""
    """What the launch file's help calls it. That renames and records the topics that have this."""
    battery: int = 0

    @property
    def tail(self) -> str:
        """How its full name ends, whatever the node and its namespace are called."""
        return self.name.lstrip("~/")

    @property
    def types(self) -> tuple[str, ...]:
        """The types that its publisher may choose from."""
        return (TWIST, TWIST_STAMPED) if self.type in (TWIST, TWIST_STAMPED) else (self.type,)

    @property
    def public(self) -> Topic:
        """It, under the name that other nodes in the same namespace know it by."""
        return replace(self, name=self.name.replace("~", NODE_NAME))

    def for_batteries(self, batteries: Sequence[str]) -> list[Topic]:
        """Return it for each battery: under the battery's name where there are several."""
        names = [f"{battery}/{self.name}" if len(batteries) > 1 else self.name for battery in batteries]
        return [replace(self, name=name, battery=number) for number, name in enumerate(names)]


TABLE = (
    STATES := Topic("joint_states", JOINT_STATE, Role.STATES, FIELDS, "the robot's joint states"),
    COMMANDS := Topic("joint_commands", JOINT_STATE, Role.TARGETS, FIELDS, "the controller's targets"),
    IMPEDANCE := Topic("~/impedance_commands", ARRAY, Role.TARGETS, (*FIELDS, *GAINS)),
    Topic("~/position_commands", ARRAY, Role.TARGETS, ("position",)),
    Topic("~/velocity_commands", ARRAY, Role.TARGETS, ("velocity",)),
    Topic("~/effort_commands", ARRAY, Role.TARGETS, ("effort",)),
    SETPOINTS := Topic("controller_state", CONTROLLER_STATE, Role.INDIRECT_TARGETS, FIELDS, "a controller's setpoints"),
    TRAJECTORY := Topic("joint_trajectory", JOINT_TRAJECTORY, Role.INDIRECT_TARGETS, FIELDS, "trajectories"),
    CMD_VEL := Topic("cmd_vel", TWIST, Role.INDIRECT_TARGETS, ("velocity",), "a base's twist"),
    Topic("~/kp_commands", ARRAY, Role.GAINS, ("kp",)),
    Topic("~/kd_commands", ARRAY, Role.GAINS, ("kd",)),
    Topic("~/inputs/NAME", ARRAY, Role.CUSTOM_INPUT),
    Topic("load_current", FLOAT, Role.BATTERY_INPUT, ("load_current",), "another consumer's current"),
    Topic("charger_connected", BOOL, Role.BATTERY_INPUT, ("charger_connected",), "whether the charger is connected"),
    EFFORTS := Topic("joint_efforts", JOINT_STATE, Role.EFFORTS, ("effort",), "the efforts for the robot"),
    Topic("effort_array_topic", ARRAY, Role.EFFORTS, ("effort",)),  # these two are named by the settings of these names
    Topic("effort_joint_topic", FLOAT, Role.EFFORTS, ("effort",)),
    LIMITED_COMMANDS := Topic("limited_commands", JOINT_STATE, Role.LIMITED, about="the reshaped commands"),
    Topic("command_array_topic", ARRAY, Role.LIMITED),  # named likewise
    LIMITED_CMD_VEL := Topic("limited_cmd_vel", TWIST, Role.LIMITED, about="the reshaped twist"),
    BATTERY_STATE := Topic("battery_state", BATTERY, Role.BATTERY_REPORT, ("reading",), "the battery's state"),
    BATTERY_VOLTAGE := Topic("battery_voltage", FLOAT, Role.BATTERY_REPORT, ("lowest_voltage",), "the lowest voltage"),
    POWERED := Topic("powered", BOOL, Role.POWERED, about="whether the power is on"),
    LIMITS := Topic("~/limits", DIAGNOSTIC_ARRAY, Role.LIMITS),
    DEMANDS := Topic("~/demanded_efforts", JOINT_STATE, Role.TELEMETRY, ("demanded_effort",)),
    Topic("~/motor_currents", ARRAY, Role.TELEMETRY, ("motor_current",)),
    Topic("~/motor_temperatures", ARRAY, Role.TELEMETRY, ("motor_temperature",)),
    LAST_TICK := Topic("~/_last_tick", TEXT, Role.LOCKSTEP),
    DIAGNOSTICS := Topic("/diagnostics", DIAGNOSTIC_ARRAY, Role.DIAGNOSTICS),
    CLOCK := Topic("/clock", "rosgraph_msgs/msg/Clock", Role.PLANT),
    IMU := Topic("imu", "sensor_msgs/msg/Imu", Role.PLANT),
    ODOMETRY := Topic("odom", "nav_msgs/msg/Odometry", Role.PLANT),
    TF := Topic("/tf", "tf2_msgs/msg/TFMessage", Role.PLANT),
    PLANT_STATE := Topic("plant/_state", TEXT, Role.PLANT),
    NEXT_CALL := Topic("plant/_next_call", TEXT, Role.PLANT),
)


def rows(*roles: Role) -> list[Topic]:
    """Return the table's rows with these roles, whatever the set-up."""
    return [row for row in TABLE if row.role in roles]


def _suits_output(row: Topic, config: Config) -> bool:
    """Return whether a row goes with ``command_output``. A robot that takes one kind of command gets no gains."""
    output = config.settings.command_output
    if not config.settings.passes_through:
        return row.role is not Role.LIMITED
    if row is LIMITED_CMD_VEL:
        return output == "velocity" and config.base is not None
    if row.role in (Role.TARGETS, Role.GAINS):
        return row is COMMANDS or row.carries == (output,)
    return row.role is not Role.EFFORTS


def topics_of(config: Config, *roles: Role, custom_inputs: Sequence[str] = ()) -> list[Topic]:
    """Return a set-up's topics with these roles. ``custom_inputs`` are those that its drives name."""
    settings, batteries = config.settings, [battery.name for battery in config.batteries]
    named = {"effort_array_topic": [settings.effort_array_topic], "effort_joint_topic": settings.joint_topics()}
    named["command_array_topic"] = [settings.command_array_topic]

    def instances(row: Topic) -> list[Topic]:
        if row.role in PER_BATTERY:
            return row.for_batteries(batteries)
        if row.role in (Role.DIAGNOSTICS, Role.PLANT):
            return [row]
        if not settings.joints or (settings.shadow and row.role not in _IN_SHADOW):
            return []
        if row.role is Role.INDIRECT_TARGETS and config.messages.relay:
            return []  # its robot would not get them
        if (row is CMD_VEL and not config.base) or not _suits_output(row, config):
            return []
        if row.role is Role.CUSTOM_INPUT:
            return [replace(row, name=f"~/inputs/{name}", carries=(f"inputs/{name}",)) for name in custom_inputs]
        return [replace(row, name=name) for name in named.get(row.name, [row.name]) if name]

    return [topic for row in rows(*roles) for topic in instances(row)]
