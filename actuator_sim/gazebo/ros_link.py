"""The ROS node inside Gazebo: the node's own topics, parameters, diagnostics and reset, but for states and efforts."""

from __future__ import annotations

import time
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import rclpy
from rclpy.context import Context
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from actuator_sim.config.ros_yaml import NODE_NAME, ROS_KEYS, Given, gather
from actuator_sim.errors import UserError
from actuator_sim.gazebo.options import Options
from actuator_sim.loop.findings import Problem
from actuator_sim.loop.health import Health
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.owners import Owners
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.topics import INPUTS, Role
from actuator_sim.pipeline import Pipeline
from actuator_sim.ros.diagnostics import Diagnostics
from actuator_sim.ros.feeds import subscribe_all
from actuator_sim.ros.graph import GraphWatch, describe_input
from actuator_sim.ros.inputs import InputQueue
from actuator_sim.ros.parameters import Parameters
from actuator_sim.ros.publishers import Publishers
from actuator_sim.ros.waiting import serve

_CHORES = 50_000_000  # ns of wall time between looks at services, diagnostics and idle topics
_NO_STALL = 1 << 62  # the states wait for the commands, so none is held back


class RosNode:
    """A node in a context of its own, so that other systems may use rclpy too. ``given`` are its parameters."""

    _names: ClassVar[set[str]] = set()

    def __init__(self, options: Options) -> None:
        self._context = Context()
        arguments = ["--ros-args", *(word for rule in options.remaps for word in ("-r", rule))]
        try:
            rclpy.init(args=arguments, context=self._context, signal_handler_options=SignalHandlerOptions.NO)
            create = partial(
                rclpy.create_node,
                NODE_NAME,
                context=self._context,
                namespace=options.namespace,
                allow_undeclared_parameters=True,
            )
            self.node: Node = create()
        except Exception as error:  # rclpy raises several unrelated types
            raise UserError(f"ROS refused the <namespace> or a <remap>: {error}") from error
        self._name = self.node.get_fully_qualified_name()
        if self._name in self._names:
            raise UserError(f"another model has the node {self._name}: give each <namespace>{{model}}</namespace>")
        self._names.add(self._name)
        self.given: Given = gather(options.files, self._name)
        ours = {key: value for key, value in self.given.values.items() if key.partition(".")[0] in ROS_KEYS}
        ours.pop("use_sim_time", None)  # time comes from Gazebo itself
        if ours:
            self.node.destroy_node()
            self.node = create(parameter_overrides=[Parameter(key, value=value) for key, value in ours.items()])

    def close(self) -> None:
        """Leave the graph."""
        self._names.discard(self._name)
        self.node.destroy_node()
        self._context.try_shutdown()


class RosLink:
    """Makes the ``loop``. Without ``takes_commands``, only the batteries' inputs are heard. Times are in ns."""

    def __init__(self, node: Node, pipeline: Pipeline, given: Mapping[str, Any], takes_commands: bool) -> None:
        self._node, self._offset, settings = node, time.time_ns() - time.monotonic_ns(), pipeline.config.settings
        self._publishers = Publishers(node, pipeline, None, simulated=True)
        self.loop = loop = Loop(pipeline, self._publishers, simulated=True)
        self._problems: list[Problem] = []
        self.health = Health(loop, partial(describe_input, node), lambda: self._problems)
        self._diagnostics = Diagnostics(node, self.health, self.wall())
        node.create_service(Trigger, "~/reset", self._reset)
        heard = set(INPUTS) - {Role.STATES} if takes_commands else {Role.BATTERY_INPUT}
        no_states = Owners((), settings.rate, slow_may_follow=False)
        feeds = subscribe_all(
            node, loop, no_states, lambda topics: (TopicReader(one, loop) for one in topics if one.role in heard)
        )
        self._inputs = InputQueue(list(feeds), self.wall, _NO_STALL)
        self._graph = GraphWatch(node, loop, feeds, self._inputs) if feeds else None
        self._next_chores = 0
        Parameters(node, pipeline, given)

    def wall(self) -> int:
        """Return a steady time that reads like the system's."""
        return time.monotonic_ns() + self._offset

    def listen(self, now: int, wall: int) -> None:
        """Hand the loop what has come by the simulated time ``now``."""
        self._inputs.read(now, wall)

    def do_chores(self, now: int, wall: int) -> None:
        """See to topics, diagnostics and services, if that is due. A request acts from the next step on."""
        if wall >= self._next_chores:
            self._next_chores = wall + _CHORES
            self._inputs.tend(now, wall, _CHORES)
            self._publishers.count_listeners()
            self._problems = self._graph.look(wall) if self._graph else []
            self._diagnostics.update(wall, pause=lambda: now)
            serve(self._node)

    def _reset(self, request: Any, response: Any) -> Any:
        self.loop.reset()
        response.success, response.message = True, "back at the initial state"
        return response
