"""What all parts share: declared parameters, laws, and state."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import warp as wp

from actuator_sim.actuators.tick.checks import checked_start
from actuator_sim.actuators.tick.routine import Routine
from actuator_sim.codegen.steps import Clear, Field, Law, Member, Port, Step
from actuator_sim.errors import suggest
from actuator_sim.parameters import REQUIRED, Parameter, resolve


class PartState:
    """Base of the state objects of drives and input processors. Without its own `reset`, see `reset_state`."""

    def reset(self, mask: wp.array[wp.bool] | None = None) -> None:
        """Return the slots selected by ``mask`` (one bool a slot; ``None`` for all) to their initial state."""
        raise NotImplementedError(f"{type(self).__qualname__} must implement reset(mask)")

    def assign(self, other: Any) -> None:
        """Copy ``other`` into this state without replacing its arrays, which a captured graph may hold."""
        for name, value in vars(other).items():
            if isinstance(value, wp.array) or not name.startswith("_"):
                setattr(self, name, _copy_into(getattr(self, name, None), value))


def _copy_into(target: Any, source: Any) -> Any:
    """Return ``target`` with the content of ``source``, or a copy of ``source`` where it holds no Warp array."""
    if target is source:
        return target
    if isinstance(source, wp.array) and target is not None:
        wp.copy(target, source)
        return target
    if type(source) in (list, tuple) and type(target) is type(source) and len(target) == len(source):
        return type(source)(map(_copy_into, target, source))
    return wp.clone(source) if isinstance(source, wp.array) else copy.copy(source)


def assign_state(target: Any, source: Any) -> None:
    """Copy one part's state in place, whether or not its class has an ``assign`` method."""
    getattr(type(target), "assign", PartState.assign)(target, source)


def reset_state(state: Any, mask: wp.array[wp.bool] | None, new_state: Callable[[], Any]) -> None:
    """Reset the selected slots of one part's state, whether or not its class has a ``reset`` method.

    Without one they take the values of a new state, for which its arrays need one axis with an entry a slot.
    """
    if getattr(type(state), "reset", PartState.reset) is not PartState.reset:
        state.reset(mask)
    elif mask is None or (chosen := mask.numpy()).all():
        assign_state(state, new_state())
    elif chosen.any():
        for name, start in vars(new_state()).items():
            if not isinstance(start, wp.array) or start.shape.count(len(chosen)) != 1:
                raise ValueError(f"{type(state).__qualname__} needs a reset(mask) method: {name} is not one a slot")
            values, axis = getattr(state, name).numpy().copy(), start.shape.index(len(chosen))
            np.moveaxis(values, axis, 0)[chosen] = np.moveaxis(start.numpy(), axis, 0)[chosen]
            getattr(state, name).assign(values)


class LawState(PartState):
    """The state of a part made of laws: an array attribute for each of its `Part.state_fields`."""

    def __init__(self, part: Part, size: int, device: Any, requires_grad: bool = False) -> None:
        self._part, self._size, self._device, self._taped = part, size, device, requires_grad
        self._fields = part.state_fields()
        self._restart: Routine | None = None
        self._every_slot: Any = None
        for name, field in self._fields.items():
            shape = (field.rows, size) if field.rows else (size,)
            setattr(self, name, wp.zeros(shape, dtype=field.dtype, device=device, requires_grad=requires_grad))

    def member(self) -> Member:
        """Return the part as a chain member that updates this state in place."""
        return Member(self._part, self._fields, self, self)

    def reset(self, mask: wp.array[wp.bool] | None = None) -> None:
        """Return the slots selected by ``mask`` (one bool a slot; ``None`` for all) to their initial state."""
        if mask is None:
            if self._every_slot is None:
                self._every_slot = wp.ones(self._size, dtype=wp.bool, device=self._device)
            mask = self._every_slot
        if mask.shape != (self._size,):
            raise ValueError(f"mask must have one entry a slot, shape ({self._size},), not {mask.shape}")
        if self._restart is None:
            steps = restart_steps(self.member())
            self._restart = Routine(steps, self._size, self._device, {}, {}, Port(dtype=wp.bool))
        self._restart.mask.array = mask  # type: ignore[union-attr]
        self._restart.run(differentiable=self._taped)

    def assign(self, other: Any) -> None:
        """Copy ``other`` into this state without replacing its arrays, which a captured graph may hold."""
        for name in self._fields:
            _copy_into(getattr(self, name), getattr(other, name))

    def follow(self, earlier: LawState, requires_grad: bool) -> None:
        """Take over the rings of ``earlier``. A step only appends, so they are shared unless a tape needs both."""
        for name, field in self._fields.items():
            if field.rows:
                ring = getattr(earlier, name)
                setattr(self, name, _copy_into(getattr(self, name), ring) if requires_grad else ring)


