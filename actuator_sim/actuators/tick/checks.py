"""Checks each law's arguments and results at load, against its part and the table of signals."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import warp as wp

from actuator_sim.actuators.tick.signals import DEFAULTS, LAST, SIGNALS, Phase
from actuator_sim.codegen.chain import Chain
from actuator_sim.codegen.flaws import function_flaw
from actuator_sim.codegen.steps import Law, Member, Port, Stage, Step, warp_type
from actuator_sim.errors import ConfigError, counted, suggest

CUSTOM = "custom__"
"""Before the name of a drive's custom input, which is no signal of anybody else's."""
_NOT_KEPT = ("slot", "trip", "sim_positions", "sim_velocities")


@dataclass(frozen=True)
class Place:
    """Where in a tick some laws of a ``family`` of parts run, and the signals that they must write there."""

    family: str
    phase: Phase
    needs: tuple[str, ...] = ()
    keeps_state: bool = True

    def signals(self, from_phase: Phase = Phase.ADVANCE) -> list[str]:
        """Return the signals of this family's joint or battery that parts may read by a phase."""
        owner = "battery" if self.family == "battery" else "joint"
        return [name for name, one in SIGNALS.items() if one.public and owner in one.owners and one.phase <= from_phase]

    def last_signals(self) -> list[str]:
        """Return the names by which it may ask for the last tick's values."""
        return [] if self.family == "battery" else [LAST + name for name in self.signals() if name not in _NOT_KEPT]

    def results(self) -> list[str]:
        """Return the signals that it may write."""
        return [name for name, signal in SIGNALS.items() if self.family in signal.writers.split()]


PROCESSOR = Place("processor", Phase.INPUT)
GUARD = Place("guard", Phase.SWITCH, ("trip",))
DRIVE = Place("drive", Phase.DRIVE, ("output",))
BEFORE_SOLVE = Place("drive", Phase.DRIVE)
EFFORT_CLAMP = Place("clamp", Phase.DRIVE, ("output",))
DUTY_CLAMP = Place("clamp", Phase.LOAD)
CIRCUIT = Place("motor", Phase.LOAD, ("torque_constant", "back_emf", "circuit_resistance"))
MOTOR = Place("motor", Phase.MOTOR, ("output",))
FRICTION = Place("friction", Phase.RESULT, ("output",))
SOURCE = Place("battery", Phase.SOURCE, ("source_voltage", "source_resistance", "floor", "ceiling"))
ADVANCE = Place("battery", Phase.ADVANCE)
REPORT = Place("battery", Phase.SOURCE, keeps_state=False)


def describe(stage: Stage) -> str:
    """Return a stage's class and law, to begin a message with."""
    part = stage.member.part
    return getattr(part, "asked_by", None) or f"{type(part).__name__}, law {stage.law.name}"


def checked_stages(member: Member, *groups: tuple[Place, Sequence[Law]], whole: bool = True) -> list[list[Stage]]:
    """Return the stages of a part's laws at each place, with its other results made private. Raises `ConfigError`.

    If they are not the ``whole`` of its laws, others may write its state.
    """
    check = _PartCheck(member)
    groups = tuple((place, [laws] if isinstance(laws, Law) else laws) for place, laws in groups)
    stages = [[check.stage(law, place) for law in laws] for place, laws in groups]
    for name, (stage, place) in check.unread.items():
        raise ConfigError(
            f"{describe(stage)}: the result {name!r} goes nowhere: it is not state, nor a signal that a {place.family} "
            f"may write, and no later law of the class reads it. {suggest(name, [*place.results(), *member.fields])}"
        )
    for (place, laws), some in zip(groups, stages, strict=True):
        for name in (name for name in place.needs if not any(name in stage.writes for stage in some)):
            names = ", ".join(law.name for law in laws)
            raise ConfigError(f"{type(member.part).__name__}: no law ({names}) returns {name!r}, as one must")
    if whole:
        check.state()
    return stages


