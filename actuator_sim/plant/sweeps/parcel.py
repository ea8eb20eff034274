"""A job packed for a worker, and the check that the worker has the same software and files as the sender.

Parameters and options travel. The model, its meshes, a controller's file and its network do not.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from actuator_sim.errors import UserError
from actuator_sim.plant.controller import ControllerFailure, RobotInfo, RobotState
from actuator_sim.plant.scene import several
from actuator_sim.report.output import require_tools

if TYPE_CHECKING:
    from actuator_sim.plant.closed_loop.job import Job

_MODEL_ARRAYS = (
    *("body_mass", "body_inertia", "body_pos", "jnt_range", "dof_damping", "dof_armature", "dof_frictionloss"),
    *("geom_size", "geom_friction", "mesh_vertnum", "hfield_nrow", "qpos0"),
)
_ADVICE = "Workers get no files: give them the same ones at the same paths, as a shared folder does"
_checked = set[str]()


@dataclass(frozen=True)
class Inputs:
    """What a job reads, as one machine finds it."""

    files: dict[str, str | None]
    """The digest of each file that the job names."""
    model: dict[str, Any]
    """Arrays of the compiled model, in which its includes and meshes show."""
    command: dict[str, Any] | str
    """The controller's first command in a set state, in which its network shows, or else why it gave none."""
    repeats: bool
    """Whether a second try gave the same command."""


@dataclass(frozen=True)
class Parcel:
    """The pickled ``job`` of one ``sweep``, with the sender's working ``folder`` and own import ``paths``."""

    sweep: str
    job: bytes
    folder: str
    paths: tuple[str, ...]
    versions: dict[str, str]
    inputs: Inputs | None = None


def pack(job: Job, sweep: str) -> Parcel:
    """Return a job's parcel. Raises `UserError` if its controller cannot be sent."""
    paths = tuple(os.path.abspath(path) for path in sys.path if not str(path).startswith((sys.prefix, sys.base_prefix)))
    return Parcel(sweep, _pickled(job), os.getcwd(), paths, _versions())


def unpack(parcel: Parcel) -> Job:
    """Return the job, in a worker. The first time, raise `UserError` for whatever differs from the sender's."""
    try:
        if parcel.sweep in _checked:
            return _unpickled(parcel.job)
        for name, version in _versions().items():
            if (sent := parcel.versions.get(name)) != version:
                raise UserError(f"it has {name} {version}, and the sweep's own machine has {sent}. Install the same")
        with suppress(OSError):  # then relative paths start at the worker's own folder
            os.chdir(parcel.folder)
        sys.path += [path for path in parcel.paths if path not in sys.path]
        job = _unpickled(parcel.job)
        if parcel.inputs:
            _compare(parcel.inputs, job)
    except UserError as error:
        raise UserError(f"a worker on {platform.node()} cannot run this sweep: {error}") from None
    _checked.add(parcel.sweep)
    return job


def read_inputs(job: Job) -> Inputs:
    """Return what a job reads here. This runs the controller."""
    config = job.configure()
    robot = job.scene.robot(1 / config.settings.rate, config=config)
    model = {name: np.array(getattr(robot.physics, name)) for name in _MODEL_ARRAYS}
    info = RobotInfo([*config.settings.joints], 1, [battery.name for battery in config.batteries], config.base)
    first, second = _first_command(job, info), _first_command(job, info)
    repeats = not isinstance(first, str) and not isinstance(second, str) and _close(first, second, 0)
    return Inputs(_digests(job), model, first, repeats)


def read_inputs_apart(parcel: Parcel, _: Callable[[float], None]) -> Inputs:
    """Do `read_inputs` in a worker."""
    return read_inputs(unpack(parcel))