def restart_steps(member: Member) -> list[Step]:
    """Return the steps that put a member's state at its start."""
    return [Clear(member), *checked_start(member)]


class Part:
    """Base of drives, input processors, clamps, motors, friction models and batteries.

    A built-in part declares `PARAMETERS` and a `LAW`, and inherits everything else. A user's class may
    do the same, and is then fused like a built-in one, or override its family's methods.

    A class that overrides a method, to launch kernels of its own, follows these rules:

    - It overrides `resolve_arguments`. Each value must be a number, unless it is in `SHARED_PARAMS`. A value can
      change at run time if the class keeps its array under the same name.
    - It makes its arrays on the device that `finalize` gets, and writes to them with ``assign`` or a kernel.
      On a GPU, ``array.numpy()`` is only a copy.
    - A drive or processor with state overrides `is_stateful`, `state` and ``update_state``. The state is an object
      with attributes. It needs a ``reset(mask)`` method unless each is a Warp array with an entry a slot.
      The node resets a joint's state at its first command.
    - A `Pipeline` captures its tick as a graph only if each such class sets `ignores_dt` (a clamp need not) and
      `is_graphable` is true. ``pipe.captured`` says whether it did. Uncaptured, a ``dt`` of 0 skips ``update_state``.
    """

    PARAMETERS: ClassVar[Mapping[str, Parameter]] = {}
    """The part's keys in YAML, and the arguments of `resolve_arguments`. One without a default is required."""
    SHARED_PARAMS: ClassVar[set[str]] = set()
    """Arguments that stay Python objects, one for all slots. Declared shared parameters are added to it."""
    LAW: ClassVar[Law | None] = None
    """The part's equations for one slot, which is one joint or battery in one world. For several, override `laws`."""
    STATE: ClassVar[Mapping[str, Field]] = {}
    """A `Field` for each number that a slot keeps between ticks. A reset clears it."""
    START: Law | None = None
    """A law that returns, from parameters, the state fields that do not start at zero."""
    SETTABLE: ClassVar[Mapping[str, Parameter]] = {}
    """State fields that may be set like a live parameter."""
    ORDER: ClassVar[int] = 50
    """Processors and clamps from YAML run in rising order, then by name."""
    ignores_dt: ClassVar[bool] = False
    """Set it in a class whose own methods do not use ``dt``, so that a `Pipeline` may capture them."""

    requires_grad: bool = False
    _alone: tuple[Routine, Member] | None = None

    def __init__(self, **parameters: Any) -> None:
        """Keep each of `PARAMETERS` as an attribute: an array with an entry a slot, unless it is shared."""
        self._adopt(**parameters)

    def __init_subclass__(cls) -> None:
        for table, kind in (("PARAMETERS", Parameter), ("STATE", Field)):
            for name in (name for name, entry in getattr(cls, table).items() if not isinstance(entry, kind)):
                raise TypeError(f"{cls.__name__}.{table}[{name!r}] must be a {kind.__name__}(...)")
        cls.SHARED_PARAMS = {*cls.SHARED_PARAMS, *(name for name, entry in cls.PARAMETERS.items() if entry.shared)}

    @classmethod
    def resolve_arguments(cls, args: dict[str, Any]) -> dict[str, Any]:
        """Check one slot's arguments and return them with defaults filled in. Raises `ValueError`."""
        only_laws = cls.__init__ is Part.__init__ and (cls.LAW or cls.laws is not Part.laws)
        if not cls.PARAMETERS and not only_laws:
            raise NotImplementedError(f"{cls.__name__} must implement resolve_arguments")
        return cls.complete(resolve(cls.PARAMETERS, args))

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Check arguments against each other and derive the rest. Problems are `ConfigError`, as "key: why"."""
        return values

    @classmethod
    def review(cls, values: Mapping[str, Any]) -> list[str]:
        """Return warnings about resolved arguments that are allowed but doubtful, as "key: why"."""
        return []

    def finalize(self, device: Any, num_actuators: int) -> None:
        """Set up what depends on the device. `Actuator` calls it once."""

    def laws(self) -> Sequence[Law]:
        """Return the laws of one step, in order. Override it to leave out terms that are not configured."""
        if self.LAW is None:
            raise NotImplementedError(
                f"{type(self).__name__} needs LAW or laws(), or else must override its family's method"
            )
        return (self.LAW,)

    def state_fields(self) -> Mapping[str, Field]:
        """Return the state's arrays."""
        return self.STATE

    def is_stateful(self) -> bool:
        """Return whether the part keeps state between steps."""
        return bool(self.state_fields())

    def is_graphable(self) -> bool:
        """Return whether a step can be captured in a graph."""
        return True

    def state(self, num_actuators: int, device: Any) -> Any:
        """Return a new state object, or ``None`` if the part is stateless."""
        if not self.state_fields():
            return None
        state = LawState(self, num_actuators, device, self.requires_grad)
        if self.START:
            state.reset()
        return state

    def _refuse_unknown(self, names: Iterable[str]) -> None:
        """Raise `TypeError` for a constructor's keyword that is not one of `PARAMETERS`."""
        for name in names:
            if name not in self.PARAMETERS:
                raise TypeError(f"{type(self).__name__} has no argument {name}. {suggest(name, self.PARAMETERS)}")

    def _adopt(self, **values: Any) -> None:
        """Store constructor arguments as attributes. Checks shapes only, which needs no copy from the device.

        A declared parameter that is absent or ``None`` gets its default, or stays ``None`` if that is the default.
        """
        first = next((value for value in values.values() if isinstance(value, wp.array)), None)
        if first is None:
            vars(self).update(values)
            return
        for name in {**self.PARAMETERS, **values}:
            value, declared = values.get(name), self.PARAMETERS.get(name)
            if value is None and declared is not None and declared.default is not REQUIRED:
                value = declared.default
                if value is not None and not (declared.shared or declared.sequence):
                    value = wp.full(len(first), float(value), device=first.device, requires_grad=first.requires_grad)
            elif isinstance(value, wp.array) and len(value) != len(first):
                raise ValueError(f"{name} has shape {value.shape}, but there are {len(first)} slots")
            setattr(self, name, value)
        self._slots = len(first)

    def _run_alone(self, routine: Routine, member: Member, state: Any, dt: float | None, taped: bool) -> None:
        """Run the part's own step. The new state waits in ``member.next`` for `_commit`."""
        if member.fields:
            if state is None:
                raise ValueError(f"{type(self).__name__} is stateful: pass the object that state() returned")
            if member.next is None or taped:
                member.next = LawState(self, state._size, state._device, taped)
            member.current = state
            member.next.follow(state, taped)
        routine.run(dt, taped)

    def _commit(self, next_state: Any) -> None:
        """Hand the state that the last step left waiting to ``next_state``."""
        if self._alone is not None and self.state_fields():
            waiting = self._alone[1].next
            next_state.follow(waiting, False)
            next_state.assign(waiting)