def checked_start(member: Member) -> list[Stage]:
    """Return the stage of a part's ``START``, if it has one. Raises `ConfigError`."""
    return [_PartCheck(member).start(member.part.START)] if member.part.START else []


def checked_chain(
    steps: Sequence[Step],
    size: int,
    device: Any,
    sources: Mapping[str, Port | float | int],
    results: Mapping[str, Port],
    mask: Port | None = None,
) -> Chain:
    """Return a `Chain` in which each signal is declared, and has a value before it is read. Raises `ConfigError`.

    Results that nothing gives a value are left out.
    """
    known = {"slot", *DEFAULTS, *sources}
    for step in steps:
        who = describe(step) if isinstance(step, Stage) else "the tick"
        for name in step.reads:
            if name not in known:
                raise ConfigError(f"{who}: this set-up has no {name!r} at that point of the tick. {_lack(name)}")
        for name in step.writes:
            if name.removeprefix(LAST) not in SIGNALS and name != "_" and "__" not in name:
                raise ConfigError(
                    f"{who}: the result {name!r} is not in the table of signals. {suggest(name, SIGNALS)}"
                )
        if isinstance(step, Stage):
            for name, signal in step.signal_arguments.items():
                if step.law.takes_array[name] and not isinstance(sources.get(signal), Port):
                    raise ConfigError(f"{who}: {name!r} is one slot's number, so it cannot be annotated as an array")
        known.update(step.writes)
    stored = {name: port for name, port in results.items() if name in known}
    return Chain(steps, size, device, {**DEFAULTS, **sources}, stored, mask)


def _lack(name: str) -> str:
    if name.startswith(LAST):
        return "The last tick's values are kept by a Pipeline or an Actuator, not by a part's own method"
    signal = SIGNALS.get(name.partition("__")[2] or name)
    return f"It would be: {signal.doc}" if signal else suggest(name, SIGNALS)


