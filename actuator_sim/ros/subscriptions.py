"""The topics that the node reads, each joined to its method of the loop."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from actuator_sim.config.settings import is_topic
from actuator_sim.errors import ConfigError
from actuator_sim.loop.commands import CHANNELS, GAINS
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.owners import Owners
from actuator_sim.ros.endpoints import battery_topic, subscribe
from actuator_sim.ros.feeds import Feed
from actuator_sim.ros.inputs import Handler


class Subscriptions:
    """``commands`` hold targets, and ``settings`` values that hold until the next. ``loads`` has a feed a battery."""

    def __init__(self, node: Node, loop: Loop) -> None:
        pipeline, settings = loop.pipeline, loop.settings
        joints = pipeline.joint_names
        self.commands: list[tuple[Feed, Handler]] = []
        self.settings: list[tuple[Feed, Handler]] = []
        self.loads: list[Feed] = []

        targets = Owners(joints, settings.rate, slow_may_follow=True)

        def command(kind: Any, topic: str, handle: Handler, bits_of: Callable[[bytes], int]) -> None:
            self.commands.append((Feed(subscribe(node, kind, topic), targets, bits_of), handle))

        def setting(kind: Any, topic: str, handle: Handler) -> Feed:
            self.settings.append((Feed(subscribe(node, kind, topic), Owners((), settings.rate, True)), handle))
            return self.settings[-1][0]

        def always(bits: int) -> Callable[[bytes], int]:
            return lambda _: bits

        if joints and not settings.shadow:
            command(JointState, "joint_commands", loop.on_command, loop.commands.targets_of)
            command(Float64MultiArray, "~/impedance_commands", loop.on_impedance, always((1 << 3 * len(joints)) - 1))
            for number, name in enumerate(CHANNELS):
                bits = always(loop.heard.everything << number * len(joints))
                command(Float64MultiArray, f"~/{name}_commands", partial(loop.on_command, channel=number), bits)
            for name in GAINS:
                setting(Float64MultiArray, f"~/{name}_commands", partial(loop.on_gain, name=name))
            for name in pipeline.custom_inputs:
                if not is_topic(name):  # a network's metadata can hold any text
                    raise ConfigError(f"a drive's custom input {name!r} must be letters, digits and _ to name a topic")
                setting(Float64MultiArray, f"~/inputs/{name}", partial(loop.on_custom_input, name=name))
        for number in range(len(pipeline.battery_names)):
            topic = partial(battery_topic, pipeline.battery_names, number)
            self.loads.append(setting(Float64, topic("load_current"), partial(loop.on_load, battery=number)))
            setting(Bool, topic("charger_connected"), partial(loop.on_charger, battery=number))
        self.states: Feed | None = None
        if joints:
            owners = Owners(joints, settings.rate, slow_may_follow=False)
            self.states = Feed(subscribe(node, JointState, "joint_states"), owners, loop.states.joints_of)