def _compare(sent: Inputs, job: Job) -> None:
    for name, digest in _digests(job).items():
        if digest != sent.files.get(name):
            raise UserError(f"{name} is {'missing' if digest is None else 'another file'} there. {_ADVICE}")
    here = read_inputs(job)
    if not _close(here.model, sent.model, 1e-6):
        raise UserError(f"a mesh or an include of {job.scene.model} is missing or differs there. {_ADVICE}")
    if isinstance(here.command, str):
        if not isinstance(sent.command, str):
            raise UserError(f"there, and only there, {here.command}. {_ADVICE}")
    elif sent.repeats and isinstance(sent.command, dict) and not _close(here.command, sent.command, 1e-3):
        raise UserError(f"{job.commands} gives another command there, so a file that it reads differs. {_ADVICE}")


def _close(ours: dict[str, Any], theirs: dict[str, Any], tolerance: float) -> bool:
    """Another processor rounds otherwise, so bits cannot be compared."""
    return ours.keys() == theirs.keys() and all(
        one.shape == theirs[name].shape and np.allclose(one, theirs[name], tolerance, tolerance, equal_nan=True)
        for name, one in ours.items()
    )


def _first_command(job: Job, robot: RobotInfo) -> dict[str, Any] | str:
    joints, packs = np.linspace(0.1, 0.2, len(robot.joint_names))[None], np.ones((1, len(robot.battery_names)))
    base = np.array([[0, 0, 0.5]]), np.array([[1.0, 0, 0, 0]]), np.zeros((1, 3)), np.zeros((1, 3))
    try:
        command = job.commands(robot)(RobotState(0.0, joints, 0 * joints, 0 * joints, *base, 24 * packs, 0.5 * packs))
    except ControllerFailure as error:
        return str(error)
    return {name: np.array(values, float) for name, values in command.items()}


def _digests(job: Job) -> dict[str, str | None]:
    values = {**job.given.values, **job.changes}
    named = [Path(str(name)) for key, value in values.items() if key.endswith("_path") for name in several(value)]
    return {str(path): _digest(path, "*") for path in (job.scene.model, *job.commands.files, *named)}


def _digest(path: Path, *patterns: str) -> str | None:
    """Return the digest of a file, or of the files in a folder that match."""
    if not path.exists():
        return None
    digest = hashlib.sha256()
    for file in sorted(one for pattern in patterns for one in path.glob(pattern)) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                while block := stream.read(1 << 20):
                    digest.update(block)
    return digest.hexdigest()[:12]


@cache
def _versions() -> dict[str, str]:
    require_tools("mujoco")
    import mujoco
    import warp

    package = sys.modules[__name__.partition(".")[0]]
    source = _digest(Path(package.__path__[0]), "**/*.py", "config/presets/*/*.yaml")
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "actuator_sim": f"{package.__version__} (source {source})",
        "mujoco": mujoco.__version__,
        "warp-lang": warp.__version__,
    }


def _pickled(job: Job) -> bytes:
    """A class goes by value where it can, since a script, a notebook or a test may have set things up around it."""
    kind = getattr(job.commands, "given", "")
    if isinstance(kind, str):
        return pickle.dumps(job)
    dumps: Callable[[Any], bytes] = pickle.dumps
    if find_spec("cloudpickle"):
        import cloudpickle

        dumps = cloudpickle.dumps
        with suppress(Exception), _by_value(sys.modules[kind.__module__]):
            return dumps(job)
    try:
        return dumps(job)
    except Exception as error:
        raise UserError(
            f"{job.commands} cannot be sent to another process ({error}). Name it as FILE.py:Class, "
            "or load its network in its __init__"
        ) from None


@contextmanager
def _by_value(module: Any) -> Iterator[None]:
    import cloudpickle

    ours = module.__name__ not in cloudpickle.list_registry_pickle_by_value()
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        if ours:
            cloudpickle.unregister_pickle_by_value(module)


def _unpickled(data: bytes) -> Job:
    try:
        job: Job = pickle.loads(data)
    except Exception as error:
        raise UserError(
            f"loading the controller raised {type(error).__name__}: {error}. Name it as FILE.py:Class"
        ) from None
    return job