class _PartCheck:
    """Follows one part's laws in order. ``unread`` holds its private results that no law has read yet."""

    def __init__(self, member: Member) -> None:
        self._member, self._part = member, member.part
        self._custom: Collection[str] = getattr(member.part, "custom_signals", dict)()
        self._private: dict[str, Any] = {}
        self._written = {name for name, field in member.fields.items() if field.rows} | {*member.part.SETTABLE}
        self.unread: dict[str, tuple[Stage, Place]] = {}

    def stage(self, law: Law, place: Place) -> Stage:
        """Return the next law's stage."""
        read_as: dict[str, str] = {}
        written_as: dict[str, str] = {}
        stage = self._stage(law, read_as, written_as)
        for name in self._signal_arguments(stage):
            if name in self._private:
                self.unread.pop(name, None)
                read_as[name], dtype = f"{place.family}__{name}", self._private[name]
            elif name in self._custom:
                read_as[name], dtype = CUSTOM + name, float
            else:
                dtype = self._signal_type(stage, name, place)
            self._match(stage, name, law.declared[name], dtype)
        for name in self._signal_results(stage, place.keeps_state):
            if name in place.results():
                self._match(stage, name, law.returned[name], SIGNALS[name].dtype)
            elif name != "_":
                written_as[name], self._private[name] = f"{place.family}__{name}", law.returned[name]
                self.unread[name] = stage, place
        return stage

    def start(self, law: Law) -> Stage:
        """Return the stage of the law of the first state."""
        stage = self._stage(law, {}, {})
        for name in (name for name in self._signal_arguments(stage) if name != "slot"):
            raise self._unknown(stage, name, ["slot"])
        for name in (name for name in self._signal_results(stage, True) if name != "_"):
            hint = suggest(name, self._member.fields)
            raise ConfigError(f"{describe(stage)}: the result {name!r} is not a field of STATE. {hint}")
        return stage

    def state(self) -> None:
        """Check that something writes each state field, and that none hides a parameter."""
        if self._part.START:
            self.start(self._part.START)
        for name in self._member.fields:
            if name in self._part.PARAMETERS:
                raise ConfigError(f"{type(self._part).__name__}: {name!r} is in both STATE and PARAMETERS: rename one")
            if name not in self._written:
                raise ConfigError(f"{type(self._part).__name__}: no law returns the state {name!r}, so it stays zero")

    def _stage(self, law: Law, read_as: Mapping[str, str], written_as: Mapping[str, str]) -> Stage:
        if not isinstance(law, Law):
            raise ConfigError(f"{type(self._part).__name__}: {law!r:.80} is not a Law(function, *names of its results)")
        stage = Stage(law, self._member, read_as, written_as)
        if law.function and (flaw := function_flaw(law.function)):
            raise ConfigError(f"{describe(stage)}: {flaw}")
        if law.count not in (None, len(law.writes)):
            count, names = counted(law.count or 0, "value"), ", ".join(law.writes) or "none"
            raise ConfigError(f"{describe(stage)}: it returns {count}, but Law names {len(law.writes)}: {names}")
        return stage

    def _signal_arguments(self, stage: Stage) -> Iterable[str]:
        """Check the arguments that are state or attributes, and yield the others."""
        for name, whole in stage.law.takes_array.items():
            value, declared = getattr(self._part, name, None), stage.law.declared[name]
            if name in self._member.fields:
                self._written |= {name} if whole else set()
                self._match(stage, name, declared, self._member.fields[name].dtype)
            elif isinstance(value, wp.array | bool | int | float):
                self._match(stage, name, declared, value.dtype if isinstance(value, wp.array) else type(value))
            elif hasattr(self._part, name) or name in self._part.PARAMETERS:
                found = f"is {value!r:.60}" if hasattr(self._part, name) else "is missing"
                raise ConfigError(
                    f"{describe(stage)}: the attribute {name!r} {found}, but must be an array or a number"
                )
            else:
                yield name

    def _signal_results(self, stage: Stage, keeps_state: bool) -> Iterable[str]:
        """Check the results that are state, and yield the others."""
        for name in stage.law.writes:
            if name not in self._member.fields:
                yield name
            elif not keeps_state:
                raise ConfigError(f"{describe(stage)}: a report only describes the state, so it cannot write {name!r}")
            else:
                self._written.add(name)
                self._match(stage, name, stage.law.returned[name], self._member.fields[name].dtype)

    def _signal_type(self, stage: Stage, name: str, place: Place) -> Any:
        allowed = [*place.signals(place.phase), *place.last_signals()]
        if name in allowed:
            return SIGNALS[name.removeprefix(LAST)].dtype
        if name not in place.signals():
            raise self._unknown(stage, name, allowed)
        remedy = f"Did you mean '{LAST}{name}', the last tick's?" if LAST + name in allowed else "Keep it in STATE"
        raise ConfigError(f"{describe(stage)}: {name!r} is known only later in the tick than this law runs. {remedy}")

    def _unknown(self, stage: Stage, name: str, signals: Sequence[str]) -> ConfigError:
        own = [key for key, value in vars(self._part).items() if isinstance(value, wp.array) and key[0] != "_"]
        hint = suggest(name, [*self._member.fields, *own, *self._private, *self._custom, *signals])
        return ConfigError(f"{describe(stage)}: the argument {name!r} is not state, an attribute or a signal. {hint}")

    def _match(self, stage: Stage, name: str, declared: Any, dtype: Any) -> None:
        if declared is not None and dtype is not None and not wp.types.types_equal(declared, warp_type(dtype)):
            found, wanted = (wp.types.type_repr(kind).rpartition(".")[2] for kind in (declared, warp_type(dtype)))
            raise ConfigError(f"{describe(stage)}: {name!r} is annotated as {found}, but it is {wanted}")
