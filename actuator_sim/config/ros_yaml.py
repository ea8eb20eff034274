"""Reads a ROS 2 parameter file by ROS's rules, which are not PyYAML's, with no need of ROS."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from actuator_sim.errors import ConfigError, comma_hint

NODE_NAME = "actuator_sim"
LARGEST_FILE = 1 << 22
"""Bytes."""
_DEEPEST = 32
_MARKER = "ros__parameters"
_BOOLS = {
    spelling: value
    for value, words in ((True, ("y", "yes", "true", "on")), (False, ("n", "no", "false", "off")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)")
_REAL = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|\.?inf|infinity|\.?nan)", re.IGNORECASE)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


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


def _line(event: Any) -> str:
    return f"line {event.start_mark.line + 1}"


def _sequence(events: Iterator[Any], start: Any, key: str) -> list[Any]:
    items = []
    for event in events:
        if isinstance(event, yaml.SequenceEndEvent):
            break
        if not isinstance(event, yaml.ScalarEvent):
            raise ConfigError(f"{_line(event)}: {key}: ROS allows only plain values in a list")
        items.append(_scalar(event))
    kinds = {type(item) for item in items}
    if len(kinds) > 1:
        remedy = "write each number with a decimal point" if kinds == {int, float} else "quote each name"
        raise ConfigError(f"{_line(start)}: {key}: {items!r:.200} mixes types, which ROS refuses: {remedy}")
    return items


def _entries(events: Iterator[Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Yield the path, the value and the event of each value in the mapping that has just begun."""
    previous = ""
    for name in events:
        if isinstance(name, yaml.MappingEndEvent):
            return
        if not isinstance(name, yaml.ScalarEvent) or len(path) > _DEEPEST:
            raise ConfigError(f"{_line(name)}: a key must be a plain name, at most {_DEEPEST} levels deep")
        here, event = (*path, name.value), next(events)
        key = ".".join(here[here.index(_MARKER) + 1 :] if _MARKER in here else here)
        if isinstance(event, yaml.AliasEvent):
            raise ConfigError(f"{_line(event)}: {key}: ROS does not allow YAML aliases; write the value out")
        if isinstance(event, yaml.MappingStartEvent):
            if not (inner := list(_entries(events, here))):
                raise ConfigError(f"{_line(event)}: {key or _MARKER}: is empty, which ROS refuses: leave it out")
            yield from inner
        elif isinstance(event, yaml.SequenceStartEvent):
            yield here, _sequence(events, event, key), event
        elif event.value == "" and not event.style:
            hint = comma_hint(f"{previous},{name.value}") if previous else ""  # {kt: 0,64} makes 64 a key
            raise ConfigError(f"{_line(name)}: {key or _MARKER}: has no value, which ROS refuses{hint}")
        else:
            yield here, _scalar(event), event
        previous = getattr(event, "value", "")


def _read(path: Path) -> list[tuple[tuple[str, ...], Any, Any]]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise ConfigError(f"is larger than {LARGEST_FILE >> 20} MiB")
        events = iter(yaml.parse(content, _LOADER))
        entries: list[tuple[tuple[str, ...], Any, Any]] = []
        for event in events:
            if isinstance(event, yaml.MappingStartEvent):
                entries += _entries(events, ())
        return entries
    except OSError as error:
        raise ConfigError(f"cannot be read: {error.strerror}", source=str(path)) from error
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise ConfigError(f"is not valid YAML: {reason}", source=str(path)) from error
    except ConfigError as error:
        raise ConfigError(*error.faults, source=str(path)) from None


def read_plain(path: Path) -> dict[str, Any]:
    """Return the values of a file without node sections, such as a preset, by dotted key."""
    return {".".join(keys): value for keys, value, _ in _read(path)}


def read_sections(path: Path) -> dict[str, dict[str, Any]]:
    """Return each node section's parameters by dotted key, in the file's order."""
    sections: dict[str, dict[str, Any]] = {}
    for keys, value, event in _read(path):
        split = keys.index(_MARKER) if _MARKER in keys[1:-1] else 0
        if not split:
            raise ConfigError(
                f"{_line(event)}: {'.'.join(keys)}: is not under a node's name and '{_MARKER}'. "
                f"Begin the file with '/**:' and, indented, '{_MARKER}:'",
                source=str(path),
            )
        node = "/" + "/".join(key.strip("/") for key in keys[:split])
        sections.setdefault(node, {})[".".join(keys[split + 1 :])] = value
    return sections


def matches(section: str, node: str) -> bool:
    """Return whether a section's name, which may hold ``*`` and ``**``, covers a node's full name."""
    names = {"**": r"(/\w+)*", "*": r"/\w+"}
    pattern = "".join(
        names.get(name, "/" + re.escape(name)) for name in re.sub(r"(/\*\*)+", "/**", section)[1:].split("/")
    )
    return re.fullmatch(pattern, node) is not None


def read_parameters(path: Path, node: str | None = None) -> dict[str, Any]:
    """Return the parameters that a node of this full name gets from the file. Later sections override earlier ones.

    Without a name it is ``/actuator_sim`` or, where the file has just one, the section of that name in a namespace.
    """
    sections = read_sections(path)
    if node is None:
        named = [name for name in sections if name.endswith(f"/{NODE_NAME}") and "*" not in name]
        if len(named) > 1 and f"/{NODE_NAME}" not in named:
            raise ConfigError(f"has sections for several nodes: name one of {', '.join(named)}", source=str(path))
        node = named[0] if len(named) == 1 else f"/{NODE_NAME}"
    chosen = [values for name, values in sections.items() if matches(name, node)]
    if not chosen:
        raise ConfigError(no_section(node, list(sections)), source=str(path))
    return {key: value for values in chosen for key, value in values.items()}


def no_section(node: str, sections: list[str]) -> str:
    """Return the fault of a file that has nothing for this node."""
    return f"has no section for the node {node} (it has: {', '.join(sections) or 'none'}). '/**:' fits any node"
