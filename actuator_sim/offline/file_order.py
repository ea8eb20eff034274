"""Decides where a ROS 2 file's messages are read in the order of writing, and not sorted by their time of recording.

Sorting would shuffle what was recorded before and after the recorder's clock was set back. It also takes twice as long.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from actuator_sim.offline.stamps import SECOND, Times

_STEP = SECOND // 10  # a smaller step back is never taken for a set clock
_MOST_STEPS = 5  # with more, the times are not those of one clock
_INDEX_HEAD = 15  # bytes of an MCAP message index before its pairs of time and place


def is_better(reader: Any) -> bool:
    """Return whether the order of writing is as good as the sorted one, or better."""
    if reader.path.suffix not in (".mcap", ".db3") or reader.path.is_dir():
        return False
    busiest = max(reader.connections, key=lambda connection: connection.msgcount).id
    if reader.path.suffix == ".db3":
        rows = reader.storage.dbconn.execute("SELECT timestamp FROM messages WHERE topic_id=? ORDER BY id", (busiest,))
        return _was_set_back(np.fromiter((time for (time,) in rows), np.int64))
    if not reader.storage.chunks:  # without an index, rosbags refuses what was written a little out of order
        return True
    in_order, last, times = True, 0, []
    for chunk in sorted(reader.storage.chunks, key=lambda chunk: chunk.chunk_start_offset):
        indexes = {channel: _index(reader.storage.bio, at) for channel, at in chunk.message_index_offsets.items()}
        if not indexes:
            return False
        written = _as_written(np.concatenate(list(indexes.values())))
        in_order, last = in_order and bool((np.diff(written, prepend=last) >= 0).all()), chunk.message_end_time
        times += [_as_written(indexes[busiest])] if busiest in indexes else []
    return in_order or _was_set_back(np.concatenate(times))


def messages(reader: Any, connections: Sequence[Any]) -> Iterator[tuple[Any, int, bytes]]:
    """Return what rosbags' ``reader.messages`` does, but in the order of writing."""
    if reader.path.suffix == ".mcap":
        scan: Iterator[tuple[Any, int, bytes]] = reader.storage.messages_scan(connections)
        return scan
    by_id = {connection.id: connection for connection in connections}
    rows = reader.storage.dbconn.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
    return ((by_id[topic], time, data) for topic, time, data in rows if topic in by_id)


def _index(file: Any, offset: int) -> Times:
    """Return the time and the place of each of one topic's messages in a chunk."""
    file.seek(offset)
    size = int.from_bytes(file.read(_INDEX_HEAD)[-4:], "little")
    return np.frombuffer(file.read(size), "<i8").reshape(-1, 2)


def _as_written(index: Times) -> Times:
    return np.asarray(index[np.argsort(index[:, 1]), 0])


def _was_set_back(times: Times) -> bool:
    """A step back to the start is rather that of a program which wrote one publisher's messages after another's."""
    landings = times[1:][np.diff(times) < -_STEP]
    return 0 < len(landings) <= _MOST_STEPS and bool((np.abs(landings - times[0]) > _STEP).all())
