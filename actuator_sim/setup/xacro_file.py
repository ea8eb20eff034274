"""Expands a xacro file with the xacro library, with or without a sourced ROS workspace."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

from actuator_sim.errors import UserError
from actuator_sim.report.output import require_tools


def read_arguments(arguments: Sequence[str]) -> dict[str, str]:
    """Return the values of texts of the form NAME:=VALUE, by name."""
    if bad := [text for text in arguments if ":=" not in text]:
        raise UserError(f"the xacro argument {bad[0]!r:.80} is not of the form NAME:=VALUE")
    return dict(text.split(":=", 1) for text in arguments)


def expand_xacro(path: Path, arguments: Sequence[str]) -> bytes:
    """Return the XML that a file stands for. Each of ``arguments`` is NAME:=VALUE."""
    require_tools("xacro")
    import xacro
    from xacro import substitution_args

    mappings = read_arguments(arguments)
    find = partial(_find_package, folder=path.resolve().parent)
    try:
        # The library has no option for where $(find) looks, and by itself it needs ROS.
        with patch.object(substitution_args, "_eval_find", find), patch.dict(substitution_args._eval_dict, find=find):
            return bytes(xacro.process_file(str(path), mappings=mappings).toxml("utf-8"))
    except Exception as error:  # a macro's expression may raise anything
        cause = " ".join(str(error).split())
        hint = ". Give it as --xacro NAME:=VALUE" * ("substitution argument" in cause)
        raise UserError(f"xacro cannot expand {path}: {cause:.400}{hint}") from None


def _find_package(name: str, folder: Path) -> str:
    if found := next(_packages(name, folder), None):
        return str(found)
    raise UserError(f"there is no package {name}. Source its workspace, or put it beside this file's package")


def _packages(name: str, folder: Path) -> Iterator[Path]:
    """Yield the package as it is installed, then any checkout of it in or beside the folders above ``folder``."""
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if os.path.isdir(share := Path(prefix, "share", name)):
            yield share
    for above in (folder, *folder.parents):
        for manifest in (above / "package.xml", *above.glob("*/package.xml")):
            with suppress(OSError, ElementTree.ParseError):
                if ElementTree.parse(manifest).findtext("name") == name:
                    yield manifest.parent
        if os.path.isdir(above / name):
            yield above / name
