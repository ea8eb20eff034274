"""A pass over the slots of a block of worlds, and the stack arrays in which its results wait for later passes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any

import warp as wp

from actuator_sim.codegen.kernel import Body, indented
from actuator_sim.codegen.source import KernelSource, vector_type

_LANES = 16  # float32 values in the widest SIMD register
_WIDEST = 16  # numbers in a value that is worth taking apart
_TOGETHER = 4  # a vector this short is moved in one instruction, so its numbers stay side by side


class Kind(Enum):
    SIMD = auto()
    """Runs several slots at once. It reads arrays, and writes only to the stack or only to one array."""
    SLOTS = auto()
    """Takes each slot in turn, and may write anywhere."""
    WORLDS = auto()
    """Likewise, for each world's first slot alone."""
    BLOCK = auto()
    """Runs once, with no loop."""


class Pass(Body):
    """One loop over ``width`` slots in each of the ``worlds`` of a block, which starts at world ``base``.

    Only the block's worlds from ``skip`` to ``stop`` are its own. A SIMD pass runs for all, and may run a slot
    twice, which is harmless as it changes nothing that it reads. So its length is a constant, with no remainder.
    """

    def __init__(self, kind: Kind, width: int, worlds: int, source: KernelSource) -> None:
        super().__init__(source.variable("slot"))
        self.kind, self.width, self.size = kind, width, width * worlds
        self._turn, self._step, self.lane = map(source.variable, ("turn", "step", "lane"))
        self.world = "0" if kind is Kind.SIMD or worlds == 1 else self._turn
        """The world's number within the block. A SIMD pass knows it only if the block is one world."""
        self.each_world = Body("")
        """What is the same for all slots of a world."""
        self.gather: Pass | None = None
        """An earlier pass that reads for this one what it cannot."""
        self.condition = ""

    def text(self) -> list[str]:
        """Return the loop. Warp's `for` is slow, and hides the number of turns from the compiler."""
        if self.kind is Kind.BLOCK:
            return self.lines
        step, turn = self._step, self._turn
        # Fewer than the whole, so that the compiler has no use for a scalar remainder.
        lanes = next(n for n in (_LANES, 8, 4, 2, 1) if n < self.size or n == 1)

        def slots(start: str, count: int) -> list[str]:
            where = [f"{self.lane} = {start} + {step}", f"{self.slot} = base * {self.width} + {self.lane}"]
            loop = [f"{step} = int(0)", f"while {step} < {count}:", *indented([*where, *self.lines, f"{step} += 1"])]
            return [*self.each_world.lines, *loop]

        if self.kind is not Kind.SIMD:
            lines = slots(f"{self.world} * {self.width}", self.width if self.kind is Kind.SLOTS else 1)
            if self.world == turn:  # the mask hides the number of turns: vectors across worlds would be slower
                lines.append(f"{turn} = ({turn} + 1) & {2 * self.size // self.width - 1}")
                lines = [f"{turn} = int(skip)", f"while {turn} < stop:", *indented(lines)]
        elif self.size == 1 or (self.size % lanes == 0 and lanes == _LANES):
            lines = slots("0", self.size)
        else:
            lines = [*slots(f"wp.min({turn}, {self.size - lanes})", lanes), f"{turn} += {lanes}"]
            lines = [f"{turn} = int(0)", f"while {turn} < {self.size}:", *indented(lines)]
        return [f"if {self.condition}:", *indented(lines)] if self.condition else lines


def components(dtype: Any) -> list[tuple[str, Any]] | None:
    """Return how to pick each number from a value, and its type; ``None`` for what is large or nested."""
    if wp.types.type_is_vector(dtype):
        parts = [(f"[{place}]", dtype._wp_scalar_type_) for place in range(dtype._length_)]
    elif wp.types.type_is_struct(dtype):
        parts = [(f".{name}", member.type) for name, member in dtype.vars.items()]
    else:
        parts = [("", dtype)]
    plain = all(kind is wp.bool or wp.types.type_is_scalar(kind) for _, kind in parts)
    return parts if plain and len(parts) <= _WIDEST else None


class Shelf:
    """Room for one value of each slot of the pass ``home``: on the stack, with an array for each of its numbers."""

    def __init__(self, dtype: Any, home: Pass, source: KernelSource) -> None:
        self._type, self._parts = source.name(dtype), components(dtype) or [("", dtype)]
        self.users = [home]
        count, size = len(self._parts), home.size // home.width if home.kind is Kind.WORLDS else home.size
        together = wp.types.type_is_vector(dtype) and 1 < count <= _TOGETHER
        shapes = [(count * size, self._parts[0][1])] if together else [(size, kind) for _, kind in self._parts]
        self.arrays = {source.variable("on_stack"): shape for shape in shapes}
        """The length and type of each."""
        places = [f"{count} * ({{}}) + {place}" for place in range(count)] if together else ["{}"]
        self._entries = [f"{name}[{place}]" for name in self.arrays for place in places]

    def put(self, lane: str, value: str) -> list[str]:
        """Return the statements that store a value."""
        return [f"{at.format(lane)} = {value}{pick}" for at, (pick, _) in zip(self._entries, self._parts, strict=True)]

    def take(self, reader: Pass, lane: str) -> str:
        """Return the expression that reads it."""
        self.users.append(reader)
        numbers = ", ".join(at.format(lane) for at in self._entries)
        return f"{self._type}({numbers})" if self._parts[0][0] else numbers


def assemble(passes: Sequence[Pass], shelves: Iterable[Shelf], source: KernelSource) -> list[str]:
    """Return the passes' statements, and declare the shelves. Those not in use at once share their arrays."""
    order = {one: number for number, one in enumerate(passes)}
    last_use: dict[tuple[int, Any], dict[str, int]] = defaultdict(dict)
    shared = {}
    for shelf in sorted(shelves, key=lambda shelf: order[shelf.users[0]]):
        uses = [order[user] for user in shelf.users]
        assert uses[0] == min(uses), "a value is read before it is made"
        for name, (length, kind) in shelf.arrays.items():
            like = last_use[length, kind]
            shared[name] = next((old for old, end in like.items() if end < uses[0]), name)
            like[shared[name]] = max(uses)
            if shared[name] == name and components(kind):
                source.prologue.append(f"{name} = {source.name(vector_type(length, kind))}()")
            elif shared[name] == name:
                source.prologue.append(f"{name} = wp.zeros(shape={length}, dtype={source.name(kind)})")
    text = "\n".join(line for one in passes if one.lines for line in one.text())
    return re.sub(r"\bon_stack_\d+", lambda name: shared.get(name[0], name[0]), text).splitlines()
