"""Finds mistakes in a ``@wp.func`` that Warp lets through, or reports without naming their cause."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import cache
from typing import Any

import warp as wp


@cache
def function_flaw(function: Any) -> str | None:
    """Return what is wrong with a function or with one of its module's that it calls, or ``None``."""
    definition, name = function.adj.tree.body[0], function.func.__name__
    for argument in (argument.arg for argument in definition.args.args if argument.annotation is None):
        return f"the argument {argument!r} of {name} needs a type, as in '{argument}: float'"
    nodes = list(ast.walk(definition))
    if any(isinstance(node, ast.Return) and node.value for node in nodes) and not _returns(definition.body):
        return f"{name} returns a value on some paths only, and would give an undefined one on the others"
    called = (function.func.__globals__.get(ast.unparse(node.func)) for node in nodes if isinstance(node, ast.Call))
    helpers = (one for one in called if isinstance(one, wp.Function) and one.func and one is not function)
    return next(filter(None, map(function_flaw, helpers)), None)


def _returns(body: Sequence[ast.stmt]) -> bool:
    """Return whether no path leads past the end of these statements."""
    return any(
        isinstance(one, ast.Return)
        or (isinstance(one, ast.If) and _returns(one.body) and _returns(one.orelse))
        or (isinstance(one, ast.While) and isinstance(one.test, ast.Constant))
        for one in body
    )
