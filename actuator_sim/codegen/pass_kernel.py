"""The base of kernels that take a block of slots through several passes, and keep values on the stack in between."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from actuator_sim.codegen.kernel import Body, FusedKernel
from actuator_sim.codegen.passes import Kind, Pass, Shelf
from actuator_sim.codegen.steps import Clear, SlotLoop, Stage


class PassKernel(FusedKernel):
    """A subclass sets ``block``, the worlds that run together, and calls `_begin` before it writes a step."""

    block: int

    def __init__(self, *arguments: Any) -> None:
        self._passes: list[Pass] = []
        self._homes: dict[str, Pass] = {}
        self._shelves: dict[str, Shelf] = {}
        self._types: dict[str, Any] = {}
        super().__init__(*arguments)

    def _write_step(self, step: Stage | Clear, loop: SlotLoop) -> None:
        super()._write_step(step, loop)
        if isinstance(step, Stage):
            self._types |= {step.written_as.get(name, name): kind for name, kind in step.law.returned.items()}

    # Passes

    def _begin(self, kind: Kind, width: int) -> None:
        self._body = self._pass = Pass(kind, width, self.block, self.source)
        self._passes.append(self._pass)

    def _go_on(self, kind: Kind) -> None:
        if self._pass.kind is not kind:
            self._begin(kind, self._pass.width)

    def _new_earlier(self, kind: Kind, width: int) -> Pass:
        one = Pass(kind, width, self.block, self.source)
        self._passes.insert(self._passes.index(self._pass), one)
        return one

    @contextmanager
    def _inside(self, one: Pass, body: Body | None = None) -> Iterator[None]:
        before = self._pass, self._body
        self._pass, self._body = one, body or one
        yield
        self._pass, self._body = before

    def _in_gather_pass(self) -> Any:
        self._pass.gather = self._pass.gather or self._new_earlier(Kind.SLOTS, self._pass.width)
        return self._inside(self._pass.gather)

    # Values that pass from one to another

    def _variable(self, label: str) -> str:
        variable = super()._variable(label)
        self._homes[variable] = self._pass
        return variable

    def _signal(self, name: str, loop: SlotLoop, dtype: Any) -> str:
        if name == "slot" and self._pass.kind is Kind.WORLDS:  # so that the worlds' columns in a ring are neighbours
            return f"base + {self._pass.world}"
        return super()._signal(name, loop, self._types.get(name) or dtype)  # a generic law does not say what it takes

    def _recall(self, variable: str, dtype: Any) -> str:
        home, here, label = self._homes.get(variable), self._pass, variable.rpartition("_")[0]
        if home is None or home is here:
            return variable
        if variable not in self._shelves:
            once = home.kind is Kind.WORLDS
            self._shelves[variable] = Shelf(dtype, home, self.source)
            home.lines += self._shelves[variable].put(home.world if once else home.lane, variable)
        if variable not in here.loaded:
            if home.kind is not Kind.WORLDS:
                here.loaded[variable] = self._assign(label, self._shelves[variable].take(here, here.lane))
            elif here.kind is Kind.SIMD:
                with self._in_gather_pass():
                    value = self._recall(variable, dtype)
                here.loaded[variable] = self._recall(value, dtype)
            else:
                with self._inside(here, here.each_world):
                    here.loaded[variable] = self._assign(label, self._shelves[variable].take(here, here.world))
        return here.loaded[variable]
