"""Declares the set-up as ROS parameters, and passes changes of the live ones to the pipeline."""

from __future__ import annotations

import array
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import rclpy.parameter
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from actuator_sim.config.keys import OTHERS, fold_joint, parents
from actuator_sim.config.settings import SETTINGS
from actuator_sim.config.tables import Rows
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import REQUIRED, Parameter
from actuator_sim.pipeline import Pipeline

_WIDEST_SLIDER = 1000  # rqt_reconfigure draws a range as a slider of 100 steps


def plain(value: Any) -> Any:
    """Return a parameter's value with any array as a list."""
    return list(value) if isinstance(value, array.array | tuple) else value


def _typed(value: Any, declared: Parameter | None) -> Any:
    """Return a value as ROS should hold it: reals as reals, even where they were written without a point."""
    if isinstance(value := plain(value), list):
        return [_typed(item, declared) for item in value]
    return declared.kind(value) if declared and declared.kind in (float, int) else value


def _descriptor(value: Any, declared: Parameter | None, live: bool) -> ParameterDescriptor:
    # A live value may turn from one number into one for each joint.
    descriptor = ParameterDescriptor(read_only=not live, dynamic_typing=live)
    if declared:
        descriptor.description = declared.doc + (f" [{declared.unit}]" if declared.unit else "")
        descriptor.additional_constraints = declared.allowed
        low, high = max(declared.minimum, 0 if declared.positive else -math.inf), declared.maximum
        if live and high - low <= _WIDEST_SLIDER and isinstance(value, int | float) and not math.isnan(value):
            if declared.kind is int:
                descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high), step=1)]
            else:
                descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    return descriptor


class Parameters:
    """Declares every parameter and takes changes. Make it after the last topic has been created.

    The node should allow undeclared parameters, so that an unknown name is refused here, with the nearest valid one.

    The values make a file that loads again as the same set-up: a state that nobody has set is NaN, and a live value
    that follows from others is kept up to date until it is set itself. A value that is given by joint name is held as a
    list, since a dump cannot hold both ``kp`` and ``kp.knee``.
    """

    def __init__(self, node: Node, pipeline: Pipeline, given: Mapping[str, Any]) -> None:
        self._node, self._pipeline, self._keys = node, pipeline, pipeline.config.keys()
        self._derived: dict[str, Any] = {}
        declarations: list[Any] = [
            (name, _typed(value, declared), _descriptor(value, declared, live))
            for name, value, declared, live in self._entries(given)
            if value is not None and value is not REQUIRED and (plain(value) != [] or name in given)
        ]
        node.declare_parameters("", declarations, ignore_override=True)
        node.add_on_set_parameters_callback(self._change)

    def _entries(self, given: Mapping[str, Any]) -> Iterator[tuple[str, Any, Parameter | None, bool]]:
        """Yield each parameter's name, value, declaration and whether it is live."""
        for name, declared in SETTINGS.items():
            yield name, given.get(name, declared.default), declared, False
        config, listed = self._pipeline.config, set()
        states = {event.name: event.value for event in config.script if event.name == event.parameter}
        for name, (part, key) in self._keys.items():
            kind, live, value = part.block.kind, self._pipeline.live.is_live(name), part.block.arguments.get(key)
            if key in kind.SETTABLE:
                value = states.get(name, math.nan) if live else None
            elif value is None and live:
                value = self._present(name)
                self._derived |= {name: value} if value != [] else {}
            elif value is None and kind.PARAMETERS:  # the default, unless a file or other keys have replaced it
                value = kind.PARAMETERS[key].default
                value = value if all(value == other for other in part.column(key)) else None
            if part.block.is_by_name(key, value):
                value = part.block.spread(key, value)
                listed.add(name)
            if kind.PARAMETERS or isinstance(value, int | float | str | list):
                yield name, value, self._declaration(name), live
        # A group's joints are shown in the order that its lists follow.
        reordered = [group for group in config.groups if group.joints != group.joints_as_written]
        for name, value in {**given, **{f"actuators.{group.name}.joints": group.joints for group in reordered}}.items():
            ours = name.partition(".")[0] in ("actuators", "batteries", "script", "base", "messages")
            if ours and name not in self._keys and listed.isdisjoint(parents(name)):
                yield name, value, None, False

    def _declaration(self, name: str) -> Parameter | None:
        part, key = self._keys[name]
        return part.block.kind.SETTABLE.get(key) or part.block.kind.PARAMETERS.get(key)  # type: ignore[no-any-return]

    def _present(self, name: str) -> Any:
        """Return one value for all of a block's joints or, if they differ, one for each."""
        values = self._pipeline.live.get(name)[0].tolist()
        return plain(values[0] if len(set(map(repr, values))) == 1 else values)

    def _change(self, parameters: list[Any]) -> SetParametersResult:
        try:
            values = self._requested(parameters)
            self._pipeline.apply(dict(self._tables(values)))
            lists = ((parameter.name, plain(parameter.value)) for parameter in parameters)
            for warning in self._pipeline.config.order_warnings(lists):
                self._node.get_logger().warning(warning)
            self._settle(parameters, values)
            result = SetParametersResult(successful=True)
        except ConfigError as error:
            result = SetParametersResult(successful=False, reason=str(error))
        # rclpy has already written each request's type into the descriptor, from which rqt_reconfigure picks an editor.
        for parameter in parameters:
            held = parameter if result.successful else self._node.get_parameter(parameter.name)
            self._node.describe_parameter(parameter.name).type = held.type_.value
        return result

    def _requested(self, parameters: list[Any]) -> dict[str, Any]:
        """Return a request's values by name. What it gives as ``KEY.JOINT`` goes into the list of ``KEY``."""
        values: dict[str, Any] = {}
        by_joint: dict[str, dict[str, Any]] = defaultdict(dict)
        for parameter in parameters:
            if parameter.value is None or parameter.name == "use_sim_time":
                change = "removed" if parameter.value is None else "changed"
                raise ConfigError(f"{parameter.name}: cannot be {change} at run time")
            name, value = fold_joint(parameter.name, plain(parameter.value), self._keys)
            if name == parameter.name:
                values[name] = value
            else:
                by_joint[name] |= value
        for name, named in by_joint.items():
            part, key = self._keys[name]
            present = None if key in part.block.kind.SETTABLE else self._pipeline.live.get(name)[0].tolist()
            named |= {OTHERS: values[name]} if name in values else {}
            values[name] = part.block.spread(key, named, present)
        return values

    def _tables(self, values: Mapping[str, Any]) -> Iterator[tuple[str, Rows]]:
        for name, value in values.items():
            part, key = self._pipeline.live.find(name)
            leaves_state = value != value and key in part.block.kind.SETTABLE and self._node.has_parameter(name)
            if not leaves_state:
                yield name, [part.block.spread(key, value)]

    def _settle(self, parameters: list[Any], values: dict[str, Any]) -> None:
        """Rewrite the list, which rclpy goes on to store: in the declared types, and with what has changed with it."""
        blocks = {self._keys[name][0].block.path for name in values}
        for name in values:
            self._derived.pop(name, None)
        for name, old in self._derived.items():
            if self._keys[name][0].block.path in blocks and (new := self._present(name)) != old:
                values[name] = self._derived[name] = new
        parameters[:] = [
            rclpy.parameter.Parameter(name, value=_typed(value, self._declaration(name)))
            for name, value in values.items()
        ]
