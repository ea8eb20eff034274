"""Reads one YAML file by the rules of ROS's parser, which are not PyYAML's, with no need of ROS."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from actuator_sim.config.keys import MAX_KEY_LENGTH, check_key
from actuator_sim.errors import ConfigError, comma_hint

LARGEST_FILE = 1 << 22
"""Bytes."""
_MARKER = "ros__parameters"
_BOOLS = {
    spelling: value
    for value, words in ((True, ("y", "yes", "true", "on")), (False, ("n", "no", "false", "off")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)")
_REAL = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|\.?inf|infinity|\.?nan)", re.IGNORECASE)
_NODE_NAME = re.compile(r"(/([A-Za-z_]\w*|\*\*?))+", re.ASCII)
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Section:
    """What a file holds for the nodes that ``name`` covers. Its problems and warnings concern only those nodes."""

    name: str
    values: dict[str, Any] = field(default_factory=dict)
    """By dotted key."""
    problems: list[str] = field(default_factory=list)
    """What ROS takes, but reads as something other than what is written."""
    warnings: list[str] = field(default_factory=list)
    lines: dict[str, int] = field(default_factory=dict)
    """Where each key, or block of keys, was last given."""


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style in ("'", '"') or event.tag == "tag:yaml.org,2002:str":
        return text
    if text in _BOOLS:
        return _BOOLS[text]
    if len(text) < 20 and _INTEGER.fullmatch(text):
        return int(text, 16 if "x" in text.lower() else 8 if text.lstrip("+-").startswith("0") else 10)
    if _REAL.fullmatch(text):
        return float(re.sub(r"\.(?=[iInN])", "", text))
    return text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _value(events: Iterator[Any], start: Any, key: str) -> Any:
    """Return the plain value or the list that begins with the event ``start``."""
    if isinstance(start, yaml.ScalarEvent):
        return _scalar(start)
    if not isinstance(start, yaml.SequenceStartEvent):
        raise ConfigError(f"line {_line(start)}: {key}: ROS does not allow YAML aliases; write the value out")
    items = []
    for event in events:
        if isinstance(event, yaml.SequenceEndEvent):
            break
        if not isinstance(event, yaml.ScalarEvent):
            raise ConfigError(f"line {_line(event)}: {key}: ROS allows only plain values in a list")
        items.append(_scalar(event))
    kinds = {type(item) for item in items}
    if len(kinds) > 1:
        remedy = "write each number with a decimal point" if kinds == {int, float} else "quote each name"
        raise ConfigError(f"line {_line(start)}: {key}: {items!r:.200} mixes types, which ROS refuses: {remedy}")
    return items


def _pairs(events: Iterator[Any], prefix: str) -> Iterator[tuple[str, int, Any]]:
    """Yield each key of the mapping that has just begun, with its line and its value's first event."""
    for name in events:
        if isinstance(name, yaml.MappingEndEvent):
            return
        if not isinstance(name, yaml.ScalarEvent) or not name.value:
            raise ConfigError(f"line {_line(name)}: a key must be a plain name")
        check_key(prefix + name.value)
        yield name.value, _line(name), next(events)


class _SectionReader:
    """Reads the mapping under one ``ros__parameters`` into a section.

    ROS keeps the name of the present block as text, and cuts it at the last dot when the block ends. After a block
    with a dot in its name, or an empty one, it so files the keys that follow under another name, up to the end of
    the top-level block. ``_lost`` is then the problem to report if such a key comes.
    """

    def __init__(self, events: Iterator[Any], section: Section) -> None:
        self._events, self._section = events, section
        self._lost, self._after_empty = "", False

    def read(self, prefix: str = "", repeated: bool = False) -> int:
        """Read the mapping that has just begun, and return how many keys it has."""
        count, previous = 0, ""
        for name, line, event in _pairs(self._events, prefix):
            key, block = prefix + name, isinstance(event, yaml.MappingStartEvent)
            if self._after_empty and not prefix:
                raise ConfigError(self._lost)
            if self._lost and prefix:
                self._section.problems.append(self._lost)
            self._lost, self._after_empty = "", False
            again = self._note_repeat(key, line, block, quietly=repeated and block)
            if block:
                self._read_block(name, key, line, again)
            elif isinstance(event, yaml.ScalarEvent) and event.value == "" and not event.style:
                hint = comma_hint(f"{previous},{name}") if previous else ""  # {kt: 0,64} makes 64 a key
                raise ConfigError(f"line {line}: {key}: has no value, which ROS refuses{hint}")
            else:
                self._section.values[key] = _value(self._events, event, key)
            count, previous = count + 1, getattr(event, "value", "")
        return count

    def _read_block(self, name: str, key: str, line: int, repeated: bool) -> None:
        if not self.read(f"{key}.", repeated):
            self._lost = f"line {line}: {key}: is empty, and ROS cannot read the keys that follow that: leave it out"
            self._after_empty = True
            self._section.warnings.append(f"line {line}: {key}: is empty, so it has no effect")
        elif "." in name and not self._lost:
            first, _, rest = name.partition(".")
            self._lost = (
                f"line {line}: {key}: ROS misplaces the keys that follow a block with a dot in its name: "
                f"write '{first}:' and, indented, '{rest}:'"
            )

    def _note_repeat(self, key: str, line: int, block: bool, quietly: bool) -> bool:
        lines, entry = self._section.lines, f"{key}." if block else key
        if (again := entry in lines) and not quietly:
            outcome = "their keys are merged" if block else "the later value holds"
            self._section.warnings.append(f"{key}: is given twice, on lines {lines[entry]} and {line}; {outcome}")
        lines[entry] = line
        return again


