"""The ``actuator_sim`` command: finds the sub-commands and reports their errors plainly."""

from __future__ import annotations

import argparse
import importlib
import logging
import pkgutil
import sys
from collections.abc import Sequence

from actuator_sim import __version__, commands
from actuator_sim.errors import UserError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="actuator_sim", description="Test controllers against real actuators and a sagging battery."
    )
    parser.add_argument("--version", action="version", version=f"actuator_sim {__version__}")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        manual = module.__doc__ or ""
        command = choices.add_parser(
            found.name,
            help=manual.partition("\n")[0],
            description=manual,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _plain_message(error: Exception) -> str | None:
    """Return what to tell the user, or ``None`` for a bug, which gets its traceback."""
    if "warp" in sys.modules:
        from actuator_sim.codegen.kernel_cache import cache_problem

        if problem := cache_problem(error):
            return problem
    return str(error) if isinstance(error, UserError | OSError) else None


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = _parser().parse_args(argv)
    if sys.stderr.isatty():
        log = logging.getLogger("actuator_sim")
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    try:
        return int(arguments.run(arguments))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if (message := _plain_message(error)) is None:
            raise
        print(f"actuator_sim {arguments.command}: {message}", file=sys.stderr)
        return 1
