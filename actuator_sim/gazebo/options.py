"""What the ``<plugin>`` element says."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from actuator_sim.config.settings import is_topic
from actuator_sim.errors import UserError, suggest

MODES = {
    "efforts": "the file's drives move the joints",
    "bounds": "Gazebo's controllers do, within what the pack gives",
}
_SINGLE = ("module_name", "mode", "namespace", "add_rotor_inertia")
_REPEATED = ("parameters", "set", "remap")
_SWITCHES = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Options:
    """``sets`` are ``KEY=VALUE`` as for ``--set``, and ``remaps`` are ROS's ``FROM:=TO``."""

    files: tuple[Path, ...]
    mode: str
    namespace: str
    sets: tuple[str, ...]
    remaps: tuple[str, ...]
    add_rotor_inertia: bool


def read_options(xml: str, model: str, sources: Iterable[str]) -> Options:
    """Return the options of the model of this name. A relative file is sought beside the ``sources`` of the XML."""
    texts: dict[str, list[str]] = {name: [] for name in (*_SINGLE, *_REPEATED)}
    # Gazebo's own elements, such as <gz:system_priority>, have a prefix that it does not declare.
    for child in ElementTree.fromstring(re.sub(r"<(/?)gz:", r"<\1gz.", xml)):
        if child.tag in texts:
            texts[child.tag].append((child.text or "").strip())
        elif not child.tag.startswith("gz."):
            raise UserError(f"<{child.tag}> is unknown. {suggest(child.tag, texts)}")
    for name in _SINGLE:
        if len(texts[name]) > 1:
            raise UserError(f"<{name}> is given {len(texts[name])} times: keep one")
    mode, namespace, switch = ("".join(texts[name]) for name in _SINGLE[1:])
    if mode not in MODES:
        choices = " or ".join(f"<mode>{name}</mode> ({meaning})" for name, meaning in MODES.items())
        raise UserError(f"{f'the mode {mode!r} is unknown' if mode else 'the mode is missing'}: write {choices}")
    if not texts["parameters"] or not all(texts["parameters"]):
        raise UserError("<parameters> must name a parameter file, as in <parameters>robot.yaml</parameters>")
    namespace = namespace.replace("{model}", re.sub(r"\W", "_", model, flags=re.ASCII)).strip("/")
    if namespace and (not is_topic(namespace) or "~" in namespace):
        raise UserError(f"<namespace>: {namespace!r} must be letters, digits, _ and /, and start with no digit")
    if (adds := _SWITCHES.get(switch.lower() or "true")) is None:
        raise UserError(f"<add_rotor_inertia>: {switch!r} must be true or false")
    folders = [Path(source).parent for source in sources if os.path.isfile(source)]
    files = tuple(_find(name, folders) for name in texts["parameters"])
    return Options(files, mode, f"/{namespace}", tuple(texts["set"]), tuple(texts["remap"]), adds)


def _find(name: str, folders: list[Path]) -> Path:
    path = Path(re.sub(r"^(file|model|package)://", "", name)).expanduser()
    resources = map(Path, filter(None, os.environ.get("GZ_SIM_RESOURCE_PATH", "").split(os.pathsep)))
    tried = dict.fromkeys(folder / path for folder in (*folders, *resources, Path.cwd()))
    if found := next((one for one in tried if one.is_file()), None):
        return found
    raise UserError(f"<parameters>: found no file {name}. Tried: {', '.join(map(str, tried))}")
