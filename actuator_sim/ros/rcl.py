"""Takes serialised messages through rcl's C API, which says who sent them. Before Kilted, rclpy does not."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation

_NOTHING_TO_TAKE = 401  # RCL_RET_SUBSCRIPTION_TAKE_FAILED
# rmw_message_info_t since Humble: source_timestamp, three more numbers, and the id after its middleware's name.
_INFO = struct.Struct("q3qP16s")
_INFO_SIZE = 256  # bytes, with room for later fields
_LIBRARY = ctypes.PyDLL(rclpy_implementation.__file__)  # symbols are also sought in the libraries that it links


class _Allocator(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("allocate", "deallocate", "reallocate", "zero_allocate", "state")]


class _Message(ctypes.Structure):
    """rmw_serialized_message_t. The middleware grows its buffer as it needs."""

    _fields_ = (
        ("buffer", ctypes.POINTER(ctypes.c_char)),
        ("length", ctypes.c_size_t),
        ("capacity", ctypes.c_size_t),
        ("allocator", _Allocator),
    )


_LIBRARY.rcutils_get_default_allocator.restype = _Allocator


def taker(subscription: Any) -> Callable[[], tuple[bytes, int, bytes] | None]:
    """Return a call that takes the next message, or returns ``None``.

    With the bytes come when they were sent [ns on the sender's system clock], and their publisher's id.
    """
    message = _Message(allocator=_LIBRARY.rcutils_get_default_allocator())
    info = ctypes.create_string_buffer(_INFO_SIZE)
    handle, place = ctypes.byref(ctypes.c_char.from_address(subscription.handle.pointer)), ctypes.byref(message)
    call, unpack = _LIBRARY.rcl_take_serialized_message, _INFO.unpack_from

    def take() -> tuple[bytes, int, bytes] | None:
        if status := call(handle, place, info, None):
            if status == _NOTHING_TO_TAKE:
                return None
            raise RuntimeError(f"rcl could not take a message from {subscription.topic_name}: error {status}")
        sent, _, _, _, _, publisher = unpack(info)
        return message.buffer[: message.length], sent, publisher

    return take
