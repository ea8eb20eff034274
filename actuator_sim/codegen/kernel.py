"""Writes one Warp kernel for a sequence of loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any, cast

import warp as wp

from actuator_sim.codegen.source import Getter, KernelSource
from actuator_sim.codegen.steps import Clear, Member, Port, SlotLoop, Stage

TICK: Any = "tick"
"""As a port's index: a repeating `WorldKernel`'s own count of ticks."""


def _any_length() -> str:
    """Return the length to declare for an array whose length no law asks."""
    # With no length to add, Warp's rule for negative indices compiles to nothing. But debug mode checks every index.
    return str(2**31 - 1) if wp.config.mode == "debug" else "0"


def _literal(value: float | int) -> str:
    if math.isnan(value):
        return "wp.nan"
    return repr(value).replace("inf", "wp.inf")


class Body:
    """The statements for one slot, and the values that they have loaded."""

    def __init__(self, slot: str) -> None:
        self.slot = slot
        self.lines: list[str] = []
        self.loaded: dict[Hashable, str] = {}


def indented(lines: Sequence[str]) -> list[str]:
    """Return the lines, one level deeper."""
    return [f"    {line}" for line in lines]


class FusedKernel:
    """A kernel that runs one loop with a thread a slot. It can have a gradient."""

    def __init__(self, loop: SlotLoop) -> None:
        self.source, self._threads = KernelSource(), loop.size
        self.source.finish(self._write_body(loop))

    def launch(self, device: Any, differentiable: bool = False) -> None:
        """Launch on the arrays that the ports, parts and states hold now."""
        self.source.launch(self._threads, device, differentiable)

    def _write_body(self, loop: SlotLoop) -> list[str]:
        self._body = Body("slot")
        self._write_loop(loop)
        return ["slot = wp.tid()", *self._body.lines]

    def _write_loop(self, loop: SlotLoop) -> None:
        self._signals: dict[str, str] = {}
        with self._only_if(self._load(loop.mask, "mask") if loop.mask else None):
            for step in loop.steps:
                self._write_step(step, loop)
            for name, port in loop.stores.items():
                self._store(port, name, self._signal(name, loop, port.dtype))

    def _write_step(self, step: Stage | Clear, loop: SlotLoop) -> None:
        member = step.member
        if isinstance(step, Clear):
            for name, field in member.fields.items():
                if not field.rows:
                    zero = "()" if hasattr(field.dtype, "_wp_scalar_type_") else "(0)"
                    self._set_state(member, name, self._assign(name, self.source.name(field.dtype) + zero))
            return
        law = step.law
        given = [self._argument(step, loop, name, whole) for name, whole in law.takes_array.items()]
        call = f"{self.source.name(law.function, law.name)}({', '.join(given)})" if law.function else given[0]
        results = [self._variable(name.strip("_") or "unused") for name in law.writes]
        self._body.lines.append(f"{', '.join(results)} = {call}" if results else call)
        for name, result in zip(law.writes, results, strict=True):
            if name in member.fields:
                self._set_state(member, name, result)
            else:
                self._signals[step.written_as.get(name, name)] = result

    def _argument(self, step: Stage, loop: SlotLoop, name: str, whole: bool) -> str:
        member, signals = step.member, step.signal_arguments
        if name in member.fields:
            return self._whole_state(member, name) if whole else self._get_state(member, name)
        if name not in signals:
            return self._attribute(member.part, name, whole)
        if whole:
            return self._whole(cast(Port, loop.sources[signals[name]]), name)
        return self._signal(signals[name], loop, step.law.declared[name] or wp.float32)

    def _signal(self, name: str, loop: SlotLoop, dtype: Any) -> str:
        if name in self._signals:
            return self._recall(self._signals[name], dtype)
        if name == "slot":
            return self._body.slot
        source = loop.sources[name]
        return self._load(source, name) if isinstance(source, Port) else _literal(source)

    def _recall(self, variable: str, dtype: Any) -> str:
        """Return a name by which the present body can read an earlier result."""
        return variable

    def _attribute(self, part: Any, name: str, whole: bool) -> str:
        value = getattr(part, name)
        if isinstance(value, bool):
            return repr(value)  # a constant, so that the compiler drops the branch not taken
        key, get = (id(part), name), partial(getattr, part, name)
        if not isinstance(value, wp.array):
            return self.source.argument(key, name, type(value).__name__, get)
        array = self._array(key, name, value.dtype, value.ndim, get, whole)
        return array if whole else f"{array}[{self._body.slot}]"

    def _state(self, member: Member, name: str, which: str) -> str:
        field = member.fields[name]
        if member.current is member.next is not None:
            which = "next"
        get = partial(attrgetter(f"{which}.{name}"), member)
        return self._array((member, name, which), name, field.dtype, 2 if field.rows else 1, get, bool(field.rows))

    def _whole_state(self, member: Member, name: str) -> str:
        return self._state(member, name, "next")

    def _get_state(self, member: Member, name: str) -> str:
        if (member, name) not in self._body.loaded:
            entry = f"{self._state(member, name, 'current')}[{self._body.slot}]"
            self._body.loaded[member, name] = self._assign(name, entry)
        return self._body.loaded[member, name]

    def _set_state(self, member: Member, name: str, value: str) -> None:
        self._body.loaded[member, name] = value
        self._body.lines.append(f"{self._state(member, name, 'next')}[{self._body.slot}] = {value}")

    def _load(self, port: Port, label: str) -> str:
        if port.uniform:
            return self._storage(port, label)
        if port not in self._body.loaded:
            array, index = self._storage(port, label), self._index(port)
            value = self._assign(label, "float(0.0)" if port.optional else f"{array}[{index}]")
            if port.optional:
                self._body.lines.append(f"if {array}: {value} = {array}[{index}]")
            self._body.loaded[port] = value
        return self._body.loaded[port]

    def _store(self, port: Port, label: str, value: str) -> None:
        array, index = self._storage(port, label), self._index(port)
        write = self._addition(array, index, value) if port.accumulate else f"{array}[{index}] = {value}"
        self._body.lines.append(f"if {array}: {write}" if port.optional else write)

    def _addition(self, array: str, index: str, value: str) -> str:
        return f"wp.atomic_add({array}, {index}, {value})"

    def _index(self, port: Port) -> str:
        if isinstance(port.index, Port):
            # With the sign bit cleared, Warp's rule for negative indices compiles to nothing.
            return f"(int({self._load(port.index, 'index')}) & 0x7FFFFFFF)"
        return self._body.slot if port.index is None else str(port.index)

    def _whole(self, port: Port, label: str) -> str:
        """Return the name of a port's array, for a law that takes all of it."""
        return self._storage(port, label, sized=True)

    def _storage(self, port: Port, label: str, sized: bool = False) -> str:
        get = partial(getattr, port, "array")
        if port.uniform:
            return self.source.argument(port, label, self.source.name(port.dtype), get)
        if port.optional:
            return FusedKernel._array(self, port, label, port.dtype, 1, get, sized)
        return self._array(port, label, port.dtype, 1, get, sized)

    def _array(self, key: Hashable, label: str, dtype: Any, ndim: int, get: Getter, sized: bool) -> str:
        """Return the name of an array. A law may ask the shape only of one that is ``sized``."""
        return self.source.argument(key, label, f"wp.array(dtype={self.source.name(dtype)}, ndim={ndim})", get)

    @contextmanager
    def _only_if(self, condition: str | None) -> Iterator[None]:
        lines, start = self._body.lines, len(self._body.lines)
        yield
        if condition:
            lines[start:] = [f"if {condition}:", *indented(lines[start:])]

    def _variable(self, label: str) -> str:
        return self.source.variable(label)

    def _assign(self, label: str, expression: str) -> str:
        variable = self._variable(label)
        self._body.lines.append(f"{variable} = {expression}")
        return variable


