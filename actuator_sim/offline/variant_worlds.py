"""Builds one pipeline whose worlds are variants of a set-up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from actuator_sim.config.schema import Config
from actuator_sim.pipeline import Pipeline


def variant_worlds(
    config: Config, worlds: Sequence[Mapping[str, Any]], build: Callable[[Config, int], Pipeline]
) -> Pipeline:
    """Return a world for each set of values by full name, which differ only in live ones. ``config`` is the first's."""
    differing = {key: [world[key] for world in worlds] for key in worlds[0] if len({w[key] for w in worlds}) > 1}
    # A state in the parameters, such as state_of_charge, is an event of that name at the start of the script.
    script = tuple(
        replace(event, value=differing.pop(event.name), by_world=True) if event.name in differing else event
        for event in config.script
    )
    pipeline = build(replace(config, script=script), len(worlds))
    pipeline.apply({key: pipeline.live.table(key, values) for key, values in differing.items()})
    return pipeline
