"""Lets a law take a whole block of worlds in one call, so that its slots can share work. See `Law`'s ``block_form``."""

from __future__ import annotations

from actuator_sim.codegen.blocks import BlockKernel
from actuator_sim.codegen.passes import Kind, Shelf
from actuator_sim.codegen.steps import Clear, Law, SlotLoop, Stage


class BlockFormKernel(BlockKernel):
    """A `BlockKernel` that calls a law's block form, where it has one and a block holds several worlds."""

    def _form(self, step: Stage | Clear) -> Law | None:
        if isinstance(step, Stage) and step.law.block_form and self.block > 1:
            return step.law.block_form(self._pass.size)
        return None

    def _kind(self, step: Stage | Clear) -> Kind:
        return Kind.SIMD if self._form(step) else super()._kind(step)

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
        self._begin(Kind.SIMD, width)
        self._signals[step.written_as.get(name, name)] = self._assign(name, f"{result}[{self._pass.lane}]")
