"""A generated kernel's arguments and the things that its source names, and how to compile and launch it."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, partial
from typing import Any

import warp as wp

from actuator_sim.codegen.define import define
from actuator_sim.codegen.kernel_cache import despite_cache_problems
from actuator_sim.codegen.steps import warp_type

Getter = Callable[[], Any]

# After 100 uses of a stack array, LLVM by default takes it that any pointer may reach it, and stops vectorising.
_FOLLOW_STACK_ARRAYS = "-mllvm=-capture-tracking-max-uses-to-explore=4096"


@cache
def _define(source: str, names: tuple[tuple[str, Any], ...], differentiable: bool) -> wp.Kernel:
    function = define(source, dict(names))["fused"]
    options: dict[str, Any] = {"enable_backward": differentiable}
    if (flags := wp.config.cpu_compiler_flags) and "-mllvm" in flags:  # unless the user turned such flags off
        options["cpu_compiler_flags"] = f"{flags} {_FOLLOW_STACK_ARRAYS}"
    kernel: wp.Kernel = wp.kernel(function, module="unique", module_options=options)
    return kernel


@cache
def vector_type(length: int, dtype: Any) -> Any:
    """Return Warp's vector type, as the same object each time, so that equal kernels are seen to be equal."""
    return wp.types.vector(length, dtype)


class KernelSource:
    """Hands out names for a kernel's body, and at each launch asks their getters for the values.

    It holds only names that this package chose, never text from a parameter file.
    """

    def __init__(self) -> None:
        self.text = ""
        self.block_dim: int | None = None
        """How many threads can wait for each other, if the kernel depends on that."""
        self.prologue: list[str] = []
        """Statements that come before the body."""
        self._names: dict[Any, str] = {}
        self._uses: Counter[str] = Counter()
        self._known: dict[Hashable, str] = {}
        self._arguments: list[tuple[str, Getter]] = []
        self._addressed: list[Getter] = []
        self._kernels: dict[bool, wp.Kernel] = {}
        self._recorded: tuple[Any, list[Any], Any] | None = None

    def variable(self, label: str) -> str:
        """Return a new name."""
        self._uses[label] += 1
        return f"{label}_{self._uses[label]}"

    def name(self, thing: Any, label: str = "") -> str:
        """Return the name of a type or a function."""
        if thing is wp.bool or wp.types.type_is_scalar(thing):
            return f"wp.{warp_type(thing).__name__}"
        if thing not in self._names:
            self._names[thing] = self.variable(label or ("Vector" if wp.types.type_is_vector(thing) else "Type"))
        return self._names[thing]

    def argument(self, key: Hashable, label: str, kind: str, get: Getter) -> str:
        """Return the name of an argument with the annotation ``kind``."""
        if key not in self._known:
            self._known[key] = self.variable(label)
            self._arguments.append((f"{self._known[key]}: {kind}", get))
        return self._known[key]

    def view(self, key: Hashable, label: str, dtype: Any, shape: Sequence[str], get: Getter) -> str:
        """Return the name of a contiguous array that is passed as a bare address, so its strides are constants."""
        if key not in self._known:
            self._known[key] = self.variable(label)
            where = f"ptr=addresses[{len(self._addressed)}], shape=({', '.join(shape)},), dtype={self.name(dtype)}"
            self.prologue.append(f"{self._known[key]} = wp.array({where})")
            self._addressed.append(get)
        return self._known[key]

    def finish(self, body: Iterable[str]) -> None:
        """Put the kernel together."""
        if self._addressed:  # as one argument, because each argument adds to the cost of a graph's launch
            kind = vector_type(len(self._addressed), wp.uint64)
            self._arguments.append(
                (f"addresses: {self.name(kind)}", lambda: kind(*(get().ptr or 0 for get in self._addressed)))
            )
        head = f"def fused({', '.join(declaration for declaration, _ in self._arguments)}):"
        self.text = "\n    ".join((head, *self.prologue, *body)) + "\n"

    def kernel(self, differentiable: bool = False) -> wp.Kernel:
        """Return the Warp kernel. Equal sources share one, so each compiles once."""
        if differentiable not in self._kernels:
            names = tuple((name, thing) for thing, name in self._names.items())
            self._kernels[differentiable] = _define(self.text, names, differentiable)
        return self._kernels[differentiable]

    def launch(self, threads: int, device: Any, differentiable: bool) -> None:
        """Launch on what the getters return now."""
        arguments = [get() for _, get in self._arguments]
        if differentiable:  # only wp.launch records on a tape
            despite_cache_problems(partial(wp.launch, self.kernel(True), threads, arguments, device=device))
            return
        # Packing an argument costs more than a small kernel takes to run, so only those that changed are packed.
        if self._recorded is None or self._recorded[2][1] != device or not self._recorded[2][0]:
            options = {"block_dim": self.block_dim} if self.block_dim else {}
            record = partial(wp.launch, self.kernel(), threads, [*arguments], device=device, record_cmd=True, **options)
            command = despite_cache_problems(record)
        else:
            command, before, (count, _) = self._recorded
            if count != threads:
                command.set_dim(threads)
            for place, argument in enumerate(arguments):
                if argument is not before[place]:
                    command.set_param_at_index(place, argument)
        self._recorded = command, arguments, (threads, device)
        if threads:
            command.launch()

    def cpu_call(self, threads: int) -> Callable[[], None]:
        """Return the compiled function, bound to what the getters return now. A capture does not record it.

        For one robot, replaying a graph of this kernel would take longer than the kernel does.
        """
        arguments = [get() for _, get in self._arguments]
        record = partial(wp.launch, self.kernel(), threads, arguments, device="cpu", block_dim=1, record_cmd=True)
        command = despite_cache_problems(record)
        bounds, *values = command.params
        fields = [(f"field_{place}", type(value)) for place, value in enumerate(values)]
        packed = type("Arguments", (ctypes.Structure,), {"_fields_": fields})(*values)
        call = partial(command.hooks.forward, ctypes.byref(bounds), ctypes.byref(packed))
        vars(call)["owners"] = self, command, arguments  # of the code and the arrays, which it knows only by address
        return call
