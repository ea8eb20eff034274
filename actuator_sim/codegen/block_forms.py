"""Lets a law take a whole block of slots in one call, so that they can share work. See `Law`'s ``block_form``."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from actuator_sim.codegen.blocks import BlockKernel
from actuator_sim.codegen.kernel import FusedKernel
from actuator_sim.codegen.pass_kernel import PassKernel
from actuator_sim.codegen.passes import Kind, Shelf, assemble
from actuator_sim.codegen.steps import Clear, Law, Member, SlotLoop, Stage


def _form(step: Stage | Clear, slots: int) -> Law | None:
    return step.law.block_form(slots) if isinstance(step, Stage) and step.law.block_form else None


class _FormWriter(PassKernel):
    def _form(self, step: Stage | Clear) -> Law | None:
        return _form(step, self._pass.size) if self.block > 1 else None

    def _write_step(self, step: Stage | Clear, loop: SlotLoop) -> None:
        if isinstance(step, Stage) and (form := self._form(step)):
            self._write_form(step, form, loop)
        else:
            super()._write_step(step, loop)

    def _write_form(self, step: Stage, form: Law, loop: SlotLoop) -> None:
        """Shelve the signals that ``form`` takes, call it once, and let a new pass read what it returns."""
        home, width, given = self._pass, self._pass.width, []
        self._begin(Kind.BLOCK, width)
        for name, whole in list(form.takes_array.items())[:-1]:
            if whole:
                given.append(self._argument(step, loop, name, whole))
                continue
            shelf = self._shelves[self.source.variable(name)] = Shelf(step.law.declared[name], home, self.source)
            with self._inside(home):
                value = self._argument(step, loop, name, whole)
            home.lines += shelf.put(home.lane, value)
            shelf.users.append(self._pass)
            given += shelf.arrays
        given.append(f"wp.vec3i(base * {width}, skip * {width}, stop * {width})")
        (name,) = form.writes
        result = self._assign(name, f"{self.source.name(form.function, form.name)}({', '.join(given)})")
        self._begin(home.kind, width)
        self._signals[step.written_as.get(name, name)] = self._assign(name, f"{result}[{self._pass.lane}]")
        self._types[step.written_as.get(name, name)] = step.law.returned[name]


class BlockFormKernel(_FormWriter, BlockKernel):
    """A `BlockKernel` that calls a law's block form, where it has one and a block holds several worlds."""

    def _kind(self, step: Stage | Clear) -> Kind:
        return Kind.SIMD if self._form(step) else super()._kind(step)


class FusedFormKernel(_FormWriter):
    """Does on the CPU what `FusedKernel` does, with a block of slots to a thread. A gradient is left to that class."""

    block = 64

    @classmethod
    def suits(cls, loop: SlotLoop) -> bool:
        """Return whether a loop has a block form, and fills a block."""
        return loop.size >= cls.block and not loop.mask and any(_form(step, cls.block) for step in loop.steps)

    def __init__(self, loop: SlotLoop) -> None:
        self._loop = loop
        self._advanced: set[tuple[Member, str]] = set()
        """The state that an earlier pass has written, so that a later one reads the new value."""
        super().__init__(loop)
        self._threads = -(-loop.size // self.block)

    def launch(self, device: Any, differentiable: bool = False) -> None:
        """Launch on the arrays that the ports, parts and states hold now."""
        (self._with_gradient.launch if differentiable else super().launch)(device, differentiable)

    @cached_property
    def _with_gradient(self) -> FusedKernel:
        return FusedKernel(self._loop)

    def _write_body(self, loop: SlotLoop) -> list[str]:
        self._begin(Kind.SLOTS, 1)
        self._write_loop(loop)
        size = self.source.argument("size", "size", "int", lambda: loop.size)
        bounds = [f"base = wp.tid() * {self.block}", "skip = 0", f"stop = wp.min({size} - base, {self.block})"]
        return [*bounds, *assemble(self._passes, self._shelves.values(), self.source)]

    def _write_form(self, step: Stage, form: Law, loop: SlotLoop) -> None:
        for name in (name for name in form.takes_array if name in step.member.fields):  # it works in place
            self._set_state(step.member, name, self._get_state(step.member, name))
        super()._write_form(step, form, loop)

    def _state(self, member: Member, name: str, which: str) -> str:
        return super()._state(member, name, "next" if (member, name) in self._advanced else which)

    def _set_state(self, member: Member, name: str, value: str) -> None:
        super()._set_state(member, name, value)
        self._advanced.add((member, name))
