"""A mypy plugin that hides the errors inside Warp's kernels, functions and structs, and no others.

Warp's compiler types that code by rules of its own, which its stubs do not describe.
"""

import ast
from pathlib import Path

from mypy.nodes import MypyFile
from mypy.plugin import Plugin, ReportConfigContext

DECORATORS = {"wp.func", "wp.func_grad", "wp.func_native", "wp.func_replay", "wp.kernel", "wp.struct"}


def kernel_lines(module: str, path: str) -> set[int]:
    """The numbers of the lines that Warp compiles, from each decorator to the end of its definition."""
    if module.partition(".")[0] != "actuator_sim" or not path.endswith(".py"):
        return set()
    return {
        line
        for node in ast.walk(ast.parse(Path(path).read_bytes()))
        for decorator in getattr(node, "decorator_list", ())
        if ast.unparse(decorator).partition("(")[0] in DECORATORS
        for line in range(decorator.lineno, node.end_lineno + 1)
    }


class KernelPlugin(Plugin):
    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        """Add no dependency. This is the one hook that sees each file between parsing and checking."""
        lines = kernel_lines(file.fullname, file.path)
        # As if each line ended in `# type: ignore`. Among the skipped lines, a needless one is no error.
        file.ignored_lines.update({line: [] for line in lines})
        file.skipped_lines.update(lines)
        return []

    def report_config_data(self, ctx: ReportConfigContext) -> bool:
        """Make the cache of a file with kernels look stale: mypy checks a cached file again without the hook above."""
        return ctx.is_check and bool(kernel_lines(ctx.id, ctx.path))


def plugin(version: str) -> type[Plugin]:
    return KernelPlugin
