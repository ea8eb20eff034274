"""The vocabulary of generated kernels: laws, the arrays that feed them, and the steps of a chain."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args, get_origin

import warp as wp


def warp_type(kind: Any) -> Any:
    """Return Warp's type for a plain one, or ``None`` for what stands for several."""
    plain = {int: wp.int32, bool: wp.bool, float: wp.float32}
    return None if kind is Any or isinstance(kind, TypeVar) else plain.get(kind, kind)


class Law:
    """A ``@wp.func`` for one slot, and the names of the values it returns.

    Arguments are matched by name: first a state field of the part, then an attribute of the part, then a signal.
    An argument annotated as an array gets the whole array; any other gets this slot's entry.
    A returned name is a state field, a signal, a value for the part's later laws, or ``_`` for one that is not used.
    A ``symmetric`` law depends only on time and on parameters that never change, so like slots give like results.
    A ``tabular`` law only reads its arrays, which are tables with a row a slot, so it can run on many slots at once.

    ``block_form(slots)`` may give a law that does the same, bit for bit, for that many slots in one call. It takes and
    returns signals as vectors with an entry a slot, and changes state in place. Its last argument, ``block``, holds the
    state's index for entry 0, the first entry to run, and the one to stop before.
    """

    function: Any = None
    block_form: Callable[[int], Law | None] | None = None
    symmetric = tabular = False

    def __init__(
        self,
        function: Any,
        *writes: str,
        symmetric: bool = False,
        tabular: bool = False,
        block_form: Callable[[int], Law | None] | None = None,
    ) -> None:
        if not isinstance(function, wp.Function):
            raise TypeError(f"a Law takes a function that has the decorator @wp.func, not {function!r:.80}")
        self.function, self.symmetric, self.tabular, self.block_form = function, symmetric, tabular, block_form
        returned = function.adj.arg_types.get("return")
        kinds = get_args(returned) if get_origin(returned) is tuple else [returned] if returned else []
        self._declare(self.function.func.__name__.lstrip("_"), function.input_types, writes, kinds)

    def _declare(self, name: str, arguments: Mapping[str, Any], writes: Sequence[str], kinds: Sequence[Any]) -> None:
        self.name, self.writes = name, tuple(writes)
        self.takes_array = {name: hasattr(kind, "ndim") and hasattr(kind, "dtype") for name, kind in arguments.items()}
        self.declared = {name: warp_type(k.dtype if self.takes_array[name] else k) for name, k in arguments.items()}
        """The Warp type of each argument or of its entries; ``None`` where the function takes several."""
        self.returned = dict.fromkeys(writes) | dict(zip(writes, map(warp_type, kinds), strict=False))
        self.count = len(kinds) or None
        """How many values the function is annotated to return, if any."""


class Copy(Law):
    """Gives a value a further name. It has no function, and costs nothing."""

    def __init__(self, name: str, source: str, dtype: Any = float) -> None:
        self._declare("copy", {source: dtype}, [name], [dtype])


@dataclass(frozen=True)
class Field:
    """One array of a part's state, with an entry a slot. It starts at zero unless the part's ``START`` sets it."""

    dtype: Any = wp.float32
    rows: int = 0
    """Above 0: a ring of shape ``(rows, slots)``, which a law takes whole and appends to in place."""


@dataclass(eq=False)
class Port:
    """Where a signal is stored. ``array`` may be replaced between launches."""

    array: Any = None
    index: Port | int | None = None
    """A port holding each slot's index into ``array``; one index for all slots; or ``None`` for the slot itself."""
    dtype: Any = wp.float32
    optional: bool = False
    """``array`` may be ``None``: then it reads as zero and writes are dropped."""
    accumulate: bool = False
    """Writes add to the array, so slots may share an entry."""
    uniform: bool = False
    """``array`` is a Python number, which a captured graph freezes."""
    scratch: bool = False
    """Only later steps of the same tick read it."""


def index_port(indices: Any = None) -> Port:
    """Return a port for an array of uint32 indices."""
    return Port(indices, dtype=wp.uint32)


@dataclass(eq=False)
class Member:
    """A part in a chain, with the state it reads and the state it writes (the same one to work in place)."""

    part: Any = None
    fields: Mapping[str, Field] = field(default_factory=dict)
    current: Any = None
    next: Any = None


@dataclass(eq=False)
class Stage:
    """A step that applies one law, inside a generated kernel.

    ``read_as`` and ``written_as`` give the signal behind an argument or a result, where its name is another.
    """

    law: Law
    member: Member = field(default_factory=Member)
    read_as: Mapping[str, str] = field(default_factory=dict)
    written_as: Mapping[str, str] = field(default_factory=dict)

    @property
    def signal_arguments(self) -> dict[str, str]:
        """The signal behind each argument that is neither state nor an attribute."""
        part, fields = self.member.part, self.member.fields
        names = (name for name in self.law.takes_array if name not in fields and not hasattr(part, name))
        return {name: self.read_as.get(name, name) for name in names}

    @property
    def reads(self) -> tuple[str, ...]:
        """The signals that the law takes."""
        return tuple(self.signal_arguments.values())

    @property
    def writes(self) -> tuple[str, ...]:
        """The signals that the law returns."""
        return tuple(self.written_as.get(name, name) for name in self.law.writes if name not in self.member.fields)


@dataclass(eq=False)
class Clear:
    """A step that zeroes a member's state."""

    member: Member
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()


@dataclass(eq=False)
class Call:
    """A step that runs Python between two kernels, as a user's own class needs.

    ``function(inputs, outputs, dt)`` gets a port for each name in ``reads`` and ``writes``. With
    ``replaces`` it sets the output ports' arrays and indices; otherwise it fills their arrays.
    """

    name: str
    function: Callable[[Mapping[str, Port], Mapping[str, Port], float | None], None]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    replaces: bool = False
    types: Mapping[str, Any] = field(default_factory=dict)
    """The Warp type of those ``reads`` that are not float32."""


@dataclass(eq=False)
class Barrier:
    """A step at which a chain waits for other chains, as motors wait for their bus."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()


Step = Stage | Clear | Call | Barrier


@dataclass(eq=False)
class SlotLoop:
    """Steps that run back to back for each slot, keeping signals in registers."""

    steps: list[Stage | Clear]
    sources: Mapping[str, Port | float | int]
    """Where signals come from until a step writes them: a port or a constant."""
    stores: Mapping[str, Port]
    size: int
    """Number of slots."""
    mask: Port | None = None
    """Slots for which this reads false are skipped."""


def needed_signals(steps: Sequence[Step]) -> dict[str, Any]:
    """Return the signals that ``steps`` read before they write them, with the type that the first reader takes."""
    needed: dict[str, Any] = {}
    for step in reversed(steps):
        types = step.types if isinstance(step, Call) else {}
        if isinstance(step, Stage):
            types = {signal: step.law.declared[name] for name, signal in step.signal_arguments.items()}
        needed = {name: kind for name, kind in needed.items() if name not in step.writes}
        needed.update({name: types.get(name) or wp.float32 for name in step.reads})
    return needed
