"""Reaches the components that Gazebo's Python binding does not, through its C++ library. All such use is here.

``Joint.transmitted_wrench`` cannot convert its result, and nothing reads a joint's commands or writes a link's inertia.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from actuator_sim.errors import UserError
from actuator_sim.gazebo.bindings import binding

# gz::sim::vN::EntityComponentManager::ComponentImplementation(Entity, ComponentTypeId) const
_FIND = "_ZNK2gz3sim{}22EntityComponentManager23ComponentImplementationEmm"
# google::protobuf::MessageLite::SerializePartialToArray(void *, int) const
_SERIALIZE = "_ZNK6google8protobuf11MessageLite23SerializePartialToArrayEPvi"
_RELEASES = ("2v8", "2v9")
_DATA = ctypes.sizeof(ctypes.c_void_p)  # a component's data follows its table of virtual functions
_FORCE, _TORQUE = 0x12, 0x1A  # the tags of gz.msgs.Wrench
_AXES = {0x11: 0, 0x19: 1, 0x21: 2}  # and those of gz.msgs.Vector3d
_EMPTY = bytes(128)
_read_double = struct.Struct("<d").unpack_from
_read_pointer, _read_value = ctypes.c_void_p.from_address, ctypes.c_double.from_address


def _type_id(name: str) -> int:
    """Return the id of a type of component, which is the FNV-1a hash of its name."""
    value = 0xCBF29CE484222325
    for byte in f"gz_sim_components.{name}".encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


FORCE_COMMAND, VELOCITY_COMMAND, _WRENCH, _PARENT, _MODEL_SDF = map(
    _type_id, ("JointForceCmd", "JointVelocityCmd", "JointTransmittedWrench", "ParentEntity", "ModelSdf")
)


def along(message: bytes, axis: Sequence[float], sliding: bool) -> float:
    """Return the torque of a serialised gz.msgs.Wrench about an axis, or its force along it. Zeros may follow it."""
    start, wanted = 0, _FORCE if sliding else _TORQUE
    while (tag := message[start]) != wanted:
        if not tag:
            return 0.0
        start += 2 + message[start + 1]
    total = 0.0
    for place in range(start + 2, start + 2 + message[start + 1], 9):
        if share := axis[_AXES[message[place]]]:
            total += share * _read_double(message, place + 1)[0]
    return total


class Components:
    """Those of one world. ``model`` is any of its models, on which the layout in memory is checked before any use."""

    def __init__(self, ecm: Any, model: Any) -> None:
        library = ctypes.PyDLL(binding("gz.sim").__file__)  # symbols are also sought in the libraries that it links
        find = next(filter(None, (getattr(library, _FIND.format(release), None) for release in _RELEASES)), None)
        if find is None or not hasattr(library, _SERIALIZE):
            raise _unsupported("it lacks a function")
        self._find, self._serialize = find, library[_SERIALIZE]
        self._find.restype, self._find.argtypes = ctypes.c_void_p, (ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint64)
        self._serialize.restype, self._serialize.argtypes = None, (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
        self._manager = _wrapped(ecm).value
        self._buffer = ctypes.create_string_buffer(len(_EMPTY))
        if any(self.owner(part) != model.entity() for part in (*model.links(ecm), *model.models(ecm))):
            raise _unsupported("its components are laid out differently")

    def transmitted(self, joint: int, axis: Sequence[float], sliding: bool) -> float:
        """Return the effort [N·m or N] that a joint passed to its child in the last step, from whatever cause."""
        if not (address := self._find(self._manager, joint, _WRENCH)):
            return 0.0
        buffer = self._buffer
        buffer.raw = _EMPTY
        self._serialize(address + _DATA, buffer, len(_EMPTY) - 1)
        return along(buffer.raw, axis, sliding)

    def command(self, joint: int, kind: int) -> float | None:
        """Return a joint's `FORCE_COMMAND` or `VELOCITY_COMMAND`, or ``None``. It is 0 until this step's is written."""
        if not (address := self._find(self._manager, joint, kind)):
            return None
        first, end = _read_pointer(address + _DATA).value, _read_pointer(address + 2 * _DATA).value  # a std::vector
        return _read_value(first).value if first and first != end else 0.0

    def owner(self, entity: int) -> int:
        """Return the entity that holds this one, or 0."""
        address = self._find(self._manager, entity, _PARENT)
        return ctypes.c_uint64.from_address(address + _DATA).value if address else 0

    @contextmanager
    def link_description(self, ecm: Any, link: Any) -> Iterator[Any]:
        """Yield the SDF from which the physics will build a link in its first step. Keep no reference to it."""
        names, entity, address = [link.name(ecm)], link.entity(), 0
        while outer := self._find(self._manager, entity := self.owner(entity), _MODEL_SDF):
            names.insert(0, binding("gz.sim").Model(entity).name(ecm))
            address = outer
        if not address:
            raise _unsupported("it keeps no SDF of its models")
        model = binding("sdformat").Model()
        pointer = _wrapped(model)
        own, pointer.value = pointer.value, address + _DATA  # so that the binding works on the outermost model's
        try:
            yield model.link_by_name("::".join(names[1:]))
        finally:
            pointer.value = own


def _wrapped(instance: Any) -> ctypes.c_void_p:
    """Return the place where pybind11 keeps the address of an instance's C++ object."""
    return _read_pointer(id(instance) + object.__basicsize__)


def _unsupported(cause: str) -> UserError:
    return UserError(f"this build of Gazebo is not supported, as {cause}. gz-sim 8.10 and 9.5 on 64-bit Linux are")
