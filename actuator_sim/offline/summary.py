"""What the figures of a replay rest on, and one world's figures as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from actuator_sim.offline.playback import Playback
from actuator_sim.offline.trip_summary import trip_notes, trip_table
from actuator_sim.pipeline.summary import Figures
from actuator_sim.pipeline.trips import trip_causes
from actuator_sim.report.output import listing, share, shown, span, table_text
from actuator_sim.report.trips import trip_event, trip_name

_OPEN_LOOP = "the recorded motion does not react to the emulated effort: once limited, a real robot moves otherwise"


def _doubts(figures: Mapping[str, Any], measured: bool) -> Iterator[str]:
    """Yield what makes these figures less than they seem. ``measured``: the effort is recorded, and taken for N·m."""
    lost = [name for name, joint in figures["joints"].items() if joint["limited_share"] > 0.5]
    spent = any(pack["cutoffs"] and pack["first_cutoff_time"] <= 0 for pack in figures["batteries"].values())
    if (trip := figures["first_trip_time"]) is not None:  # only the time before it says anything of the units
        lost = [name for name in lost if set(figures["joints"][name]["limited_by"]) - set(figures["tripped_by"])]
        spent |= trip >= 1 or figures["first_limited_time"] > trip / 2
    if measured and lost and figures["first_limited_time"] < 1 and not spent:  # so the pack is not to blame
        yield (
            f"the motors could mostly not have given the recorded effort of {listing(lost)}. "
            "If the driver reports current as effort, set the group's measured_effort_unit to A or mA"
        )


def provenance(playback: Playback, worlds: Sequence[Figures], warnings: Sequence[str]) -> Figures:
    """Return what figures rest on: the topics, the source of effort, the time left out, and notes on them."""
    config, recording = playback.config, playback.recording
    in_newton_metres = any("effort" in group.joint.column("measured_effort_unit") for group in config.groups)
    measured = config.settings.effort_source == "measured" and in_newton_metres
    best = min(worlds, key=lambda figures: figures["limited_share"])
    scaled = [
        f"time_scale makes charge and heat of {battery.name} move {scale:g} times as fast as the recording. "
        "Its run time is in real time"
        for battery in config.batteries
        if (scale := battery.pack.column("time_scale")[0]) != 1
    ]
    notes = (*recording.bag.notes, *warnings, *recording.notes, *playback.notes, *scaled, *_doubts(best, measured))
    notes += tuple(trip_notes(worlds, list(trip_causes(config).values())))
    return {
        "states": recording.states,
        "commands": list(recording.commands),
        "not_taken": recording.not_taken,
        "orders": recording.orders,
        "effort_source": config.settings.effort_source,
        "not_counted": playback.repeat * recording.schedule.not_counted / 1e9,
        "notes": [*dict.fromkeys(notes), *([_OPEN_LOOP] if recording.states else [])],
    }


def heading(figures: Figures, duration: float) -> str:
    """Return a line on what was played, from the figures of `provenance` and the duration [s]."""
    source = {"measured": "its measured effort", "motion": "effort from its motion"}.get(figures["effort_source"])
    played = f"{duration:.1f} s of {listing(figures['states']) or 'other loads'}"
    played += f", with {source or listing(figures['commands'])}" if figures["states"] else ""
    return f"{played}. Not counted: {span(figures['not_counted'])}" if figures["not_counted"] else played


def lasting(pack: Mapping[str, Any]) -> str:
    """Return a battery's run time in words."""
    bound = pack["run_time_more_than"]
    return span(pack["run_time"]) if bound is None else f"more than {span(bound)}"


def ending(pack: Mapping[str, Any]) -> str:
    """Return what ends a battery's run time, in words."""
    if not (cause := pack["run_time_cause"]):
        return "-"
    return trip_name(cause) if pack["run_ended_by_trip"] else f"cut-off ({cause})"


def falling_short(pack: Mapping[str, Any]) -> str:
    """Return when and why a battery's joints first fall short as it runs down."""
    return f"{span(pack['run_limited_time'])} ({', '.join(pack['run_limited_by'])})" if pack["run_limited_by"] else "-"


