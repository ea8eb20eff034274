"""The points that a closed-loop sweep may run, and the batches that they form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any

from actuator_sim.config.keys import fold_joint
from actuator_sim.config.load import load_given
from actuator_sim.config.settings import SETTINGS
from actuator_sim.config.short_keys import adds_block
from actuator_sim.errors import UserError
from actuator_sim.offline import variants
from actuator_sim.offline.variants import Axis, Number, Variant
from actuator_sim.parameters import Parameter
from actuator_sim.plant.closed_loop.job import Job
from actuator_sim.plant.scene import Scene, several
from actuator_sim.plant.sweeps.scene_keys import SCENE_UNITS, is_scene_key, with_value

STEPS = 100
"""Of ``--find``, from one end of its range to the other."""

Point = Variant
"""A variant, followed by a value for ``--find`` if there is one."""


def vary_texts(vary: Mapping[str, Any] | Sequence[str] | str | None) -> list[str]:
    """Return the ``vary`` of the Python call as the texts of ``--vary``."""
    if not isinstance(vary, Mapping):
        return [str(text) for text in several(vary)]
    return [f"{name}={','.join(_texts(values))}" for name, values in vary.items()]


def find_text(find: Mapping[str, Any] | str | None) -> str | None:
    """Return the ``find`` of the Python call as the text of ``--find``."""
    if find is None or isinstance(find, str):
        return find
    if not isinstance(find, Mapping) or len(find) != 1:
        raise UserError(
            f"find: give one key and its range, as {{KEY: (LOW, HIGH)}} or 'KEY=LOW:HIGH', not {find!r:.80}"
        )
    return next(f"{name}={':'.join(_texts(ends))}" for name, ends in find.items())


def _texts(values: Any) -> list[str]:
    values = values.tolist() if hasattr(values, "tolist") else values
    return [str(one) for one in (values if isinstance(values, Iterable) and not isinstance(values, str) else [values])]


def _parse_range(text: str) -> Axis:
    """Return an axis whose values are the two ends."""
    name, _, ends = text.partition("=")
    problem = UserError(f"--find {text:.80}: write KEY=LOW:HIGH, with LOW under HIGH, such as state_of_health=0.5:1")
    if ends.count(":") != 1 or "," in ends:
        raise problem
    try:
        (axis,) = variants.parse_axes([f"{name}={ends.replace(':', ',')}"])
    except UserError:
        raise problem from None
    if len(axis.values) != 2 or isinstance(axis.values[0], bool) or axis.values[0] > axis.values[1]:
        raise problem
    return axis


def _steps(low: Number, high: Number, whole: bool) -> tuple[Number, ...]:
    """Return the very values that ``--vary LOW:HIGH:STEP`` gives for a hundredth of the range, or their whole ones."""
    first, last = Decimal(str(low)), Decimal(str(high))
    values = (first + (last - first) * step / STEPS for step in range(STEPS + 1))
    return tuple(dict.fromkeys(round(value) if whole or value == int(value) else float(value) for value in values))


class SweepGrid:
    """``varied`` has the axes of ``--vary``, and ``sought`` is that of ``--find``. Bad ones raise `UserError`."""

    def __init__(self, job: Job, vary: Sequence[str], find: str | None) -> None:
        if not vary and find is None:
            raise UserError("give --vary KEY=VALUES, --find KEY=LOW:HIGH or both")
        self._job, self._count = job, len(vary)
        axes = [*variants.parse_axes(vary), *([] if find is None else [_parse_range(find)])]
        files, added = load_given(job.given), dict[str, Number]()
        for number, axis in enumerate(axes):  # a block that the files lack, such as a brake, loads whole or not at all
            if not is_scene_key(axis.name) and adds_block(axis.name, files):
                with self._blaming(number, axis):
                    added |= dict.fromkeys(variants.find_keys([axis], files)[0].keys, axis.values[0])
        self._config = job.configure(added)
        for number, axis in enumerate(axes):
            with self._blaming(number, axis):
                if [one.name for one in axes].count(axis.name) > 1:
                    raise UserError("it is varied twice")
                if not is_scene_key(axis.name):
                    earlier = [one for one in axes[:number] if one.keys]
                    axes[number] = variants.find_keys([*earlier, axis], self._config)[-1]
                if any(key.startswith("base.") for key in axes[number].keys):
                    raise UserError("the model's wheels would stay as they are, so give each base a run of its own")
        self.axes = axes
        self._check_ends()
        if find is not None:
            whole = any(one and one.kind is int for one in map(self._declared, axes[-1].keys))
            axes[-1] = replace(axes[-1], values=_steps(axes[-1].values[0], axes[-1].values[1], whole))
        self.varied, self.sought = axes[: self._count], None if find is None else axes[-1]
        self._fixed = [number for number, axis in enumerate(axes) if not self._is_live(axis)]

    def scene(self, point: Point) -> Scene:
        """Return the scene at a point."""
        scene = self._job.scene
        for axis, value in zip(self.axes, point, strict=True):
            scene = scene if axis.keys else with_value(scene, axis.name, value)
        return scene

    def changes(self, point: Point) -> dict[str, Number]:
        """Return a point's parameters by full name."""
        return variants.changes(self.axes, point)

    def batch_of(self, point: Point) -> tuple[Number, ...]:
        """Return what is equal among the points, or the variants, that can be worlds of one batch."""
        return tuple(point[number] for number in self._fixed if number < len(point))

    def warnings(self, batch: Sequence[Point]) -> list[list[str]]:
        """Return what is doubtful in the parameters at each point of one batch."""
        return variants.warnings(self.axes, batch, self._job.configure(self.changes(batch[0])))

    def unit(self, axis: Axis) -> str:
        """Return the unit of an axis, or nothing."""
        if not axis.keys:
            return SCENE_UNITS[axis.name.partition(".")[0]]
        declared = self._declared(axis.keys[0])
        return declared.unit if declared else ""

    @contextmanager
    def _blaming(self, number: int, axis: Axis) -> Iterator[None]:
        """Head an error with the option that it is about."""
        try:
            yield
        except UserError as error:
            problem = str(error).removeprefix("--vary").lstrip(": ").removeprefix(f"{axis.name}: ")
            raise UserError(f"{'--vary' if number < self._count else '--find'} {axis.name}: {problem}") from None

    def _check_ends(self) -> None:
        """Load each axis's least and greatest value, so that a problem shows before the work and not hours into it."""
        first = tuple(axis.values[0] for axis in self.axes)
        self._job.configure(self.changes(first))
        for number, axis in enumerate(self.axes):
            fractions = [value for value in axis.values if value % 1]  # which a whole-number key refuses
            for value in (min(axis.values), max(axis.values), *fractions[:1]):
                with self._blaming(number, axis):
                    if axis.keys:
                        self._job.configure(self.changes((*first[:number], value, *first[number + 1 :])))
                    else:
                        with_value(self._job.scene, axis.name, value)

    def _declared(self, name: str) -> Parameter | None:
        keys = self._config.keys()
        if (name := fold_joint(name, None, keys)[0]) not in keys:
            return SETTINGS.get(name)
        part, key = keys[name]
        found: Parameter | None = part.block.kind.PARAMETERS.get(key) or part.block.kind.SETTABLE.get(key)
        return found

    def _is_live(self, axis: Axis) -> bool:
        if any(".motor.armature" in key for key in axis.keys):  # which is the body's, and a batch has one model
            return False
        first = self.changes(tuple(one.values[0] for one in self.axes))
        pair = replace(axis, values=axis.values[:2])
        return bool(axis.keys) and len(variants.batches([pair], lambda _: self._job.configure(first))) == 1
