"""The page of commands, from their parsers.

It reads their declarations, because argparse lays out `--help` differently with each Python and each terminal.
"""

import argparse
import io
from collections.abc import Iterator
from contextlib import redirect_stdout

from prose import fenced, inline, paragraphs, table

from actuator_sim import cli
from actuator_sim.ros import main as node

_INTRODUCTION = """# Commands

What `actuator_sim COMMAND --help` says, for each command. In a colcon workspace, you can also start one with
`ros2 run actuator_sim actuator_sim COMMAND`. This page is generated from the help texts."""
_NODE = """The ROS 2 node. See [its topics](node.md), [its parameters](parameters.md) and
[its launch file](../how-to/install.md#the-launch-file)."""


def page() -> str:
    commands = dict(_commands(cli._parser()))
    rows = [
        (f"[`{name}`](#{name.replace(' ', '-')})", inline((parser.description or "").partition("\n")[0]))
        for name, parser in commands.items()
    ]
    rows.append(("[`actuator_sim_node`](#actuator_sim_node)", "The ROS 2 node."))
    blocks = [_INTRODUCTION, table(("Command", "What it does"), rows)]
    for name, parser in commands.items():
        blocks += [f"{'#' * (2 + name.count(' '))} {name}", *_help(f"actuator_sim {name}", parser)]
    with redirect_stdout(io.StringIO()) as printed:
        node.main(["--help"])
    blocks += ["## actuator_sim_node", _NODE, fenced(printed.getvalue().strip())]
    return "\n\n".join(blocks) + "\n"


def _commands(parser: argparse.ArgumentParser, prefix: str = "") -> Iterator[tuple[str, argparse.ArgumentParser]]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield prefix + name, command
                yield from _commands(command, f"{prefix}{name} ")


def _help(program: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    yield from paragraphs(parser.description or "")
    if any(_commands(parser)):
        return
    yield "Usage:"
    yield fenced(_usage(program, parser))
    positionals, options, *groups = parser._action_groups
    yield from _arguments([*positionals._group_actions, *options._group_actions])
    for group in groups:
        title = inline(group.title or "")
        yield f"**{title[:1].upper()}{title[1:]}.** {inline(group.description or '')}".strip()
        yield from _arguments(group._group_actions)
    for exclusive in parser._mutually_exclusive_groups:
        yield f"Give only one of {' and '.join(f'`{one.option_strings[-1]}`' for one in exclusive._group_actions)}."
    yield from paragraphs(parser.epilog or "")


def _usage(program: str, parser: argparse.ArgumentParser) -> str:
    if parser.usage:
        return "\n".join(line.strip() for line in (parser.usage % {"prog": program}).splitlines())
    positionals = [_values(one) for one in parser._actions if not one.option_strings]
    required = [
        f"{one.option_strings[0]} {_values(one)}" for one in parser._actions if one.option_strings and one.required
    ]
    return " ".join([program, *positionals, *required, "[options]"])


def _arguments(actions: list[argparse.Action]) -> Iterator[str]:
    rows = [
        (f"`{' '.join([', '.join(one.option_strings), _values(one)]).strip()}`", inline((one.help or "") % vars(one)))
        for one in actions
        if one.help != argparse.SUPPRESS and one.dest != "help"
    ]
    if rows:
        yield table(("Argument", "Meaning"), rows)


def _values(action: argparse.Action) -> str:
    """Return what stands for an argument's values, such as ``BAG [BAG ...]``."""
    if isinstance(action.metavar, tuple):
        return " ".join(action.metavar)
    choices = "{" + ",".join(map(str, action.choices)) + "}" if action.choices else ""
    name = action.metavar or choices or action.dest.upper()
    if isinstance(action.nargs, int):
        return " ".join([name] * action.nargs)
    return {None: name, "?": f"[{name}]", "+": f"{name} [{name} ...]"}.get(action.nargs, f"[{name} ...]")