class WorldKernel(FusedKernel):
    """A kernel in which a thread takes one world through all ``loops``, so each sees what earlier ones wrote there.

    It has no gradient, and state is updated in place. ``repeats`` is a port holding how often each world runs the
    loops; the name ``tick`` counts them. With ``listed``, a port holding worlds' numbers, a launch's range is of those.
    """

    block = 1
    """How many worlds run together."""

    def __init__(
        self, loops: Sequence[SlotLoop], worlds: int, repeats: Port | None = None, listed: Port | None = None
    ) -> None:
        self.source, self.worlds, self._listed = KernelSource(), worlds, listed
        self._first, self._last = Port(0, dtype=wp.int32, uniform=True), Port(worlds, dtype=wp.int32, uniform=True)
        lines = self._write_loops(loops)
        if repeats is not None:
            lines = [f"for {TICK} in range({self._storage(repeats, 'repeats')}[0]):", *indented(lines)]
        self.source.finish(self._around(lines))

    def launch(self, device: Any, differentiable: bool = False, worlds: range | None = None) -> None:
        """Launch for all worlds or some."""
        self.source.launch(self._aim(range(self.worlds) if worlds is None else worlds), device, False)

    def cpu_call(self, worlds: range) -> Callable[[], None]:
        """Return a call that runs some worlds on the CPU, on the arrays that the ports, parts and states hold now."""
        return self.source.cpu_call(self._aim(worlds))

    def _aim(self, worlds: range) -> int:
        """Make the next launch one for these worlds, and return its number of threads."""
        self._first.array, self._last.array = worlds.start, worlds.stop
        return self._thread_count(worlds)

    def _thread_count(self, worlds: range) -> int:
        return len(worlds)

    def _around(self, lines: list[str]) -> list[str]:
        world = f"{self._storage(self._first, 'first')} + wp.tid()"
        if self._listed is not None:
            world = f"{self._storage(self._listed, 'listed')}[{world}]"
        return [f"world = {world}", *lines]

    def _write_loops(self, loops: Sequence[SlotLoop]) -> list[str]:
        lines = []
        for loop in loops:
            self._body = Body(self.source.variable("slot"))
            self._write_loop(loop)
            width = self.source.argument(loop.size, "width", "int", partial(int, loop.size // self.worlds))
            lines += self._each_slot(self._body.slot, width, self._body.lines)
        return lines

    def _each_slot(self, slot: str, width: str, lines: list[str]) -> list[str]:
        """Return a loop over this thread's slots, where a world has ``width``."""
        return self._while(slot, f"world * {width}", f"(world + 1) * {width}", "1", lines)

    @staticmethod
    def _while(slot: str, start: str, stop: str, stride: str, lines: list[str]) -> list[str]:
        # Warp's `for` costs more than a short body does.
        return [f"{slot} = int({start})", f"while {slot} < {stop}:", *indented([*lines, f"{slot} += {stride}"])]

    def _addition(self, array: str, index: str, value: str) -> str:
        return f"{array}[{index}] = {array}[{index}] + {value}"  # only this thread touches the world's entries

    def _array(self, key: Hashable, label: str, dtype: Any, ndim: int, get: Getter, sized: bool) -> str:
        if get() is None or not get().is_contiguous:
            return super()._array(key, label, dtype, ndim, get, sized)
        shape = [self._extent(key, get, axis) if sized else _any_length() for axis in range(ndim)]
        return self.source.view((key, sized), label, dtype, shape, get)

    def _extent(self, key: Hashable, get: Getter, axis: int) -> str:
        return self.source.argument((key, "shape", axis), "size", "int", lambda: get().shape[axis])
