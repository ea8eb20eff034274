"""Runs a recording through every variant of a set-up, as the worlds of a batch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from actuator_sim.config.schema import Config
from actuator_sim.errors import UserError
from actuator_sim.loop.loop import Listener
from actuator_sim.loop.topics import GAINS
from actuator_sim.offline import run_time, variants
from actuator_sim.offline.playback import Playback, playback_pipeline
from actuator_sim.offline.variant_worlds import variant_worlds
from actuator_sim.offline.variants import Axis, Variant
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.summary import Figures, Summary
from actuator_sim.report.output import csv_text, listing

_MOST_WARNINGS = 12


def sweep(playback: Playback, axes: Sequence[Axis], staged: bool = False, run_down: bool = True) -> list[Figures]:
    """Return each variant's figures, with its ``values`` by the axes' names.

    ``staged`` copies data as on a GPU. ``run_down`` is as for a replay.
    """
    if not np.ptp(playback.recording.schedule.now):
        raise UserError(f"no time passes in {playback.recording.bag.name}, so its variants cannot be compared")
    varied = [key for axis in axes for key in axis.keys]
    playback.vary(varied)
    batches = variants.batches(axes, playback.configure)
    configs = [playback.configure(variants.changes(axes, batch[0])) for batch in batches]  # problems show before work
    results: dict[Variant, Figures] = {}
    for number, (batch, config) in enumerate(zip(batches, configs, strict=True), 1):
        build = partial(_rollout, axes=axes, batch=batch, staged=staged, recorded_voltage=playback.recorded_voltage)
        rollout = build(config)
        title = f"Sweeping {len(batch)} variants" + (f", batch {number} of {len(batches)}" if len(batches) > 1 else "")
        keep = run_time.is_needed(config) or any(key.endswith(".time_scale") for key in varied)
        tape = playback.play(rollout, Listener(), title, keep and run_down)
        summary, warnings = Summary(rollout), variants.warnings(axes, batch, config)
        ends = run_time.run_times(rollout, tape, playback.repeat, build)
        for world, variant in enumerate(batch):
            values = {axis.name: value for axis, value in zip(axes, variant, strict=True)}
            doubts = [*warnings[world], *summary.warnings(world)]
            results[variant] = {"values": values, **summary.figures(world, ends), "warnings": doubts}
    for topic in (*playback.recording.commands, *playback.recording.others):
        for gain in GAINS:
            sends = topic.endswith((f"/{gain}_commands", "/impedance_commands"))
            if sends and any(key.endswith(f".drive.{gain}") for key in varied):
                playback.notes.append(f"{topic} overrides the varied {gain} from its first message on")
    if any(key.endswith(".driver.diodes") for key in varied):
        playback.notes.append(
            "diodes change little in a replay: they cannot slow a recorded motion, so a motor that outruns its pack "
            "is not made to charge it. Try them in the node"
        )
    return [results[variant] for variant in variants.combinations(axes)]


def warning_notes(results: Sequence[Figures]) -> list[str]:
    """Return the variants' warnings, each once and with the values that bring it about."""
    found: dict[str, list[Figures]] = {}
    for result in results:
        for warning in result["warnings"]:
            found.setdefault(warning, []).append(result["values"])
    every = {name: {result["values"][name] for result in results} for name in results[0]["values"]}
    notes = []
    for warning, some in list(found.items())[:_MOST_WARNINGS]:
        taken = {name: dict.fromkeys(values[name] for values in some) for name in every}
        where = [
            f"{name}={listing(map(variants.value_text, taken[name]))}"
            for name in every
            if len(taken[name]) < len(every[name])
        ]
        notes.append(f"with {' and '.join(where)}: {warning}" if where else warning)
    more = len(found) - len(notes)
    return notes + [f"{more} more warnings are in the variants' JSON and CSV"] * bool(more)


def csv_cell(value: Any) -> Any:
    """Return one of a variant's figures as a cell of a CSV."""
    value = " ".join(value) if isinstance(value, list) else value
    return csv_text(value) if isinstance(value, str) else f"{value:.8g}" if isinstance(value, float) else value


def _rollout(config: Config, axes: Sequence[Axis], batch: Sequence[Variant], **options: Any) -> Pipeline:
    """Return a world for each variant. ``config`` is the first one's."""
    worlds = [variants.changes(axes, variant) for variant in batch]
    return variant_worlds(config, worlds, partial(playback_pipeline, rollout=True, **options))
