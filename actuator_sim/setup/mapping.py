"""What ``check`` says of a set-up's ``messages``."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from actuator_sim.config.schema import Config
from actuator_sim.loop.messages.definitions import fit_message, installed_members


def mapping_figures(config: Config) -> dict[str, Any]:
    """Return the mapping, checked against the types that are installed. Raises `ConfigError`."""
    messages, joints = config.messages, config.settings.joints
    figures: dict[str, Any] = {}
    for mapped in messages.blocks:
        try:
            fit_message(mapped, messages, joints, installed_members)
            unchecked = None
        except LookupError as reason:
            unchecked = str(reason)
        is_relayed = messages.relay and not (mapped.block == "commands" and config.settings.shadow)
        figures[mapped.block] = {
            "topic": mapped.source,
            "type": mapped.type,
            "relayed_to": mapped.destination if is_relayed else None,
            "fields": {key: list(map(str, paths)) for key, paths in mapped.fields.items()},
            "unchecked": unchecked,
        }
    if any(one and "names" not in one.fields for one in (messages.states, messages.commands)):
        figures["slots"] = {joint: messages.slots.index(joint) for joint in joints}
    return figures


def describe_mapping(figures: dict[str, Any]) -> Iterator[str]:
    """Yield the lines that show `mapping_figures`."""
    for block, one in figures.items():
        if block == "slots":
            yield "\nslots: " + ", ".join(
                f"{place} {joint}" for joint, place in sorted(one.items(), key=lambda p: p[1])
            )
            continue
        relayed = f", relayed to {one['relayed_to']}" if one["relayed_to"] else ""
        yield f"\n{block}: {one['type']} on {one['topic']}{relayed}"
        yield from (f"  {key:36}{', '.join(paths)}" for key, paths in one["fields"].items())
        if one["unchecked"]:
            yield f"  not checked against the type: {one['unchecked']}"