def _read_nodes(events: Iterator[Any], names: tuple[str, ...], sections: dict[str, Section]) -> None:
    """Read a mapping of namespaces and nodes, which stands under the keys ``names``."""
    prefix = "".join(f"{name}." for name in names)
    for name, line, event in _pairs(events, prefix):
        if not isinstance(event, yaml.MappingStartEvent) or (name == _MARKER and not names):
            next(events)  # a syntax error that comes next is the truer cause
            if name == _MARKER and names:
                raise ConfigError(f"line {line}: {_MARKER}: must be a block of keys, indented under it")
            raise ConfigError(
                f"line {line}: {prefix}{name}: is not under a node's name and '{_MARKER}'. "
                f"Begin the file with '/**:' and, indented, '{_MARKER}:'"
            )
        if name != _MARKER:
            _read_nodes(events, (*names, name), sections)
            continue
        written = "/".join((*(part.removesuffix("/") for part in names[:-1]), names[-1]))
        node = "/" + written.removeprefix("/")
        if not _NODE_NAME.fullmatch(node):
            raise ConfigError(f"line {line}: {written!r} is not a node's name: ROS allows letters, digits, _, * and **")
        if written in sections:
            sections[written].warnings.append(
                f"line {line}: the section {node} is given twice; ROS reads both in the place of the first"
            )
        _SectionReader(events, sections.setdefault(written, Section(node))).read()


def _syntax_problem(error: yaml.YAMLError, content: bytes) -> str:
    """Return the parser's words with the line that they are about, in which a tab or an odd space then shows."""
    reason = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
    keyless = "simple key" in reason  # found only on the line after
    if not (mark := getattr(error, "context_mark" if keyless else "problem_mark", None)):
        return reason
    line = b"".join(content.splitlines()[mark.line : mark.line + 1]).decode(errors="replace")
    hint = ". YAML is indented with spaces, not tabs" if "\t" in line[: len(line) - len(line.lstrip())] else ""
    if line.lstrip().find(":") > MAX_KEY_LENGTH:
        hint = f". A key may be at most {MAX_KEY_LENGTH:,} characters long"
    return f"{reason}. Line {mark.line + 1} is {line!r:.120}{hint}" if line.strip() else reason


def read_sections(path: Path) -> list[Section]:
    """Return a parameter file's sections, in its order. Raises `ConfigError` where ROS refuses the file."""
    sections: dict[str, Section] = {}
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise ConfigError(f"is larger than {LARGEST_FILE >> 20} MiB")
        events = iter(yaml.parse(content, LOADER))
        for event in events:
            if isinstance(event, yaml.MappingStartEvent):
                _read_nodes(events, (), sections)
            elif isinstance(event, yaml.SequenceStartEvent):
                raise ConfigError(f"line {_line(event)}: is a list, where a node's name such as '/**:' belongs")
    except OSError as error:
        raise ConfigError(f"cannot be read: {error.strerror}", source=str(path)) from error
    except yaml.YAMLError as error:
        raise ConfigError(f"is not valid YAML: {_syntax_problem(error, content)}", source=str(path)) from error
    except ConfigError as error:
        raise ConfigError(*error.faults, source=str(path)) from None
    return list(sections.values())


def read_value(key: str, text: str) -> Any:
    """Return the value that ``-p key:=text`` gives."""
    try:
        events = iter(list(yaml.parse(text, LOADER))[2:])
    except (yaml.YAMLError, UnicodeError):
        events = iter(())
    if not isinstance(first := next(events, None), yaml.ScalarEvent | yaml.SequenceStartEvent):
        raise ConfigError(f"{key}: {text!r:.80} is neither a plain value nor a list")
    return _value(events, first, key)
