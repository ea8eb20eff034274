"""Finds where the mapped fields lie in a message's CDR bytes, once for each shape that the message takes."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.field_paths import EACH, FieldPath
from actuator_sim.loop.decoders import MAX_NAMES, Cursor
from actuator_sim.loop.messages.definitions import NUMBERS, SEQUENCE, TEXT, FittedMessage
from actuator_sim.loop.routes import Array, BadMessage

_MOST_ITEMS = 8 * MAX_NAMES  # fields that are visited in one message; an array of plain numbers is one
_LAYOUTS = 256  # that are remembered
_SHARE = 8192  # a layout counts once more for each this many bytes, which bounds their memory

_Wanted = list[tuple[FieldPath, int]]
"""Paths, each with the number of its next step."""
Built = TypeVar("Built")


def whole_range(dtype: Any) -> tuple[float, float]:
    """Return the least and the most that can be written to a type of whole number."""
    return float(np.iinfo(dtype).min), min(float(np.iinfo(dtype).max), 2.0**62)


@dataclass(frozen=True)
class Cells:
    """Numbers of one type in a message. CDR aligns each, so they are ``items`` of its body as an array of that type."""

    dtype: np.dtype[Any]
    items: NDArray[np.intp]
    factors: Array

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, which: Any) -> Cells:
        return Cells(self.dtype, self.items[which], self.factors[which])

    def raw(self, messages: NDArray[np.uint8]) -> NDArray[Any]:
        """Return the numbers as they stand in the bytes of one message, or of a row for each."""
        return np.asarray(self.body(messages)[..., self.items])

    def read(self, messages: NDArray[np.uint8]) -> Array:
        """Return them in SI units."""
        return np.asarray(self.raw(messages) * self.factors)

    def body(self, messages: NDArray[np.uint8]) -> NDArray[Any]:
        """Return a view of all but the header, in which `items` count."""
        size = self.dtype.itemsize
        return messages[..., 4 : 4 + (messages.shape[-1] - 4) // size * size].view(self.dtype)

    def writer(self, message: NDArray[np.uint8]) -> Callable[[NDArray[Any]], None]:
        """Return what writes values in SI units. Whole numbers are rounded, and kept within their type."""
        body, items, factors = self.body(message), self.items, self.factors
        if self.dtype.kind == "f" and (factors == 1).all():
            return lambda values: body.__setitem__(items, values)
        if self.dtype.kind == "f":
            return lambda values: body.__setitem__(items, values / factors)
        least, most = whole_range(self.dtype)
        return lambda values: body.__setitem__(items, np.rint(np.minimum(np.maximum(values / factors, least), most)))


class Layout:
    """The places of the mapped fields in messages that have the size, lengths and names of ``data``.

    ``cells`` has those of each path of each key. ``message`` is a copy of the one that was last loaded.
    """

    def __init__(self, fitted: FittedMessage, data: bytes) -> None:
        self._definitions, self._cursor = fitted.definitions, Cursor(data)
        self._found: dict[FieldPath, list[int]] = defaultdict(list)
        self._types: dict[FieldPath, str] = {}
        self._sizes: dict[tuple[str, int], int] = {}
        self._visits = 0
        self.order, self.names = self._cursor.order, list[str]()
        paths = dict.fromkeys(path for some in fitted.fields.values() for path in some)
        self._walk(fitted.mapped.type, [(path, 0) for path in paths])
        self.spare = len(data) - self._cursor.at
        """The bytes that follow the last field."""
        for key, some in fitted.fields.items():
            if key == "names":
                self.names = [self._text(start) for path in some for start in self._found[path]]
            if len(some) > 1 and (absent := [one for one in some if not (one.repeats or self._found[one])]):
                raise BadMessage(f"it has no {absent[0]}")
        if len(self.names) > MAX_NAMES:
            raise BadMessage(f"more than {MAX_NAMES} names")
        self.cells = {key: list(map(self._cells, some)) for key, some in fitted.fields.items() if key != "names"}
        self.shape = np.concatenate([np.arange(*span) for span in self._cursor.shape])
        """The bytes that set the layout."""
        form, end = "", 0
        for start, stop in sorted(set(self._cursor.shape)):
            form, end = f"{form}{start - end}x{stop - start}s", stop
        self._shape_of = struct.Struct(form).unpack_from
        self._shape = self._shape_of(data)
        self.buffer = memoryview(bytearray(4) + data)[4:]  # which aligns its numbers in memory
        self.message: NDArray[np.uint8] = np.frombuffer(self.buffer, np.uint8)

    def load(self, data: bytes) -> bool:
        """Take in a message of the same size if it has this layout, and return whether it has."""
        if self._shape_of(data) != self._shape:
            return False
        self.buffer[:] = data
        return True

    def joined(self, key: str) -> Cells:
        """Return the cells of all a key's paths, which must be of one type."""
        some = self.cells[key]
        items, factors = np.concatenate([one.items for one in some]), np.concatenate([one.factors for one in some])
        return Cells(some[0].dtype, items, factors)

    def _cells(self, path: FieldPath) -> Cells:
        dtype, starts = np.dtype(self.order + self._types.get(path, "f8")), np.array(self._found[path], np.intp)
        return Cells(dtype, (starts - 4) // dtype.itemsize, np.full(len(starts), path.factor))

    def _text(self, start: int) -> str:
        self._cursor.at = start
        return self._cursor.text()

    def _walk(self, kind: str, wanted: _Wanted) -> None:
        cursor = self._cursor
        if not wanted and (size := self._sizes.get((kind, cursor.at % 8))):
            cursor.skip(size)
            return
        start, lengths = cursor.at, len(cursor.shape)
        for member in self._definitions[kind]:
            here = [(path, step) for path, step in wanted if path.steps[step][0] == member.name]
            count = cursor.count() if member.count == SEQUENCE else member.count or 1
            code = NUMBERS.get(member.type)
            self._visits += 1 if code else count
            if self._visits > _MOST_ITEMS:
                raise BadMessage(f"damaged, or more than {_MOST_ITEMS} fields")
            if code:
                self._numbers(code, count, here)
                continue
            for item in range(count):
                inner = [(path, step + 1) for path, step in here if path.steps[step][1] in (None, EACH, item)]
                if member.type != TEXT:
                    self._walk(member.type, inner)
                    continue
                for path, _ in inner:
                    self._found[path].append(cursor.at)
                cursor.skip(cursor.count())
        if lengths == len(cursor.shape):  # its size depends only on how it is aligned
            self._sizes[kind, start % 8] = cursor.at - start

    def _numbers(self, code: str, count: int, wanted: _Wanted) -> None:
        size = int(code[1])
        first = self._cursor.skip(size * count, size if count else 1)
        for path, step in wanted:
            starts, index = range(first, first + size * count, size), path.steps[step][1]
            self._found[path] += starts if index is None or index == EACH else starts[index : index + 1]
            self._types[path] = code
            if len(self._found[path]) > MAX_NAMES:
                raise BadMessage(f"more than {MAX_NAMES} values of {path}")


class Layouts(Generic[Built]):
    """Remembers a type's layouts, and what ``build`` has made of each."""

    def __init__(self, fitted: FittedMessage, build: Callable[[Layout], Built]) -> None:
        self._fitted, self._build = fitted, build
        self._known: dict[int, list[tuple[Callable[[bytes], bool], Built]]] = {}
        self._count = 0

    def load(self, data: bytes) -> Built:
        """Load a message into its layout, and return what was built on that. Raises `BadMessage`."""
        known: Sequence[tuple[Callable[[bytes], bool], Built]] = self._known.get(len(data), ())
        for load, built in known:
            if load(data):
                return built
        built = self._build(layout := Layout(self._fitted, bytes(data)))
        if self._count >= _LAYOUTS:
            self._known, self._count = {}, 0
        self._known.setdefault(len(data), []).insert(0, (layout.load, built))
        self._count += 1 + len(data) // _SHARE
        return built
