"""Start Gazebo so that it can load the actuator_sim plugin.

Use it in place of `gz sim`, which gets the arguments after the world. It checks Gazebo's Python, and lets that find
this environment's packages and the files beside the world. The example worlds are found by name.

Example:

  actuator_sim gazebo rover.sdf -r
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from actuator_sim.errors import UserError

_HOME = Path(__file__).parents[2]
_REPORT = """import pkgutil, sys
print("%d.%d" % sys.version_info[:2])
import gz
print(*(one.name for one in pkgutil.iter_modules(gz.__path__)))"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("world", help="an SDF file, or an example: rover.sdf, arm.sdf or arm_bounds.sdf")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for gz sim, such as -r to run and -s for no window")


def run(arguments: argparse.Namespace) -> int:
    gz, environment = find_gazebo()
    world = _find_world(arguments.world)
    if world.is_file():  # so that a parameter file is found beside it
        _prepend(environment, "GZ_SIM_RESOURCE_PATH", [world.resolve().parent])
    os.execve(gz, [gz, "sim", str(world) if world.is_file() else arguments.world, *arguments.options], environment)


def find_gazebo() -> tuple[str, dict[str, str]]:
    """Return the program ``gz``, and the environment in which it can load the system.

    Raises `UserError` where Gazebo would only log that it cannot, and run on without it.
    """
    if not (gz := shutil.which("gz")):
        raise UserError("found no `gz` on PATH: install Gazebo Harmonic and source it (docs/how-to/gazebo.md)")
    environment, standard = dict(os.environ), Path(os.__file__).parent
    # Gazebo takes the first python3 on PATH for its own, with its standard library, so that must be the one beside it.
    _prepend(environment, "PATH", [Path(gz).parent])
    packages = (path for path in map(Path, sys.path[1:]) if path not in (standard, standard / "lib-dynload"))
    _prepend(environment, "PYTHONPATH", [*packages, _HOME])
    python, ours = shutil.which("python3", path=environment["PATH"]), "{}.{}".format(*sys.version_info)
    done = subprocess.run([python or sys.executable, "-c", _REPORT], env=environment, capture_output=True, text=True)
    version, *modules = done.stdout.split() or [ours]
    if version != ours:
        raise UserError(f"Gazebo's Python is {version} ({python}), and this one is {ours}: they must be the same")
    if not any(name.startswith("sim") for name in modules):
        raise UserError(f"Gazebo's Python ({python}) has no gz.sim: install its bindings (docs/how-to/gazebo.md)")
    return gz, environment


def _find_world(name: str) -> Path:
    """Return the file of this name here, among Gazebo's resources or among the examples; else leave it to Gazebo."""
    resources = map(Path, os.environ.get("GZ_SIM_RESOURCE_PATH", "").split(os.pathsep))
    # A checkout has the examples beside the package, and an install has them under its prefix.
    installed = (prefix / "share/actuator_sim/config/gazebo" for prefix in (_HOME, *_HOME.parents))
    examples = _HOME / "config/gazebo", *installed
    return next((folder / name for folder in (Path(), *resources, *examples) if (folder / name).is_file()), Path(name))


def _prepend(environment: dict[str, str], name: str, folders: Iterable[Path]) -> None:
    found = [str(folder) for folder in folders if folder.is_dir()]
    environment[name] = os.pathsep.join(
        filter(None, dict.fromkeys([*found, *environment.get(name, "").split(os.pathsep)]))
    )
