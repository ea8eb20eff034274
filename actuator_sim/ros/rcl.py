"""Takes serialised messages through rcl's C API, which says who sent them. Before Kilted, rclpy does not."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation

NOTHING_TO_TAKE = 401  # RCL_RET_SUBSCRIPTION_TAKE_FAILED
# rmw_message_info_t since Humble: source_timestamp, three more numbers, and the id after its middleware's name.
_INFO = struct.Struct(f"q{24 + struct.calcsize('P')}x16s")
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


def prepare_take(subscription: Any) -> tuple[Callable[[], int], Any, Callable[[], tuple[int, bytes]]]:
    """Return three things for a subscription, none of which runs Python code.

    The first takes the next message and returns 0, or else `NOTHING_TO_TAKE` or an error's code. The message is then
    ``buffer[:length]`` of the second. The third returns when it was sent [ns on the sender's system clock], and its
    publisher's id.
    """
    message = _Message(allocator=_LIBRARY.rcutils_get_default_allocator())
    info = ctypes.create_string_buffer(_INFO_SIZE)
    handle = ctypes.c_char.from_address(subscription.handle.pointer)
    arguments = map(ctypes.byref, (handle, message, info))
    return partial(_LIBRARY.rcl_take_serialized_message, *arguments, None), message, partial(_INFO.unpack_from, info)
