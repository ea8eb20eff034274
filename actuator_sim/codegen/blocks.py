"""The world kernel for the CPU, which takes a block of worlds at a time through loops that the compiler vectorises.

The compiler vectorises a loop only if it can see that its arrays do not overlap. So laws on plain numbers run in
passes that write to the stack alone, and what they wrote is copied out when something needs the array, or at the
end. Indexed reads, sums, and laws that may write to a whole array get small passes of their own.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.codegen.kernel import WorldKernel, indented
from actuator_sim.codegen.pass_kernel import PassKernel
from actuator_sim.codegen.passes import Kind, assemble, components
from actuator_sim.codegen.source import Getter
from actuator_sim.codegen.steps import Clear, Member, Port, SlotLoop, Stage

# Worlds in a block, each with the least batch that gains by it. With 16 the batteries too fill a SIMD register.
# With 64 a batch that is past the cache is read in runs long enough for the CPU to fetch ahead.
_BLOCKS = {64: 512, 16: 16, 4: 4}
_MOST_SLOTS = 2048  # in a block of several worlds, so that their values stay in the cache


@dataclass
class _Held:
    """The value of each slot's entry in a port. The port's array does not have it yet unless it is ``written``."""

    port: Port
    label: str
    value: str
    width: int
    written: bool = False


def _is_scattered(port: Port) -> bool:
    return isinstance(port.index, Port) or port.optional or port.accumulate


def is_built_in(definition: Any) -> bool:
    """Return whether a class or function is this package's, and not a user's."""
    return str(definition.__module__).startswith("actuator_sim.")


def _memory(port: Port) -> Hashable:
    """Return what ports on the same array have in common."""
    return getattr(port.array, "ptr", None) or port


class BlockKernel(PassKernel, WorldKernel):
    """Does what `WorldKernel` does. The number of slots in a world and the length of tables are compiled in.

    With ``alone`` it is the whole tick, so nothing else reads its scratch ports or changes its built-in parts.
    """

    def __init__(self, loops: Sequence[SlotLoop], worlds: int, repeats: Port | None = None, alone: bool = True) -> None:
        room = _MOST_SLOTS * worlds // max(loop.size for loop in loops)
        self.block = next((block for block, least in _BLOCKS.items() if block <= room and least <= worlds), 1)
        self._alone = alone
        self._held: dict[tuple[Hashable, Any, int], _Held] = {}
        self._states: dict[Hashable, Port] = {}
        super().__init__(loops, worlds, repeats)

    def _thread_count(self, worlds: range) -> int:
        return 1

    def _around(self, lines: list[str]) -> list[str]:
        first, last, block = self._storage(self._first, "first"), self._storage(self._last, "last"), self.block
        # The last block moves back to stay in the arrays. The bounds also tell the compiler that no index is negative.
        bounds = [
            f"base = wp.clamp(wp.min(world, {last} - {block}), 0, {1 << 24})",
            f"skip = wp.clamp(world - base, 0, {block - 1})",
            f"stop = wp.clamp({last} - base, 1, {block})",
        ]
        return [f"world = int({first})", f"while world < {last}:", *indented([*bounds, *lines, f"world += {block}"])]

    def _write_loops(self, loops: Sequence[SlotLoop]) -> list[str]:
        for loop in loops:
            self._signals, self._types = {}, {}
            self._begin(Kind.SIMD if loop.steps else Kind.SLOTS, loop.size // self.worlds)
            for step in loop.steps:
                self._go_on(self._kind(step))
                self._write_step(step, loop)
            for name, port in loop.stores.items():
                self._write_result(port, name, loop)
        self._begin(Kind.SIMD, 0)
        for held in list(self._held.values()):
            if not (held.port.scratch and self._alone):
                self._flush(held.port)
        return assemble(self._passes, self._shelves.values(), self.source)

    def _write_result(self, port: Port, name: str, loop: SlotLoop) -> None:
        if port.accumulate or not (loop.steps or port.scratch):
            self._go_on(Kind.SLOTS)
            self._write_through(port, name, self._signal(name, loop, port.dtype))
        else:
            value = self._signals.get(name) or self._signal(name, loop, port.dtype)
            self._hold(port, name, value)

    def _kind(self, step: Stage | Clear) -> Kind:
        if isinstance(step, Clear):
            return Kind.SLOTS
        law, member = step.law, step.member
        if law.symmetric and set(step.reads) <= {"dt", "slot"}:
            arrays = (getattr(member.part, name, None) for name in law.takes_array)
            if all(self._by_world(array) is not None for array in arrays if isinstance(array, wp.array)):
                return Kind.WORLDS
        # A SIMD pass also runs on stale values, on which a user's law might never end.
        ours = law.function is None or is_built_in(law.function.func)
        small = all(
            components(law.declared[name] or wp.float32) for name, whole in law.takes_array.items() if not whole
        )
        return Kind.SIMD if ours and small and (law.tabular or not any(law.takes_array.values())) else Kind.SLOTS

    def _by_world(self, array: Any) -> Any:
        """Return each world's entry if all its slots have the same, else ``None``."""
        table = array.numpy().reshape(self.worlds, -1)
        return table[:, 0] if (table == table[:, :1]).all() else None

    # Reading arrays

    def _attribute(self, part: Any, name: str, whole: bool) -> str:
        value = getattr(part, name)
        # As a rule a zero is a term that is off: let it fold away. A user may change theirs between uncaptured ticks.
        if self._alone and is_built_in(type(part)) and isinstance(value, float) and value == 0:
            return "0.0"
        return super()._attribute(part, name, whole)

    def _load(self, port: Port, label: str) -> str:
        here = self._pass
        if held := self._held.get((_memory(port), port.index, here.width)):
            return self._recall(held.value, port.dtype)
        if port in here.loaded:
            return here.loaded[port]
        if self._shared_entry(port) and (here.kind is not Kind.SIMD or self.block == 1):
            self._flush(port)
            with self._inside(here, here.each_world):
                return super()._load(port, label)
        if here.kind is Kind.SIMD and _is_scattered(port):
            with self._in_gather_pass():
                value = self._load(port, label)
            here.loaded[port] = self._recall(value, port.dtype)
            return here.loaded[port]
        self._flush(port)
        if entries := self._numbers(port, label):
            here.loaded[port] = self._assign(label, f"{self.source.name(port.dtype)}({', '.join(entries)})")
        return super()._load(port, label)

    def _index(self, port: Port) -> str:
        return self._shared_entry(port) or super()._index(port)

    def _shared_entry(self, port: Port) -> str | None:
        """Return the index of the one entry that a world's slots share, if they do and it follows from the world."""
        if not isinstance(port.index, Port) or port.optional or (entries := self._by_world(port.index.array)) is None:
            return None
        stride = len(port.array) // self.worlds
        regular = np.array_equal(entries, entries[0] + stride * np.arange(self.worlds))
        return f"(base + {self._pass.world}) * {stride} + {entries[0]}" if regular else None

    def _numbers(self, port: Port, label: str) -> list[str]:
        """Return the entries of a small vector's numbers, which the compiler handles better one by one."""
        if not wp.types.type_is_vector(port.dtype) or not components(port.dtype):
            return []
        length, get = port.dtype._length_, partial(getattr, port, "array")
        array = self._array((port, "numbers"), label, port.dtype._wp_scalar_type_, 1, get, sized=False)
        return [f"{array}[{length} * ({self._index(port)}) + {place}]" for place in range(length)]

    def _whole(self, port: Port, label: str) -> str:
        self._release(port)
        return super()._whole(port, label)

    def _extent(self, key: Hashable, get: Getter, axis: int) -> str:
        if axis and self._pass.kind is Kind.SIMD:  # a table's length, so that searches in it unroll
            return str(get().shape[axis])
        return super()._extent(key, get, axis)

    # Writing arrays

    def _store(self, port: Port, label: str, value: str) -> None:
        entries = self._numbers(port, label)
        for place, entry in enumerate(entries):
            self._body.lines.append(f"{entry} = {f'{entry} + ' if port.accumulate else ''}{value}[{place}]")
        if not entries:
            super()._store(port, label, value)

    def _write_through(self, port: Port, label: str, value: str) -> None:
        self._release(port)
        self._store(port, label, value)

    def _hold(self, port: Port, label: str, value: str) -> None:
        key = _memory(port), port.index, self._pass.width
        self._held.pop(key, None)
        self._release(port)
        self._held[key] = _Held(port, label, value, self._pass.width)

    def _flush(self, port: Port) -> None:
        """Bring a port's array up to date before the present pass."""
        wanted = _memory(port)
        for key, held in self._held.items():
            if key[0] == wanted and not held.written:
                held.written, whole = True, f"skip == 0 and stop == {self.block}"
                copies = {Kind.SIMD: ""} if self.block == 1 else {Kind.SIMD: whole, Kind.SLOTS: f"not ({whole})"}
                for kind, condition in ({Kind.SLOTS: ""} if _is_scattered(held.port) else copies).items():
                    with self._inside(self._new_earlier(kind, held.width)):
                        self._pass.condition = condition
                        self._store(held.port, held.label, self._recall(held.value, held.port.dtype))

    def _release(self, port: Port) -> None:
        """Flush a port, and from now on read its array, which something else may change."""
        self._flush(port)
        memory = _memory(port)
        self._held = {key: held for key, held in self._held.items() if key[0] != memory}

    # State, which is a port like any other

    def _state_port(self, member: Member, name: str) -> Port:
        array = getattr(member.next, name)
        return self._states.setdefault((member, name), Port(array, dtype=array.dtype))

    def _whole_state(self, member: Member, name: str) -> str:
        self._release(self._state_port(member, name))
        return super()._whole_state(member, name)

    def _get_state(self, member: Member, name: str) -> str:
        return self._load(self._state_port(member, name), name)

    def _set_state(self, member: Member, name: str, value: str) -> None:
        port = self._state_port(member, name)
        if self._pass.kind is Kind.SIMD:
            self._hold(port, name, value)
        else:
            self._write_through(port, name, value)
            self._pass.loaded[port] = value