def describe(figures: Mapping[str, Any]) -> str:
    """Return one world's figures as tables of batteries, trips and joints, and a verdict."""
    blocks = [_battery_table(figures["batteries"])] if figures["batteries"] else []
    blocks += [trip_table(figures["trips"], len(figures["joints"]))] if figures["trips"] else []
    if figures["joints"]:
        rows = [["joint", "limited", "by", "peak demand", "headroom", "hottest"]]
        for name, joint in figures["joints"].items():
            rows.append([name, share(joint["limited_share"]), ", ".join(joint["limited_by"]) or "-"])
            rows[-1] += [f"{joint['peak_demand']:.3g}", headroom(joint), shown(joint["peak_temperature"], "{:.1f} °C")]
        blocks += [table_text(rows), _verdict(figures)]
    return "\n\n".join(blocks)


def headroom(figures: Mapping[str, Any]) -> str:
    """Return the voltage headroom of a joint or a world. After a trip there is none to speak of."""
    return "tripped" if figures["trip_count"] else shown(figures["voltage_headroom"], "{:+.2f} V")


def without_spoilt(pack: Mapping[str, Any]) -> Figures:
    """Return a battery's figures with ``None`` for those that a trip has made useless."""
    return {**pack, **dict.fromkeys(_SPOILT_BY_TRIPS if pack["first_trip_time"] is not None else ())}


def _verdict(figures: Mapping[str, Any]) -> str:
    verdict = "No joint was ever limited."
    if figures["limited_by"]:
        first = figures["first_limited_time"]
        verdict = f"A joint was limited {share(figures['limited_share'])} of the time, first at {first:.2f} s."
    if figures["trips"]:
        verdict = f"The robot fails: {'; '.join(map(trip_event, figures['trips']))}.\n{verdict}"
    else:
        verdict += shown(figures["voltage_headroom"], " Least voltage headroom: {:+.2f} V.").lstrip("-")
        if figures["nearest_trip"]:
            verdict += f" Least margin to a trip: {figures['trip_margin']:+.2f} V ({figures['nearest_trip']})."
    for name, pack in figures["batteries"].items():
        if pack["bus_ran_away"]:
            verdict = f"The bus of {name} ran away, to {pack['highest_voltage']:.0f} V: see the notes.\n{verdict}"
    heat = "unknown, since no motor has thermal figures"
    if figures["hottest_motor"] is not None:
        heat = f"{figures['hottest_motor']}, {figures['hottest_temperature']:.1f} °C"
    return f"{verdict}\nHottest motor: {heat}."


def _battery_table(batteries: Mapping[str, Figures]) -> str:
    """Rows that say nothing of any battery are left out."""

    def cutoffs(pack: Figures) -> str:
        first = pack["cutoffs"] and f", first {pack['first_cutoff_cause']} at {pack['first_cutoff_time']:.2f} s"
        return f"{pack['cutoffs']}{first or ''}"

    packs = [without_spoilt(pack) for pack in batteries.values()]
    rows = [
        *([label, *(shown(pack[key], form) for pack in packs)] for label, key, form in _PACK_ROWS),
        ["cut-offs", *map(cutoffs, packs)],
        ["run time", *map(lasting, packs)],
        ["ended by", *map(ending, packs)],
        ["energy until then", *(shown(pack["run_energy_wh"], "{:.4g} Wh") for pack in packs)],
        ["joints fall short from", *map(falling_short, packs)],
    ]
    return table_text([["battery", *batteries], *(row for row in rows if set(row[1:]) != {"-"})])


_SPOILT_BY_TRIPS = "energy_wh", "mean_current", "peak_current", "final_state_of_charge"
_PACK_ROWS = (
    ("energy", "energy_wh", "{:.4g} Wh"),
    ("energy before the trip", "energy_before_trip_wh", "{:.4g} Wh"),
    ("mean current", "mean_current", "{:.2f} A"),
    ("mean current before the trip", "mean_current_before_trip", "{:.2f} A"),
    ("peak current", "peak_current", "{:.2f} A"),
    ("lowest voltage", "lowest_voltage", "{:.2f} V"),
    ("highest voltage", "highest_voltage", "{:.2f} V"),
    ("into the brake", "brake_energy_wh", "{:.4g} Wh"),
    ("charge at the end", "final_state_of_charge", "{:.1%}"),
)
