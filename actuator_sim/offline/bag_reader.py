"""Reads ROS 2 and ROS 1 recordings as one stream of CDR messages, with no ROS installed."""

from __future__ import annotations

import heapq
import shutil
import struct
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from actuator_sim.errors import UserError
from actuator_sim.loop.topics import CONTROLLER_STATE
from actuator_sim.offline import file_order

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")

_STORAGE = (".mcap", ".db3", ".bag")
_MCAP_MAGIC = b"\x89MCAP0\r\n"
_MCAP_FOOTER = struct.pack("<BQ20x", 2, 20) + _MCAP_MAGIC  # of a file without an index
_MCAP_DATA_END = 0x0F

Message = tuple[Any, int, bytes]
"""Something whose ``topic`` is the topic's name; the time of recording [ns]; and the message as CDR."""
Column = tuple[str, str, Any, Any, Any]
"""A battery's or joint's name, a quantity, and each value's stamp and time of recording [ns]; then the values."""


@dataclass(frozen=True)
class RecordedTopic:
    """A topic that holds ``count`` messages of a type such as ``sensor_msgs/msg/JointState``."""

    type: str
    count: int


class Bag:
    """Bag folders or files, as a context manager. Several are parts of one recording.

    ``topics`` holds those with messages, by name. ``notes`` says what could not be read.
    """

    kind = "bag"
    """What to call it in a message."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths, self.name = list(paths), ", ".join(map(str, paths))
        self.topics: dict[str, RecordedTopic] = {}
        self.notes: list[str] = []
        self.mapped: dict[str, list[str]] = {}
        """The topics that ``messages`` makes the ``states`` and the ``commands``."""
        self._readers: list[Any] = []
        self._as_written: list[Any] = []
        self._stack = ExitStack()

    def __enter__(self) -> Bag:
        with ExitStack() as self._stack:
            problems = []
            for part in dict.fromkeys(part for path in self.paths for part in self._parts(path)):
                try:
                    self._readers.append(self._open(part))
                except UserError as problem:
                    problems.append(str(problem))
            self._readers = sorted((r for r in self._readers if r.message_count), key=lambda r: r.start_time)
            if not self._readers:
                raise UserError("; ".join(problems or [f"{self.name} holds no messages", *self.notes]))
            self.notes += [f"left out: {problem}" for problem in problems]
            for found in (found for reader in self._readers for found in reader.connections if found.msgcount):
                known = self.topics.get(found.topic, RecordedTopic(found.msgtype, 0))
                if known.type == found.msgtype:
                    self.topics[found.topic] = RecordedTopic(known.type, known.count + found.msgcount)
            for reader in self._readers:
                with suppress(Exception):  # damage gets its note when the messages are read
                    self._as_written += [reader] * file_order.is_better(reader)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def of_type(self, *types: str) -> list[str]:
        """Return the topics that have one of these types."""
        return [name for name, topic in self.topics.items() if topic.type in types]

    def connection(self, topic: str) -> Any:
        """Return rosbags' record of a topic, which has its type's definition if any part of the bag does."""
        kind = topic, self.topics[topic].type
        found = (one for reader in self._readers for one in reader.connections if (one.topic, one.msgtype) == kind)
        return max(found, key=lambda one: len(one.msgdef.data))

    def count(self, topics: Collection[str]) -> int:
        """Return how many messages these topics hold."""
        return sum(self.topics[name].count for name in topics)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """Yield the messages of these topics in order of recording. A damaged file gives what is before the damage."""
        streams = [self._read(reader, topics) for reader in self._readers]
        if all(first.end_time <= second.start_time + 1 for first, second in pairwise(self._readers)):
            return chain(*streams)
        return iter(heapq.merge(*streams, key=itemgetter(1)))

    def _parts(self, path: Path) -> list[Path]:
        """Return the files to open one by one, so that a damaged one costs no others; or a compressed bag whole."""
        if path.name == "metadata.yaml" or path.suffix == ".zstd":
            path = path.parent if path.exists() else path
        if not path.exists():
            raise UserError(f"{path} does not exist")
        if not path.is_dir():
            if path.suffix not in _STORAGE:
                endings = f"{', '.join(_STORAGE)} or, for a table, {', '.join(TABLE_SUFFIXES)}"
                raise UserError(f"{path} is not a bag: give a bag folder, or a file ending in {endings}")
            return [path.parent if _is_compressed(_metadata(path.parent), path.name) else path.resolve()]
        metadata = _metadata(path)
        if _is_compressed(metadata):
            return [path]
        if listed := _listed(metadata):
            return [(path / name).resolve() for name in listed]
        if found := sorted(file.resolve() for file in path.iterdir() if file.suffix in _STORAGE):
            return found
        raise UserError(f"{path} is not a bag: it has no usable metadata.yaml, and no {', '.join(_STORAGE)} file")

    def _open(self, path: Path) -> Any:
        if not path.exists():
            raise UserError(f"{path} is missing, though metadata.yaml lists it")
        try:
            reader: Any = rosbag1.Reader(path) if path.suffix == ".bag" and path.is_file() else rosbag2.Reader(path)
            return self._stack.enter_context(reader)
        except Exception as error:  # damage shows as almost any type, from rosbags, SQLite or a decompressor
            if path.suffix == ".mcap" and (reader := self._salvage(path)):
                return reader
            remedy = {".bag": ". Try `rosbag reindex`", ".db3": ". Try the `.recover` command of sqlite3"}
            hint = remedy.get(path.suffix, "")
            raise UserError(f"{path} is truncated, damaged or no bag ({_reason(error)}){hint}") from error

    def _salvage(self, path: Path) -> Any:
        """Return a reader of the whole records of an MCAP file that a recorder never closed, or ``None``."""
        try:
            end = _whole_records(path)
            copy = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="actuator_sim-")), path.name)
            shutil.copyfile(path, copy)
            with copy.open("r+b") as file:
                file.truncate(file.seek(end))
                file.write(_MCAP_FOOTER)
            reader = self._stack.enter_context(rosbag2.Reader(copy))
        except Exception:  # as above
            return None
        seconds = reader.duration / 1e9
        self.notes.append(f"{path.name} is truncated or was never closed: its first {seconds:.1f} s can be read")
        return reader

    def _read(self, reader: Any, topics: Collection[str]) -> Iterator[Message]:
        wanted = [c for c in reader.connections if c.topic in topics and c.msgtype == self.topics[c.topic].type]
        if not wanted:  # to rosbags, none means all
            return
        try:
            if isinstance(reader, rosbag1.Reader):
                store, convert = _ros1_types(), _ros1_types().ros1_to_cdr
                for unknown in (one for one in wanted if one.msgtype not in store.fielddefs):
                    types = get_types_from_msg(unknown.msgdef.data, unknown.msgtype)
                    store.register({name: one for name, one in types.items() if name not in store.fielddefs})
                for connection, time, data in reader.messages(wanted):
                    yield connection, time, bytes(convert(data, connection.msgtype))
            elif reader in self._as_written:
                yield from file_order.messages(reader, wanted)
            else:
                yield from reader.messages(wanted)
        except Exception as error:  # as above
            note = f"{reader.path.name} is damaged ({_reason(error)}): the rest of it is left out"
            self.notes += [] if note in self.notes else [note]


def is_table(paths: Sequence[Path]) -> bool:
    """Return whether these paths are one table, and not the parts of a bag."""
    tables = [path for path in paths if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES]
    if tables and len(paths) > 1:
        raise UserError(f"{tables[0]} is a table, which is a whole recording: give it alone")
    return bool(tables)


def _reason(error: Exception) -> str:
    return f"{error!s:.200}".rstrip(".") or type(error).__name__


def _metadata(folder: Path) -> dict[str, Any]:
    """Return what a ROS 2 bag's metadata.yaml says, or nothing. A recorder that is killed writes none."""
    try:
        return dict(yaml.safe_load((folder / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"])
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return {}


def _listed(metadata: dict[str, Any]) -> list[str]:
    files = metadata.get("relative_file_paths")
    return [Path(str(name)).name for name in files] if isinstance(files, list) else []


def _is_compressed(metadata: dict[str, Any], file: str | None = None) -> bool:
    """Return whether rosbag2 itself compressed the bag, and ``file`` is one of its own. MCAP's chunks do not count."""
    mode = str(metadata.get("compression_mode")).lower()
    return mode in ("file", "message") and (file is None or file in _listed(metadata))


def _whole_records(path: Path) -> int:
    """Return where the last whole record of an MCAP file's data ends. A record is a code, a length and its content."""
    size, end = path.stat().st_size, len(_MCAP_MAGIC)
    with path.open("rb") as file:
        while file.seek(end) + 9 <= size:
            code, length = struct.unpack("<BQ", file.read(9))
            if code in (0, _MCAP_DATA_END) or end + 9 + length > size:
                break
            end += 9 + length
    return end


@cache
def _ros1_types() -> Typestore:
    """Return the ROS 2 types that ROS 1 messages convert to."""
    store = get_typestore(Stores.ROS2_JAZZY)
    points = "".join(f"trajectory_msgs/JointTrajectoryPoint {name}\n" for name in ("desired", "actual", "error"))
    store.register(get_types_from_msg(f"std_msgs/Header header\nstring[] joint_names\n{points}", CONTROLLER_STATE))
    return store
