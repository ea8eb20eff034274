"""The peer of ``replay``: rosbags reads a bag, and nothing is done with the messages. It imports nothing else.

python benchmarks/rosbags_peer.py BAG raw
python benchmarks/rosbags_peer.py BAG deserialised --again    # prints the CPU time [s] of a second reading
"""

from __future__ import annotations

import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore


@cache
def types() -> Any:
    return get_typestore(Stores.ROS2_JAZZY)


def raw(path: Path) -> None:
    with Reader(path) as reader:
        for _ in reader.messages():
            pass


def deserialised(path: Path) -> None:
    with Reader(path) as reader:
        for own in (one for one in reader.connections if one.msgtype not in types().fielddefs):
            types().register(get_types_from_msg(own.msgdef.data, own.msgtype))
        deserialise = types().deserialize_cdr
        for connection, _, data in reader.messages():
            deserialise(data, connection.msgtype)


if __name__ == "__main__":
    read, bag = {"raw": raw, "deserialised": deserialised}[sys.argv[2]], Path(sys.argv[1])
    read(bag)
    if "--again" in sys.argv:
        started = time.process_time()
        read(bag)
        print(time.process_time() - started)
