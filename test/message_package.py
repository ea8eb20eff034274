"""Builds a folder of .msg files into an importable package, with ROS's own generators and the system's compilers.

    python test/message_package.py MSG_FOLDER PACKAGE OUTPUT_FOLDER

The wheels have the generators but not all of ament's CMake, so the sources are compiled directly.
"""

import importlib
import json
import os
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

import numpy as np

OWN = Path(__file__).parent / "bench_definitions"
_USED = ("std_msgs", "builtin_interfaces")
_SUPPORTS = ("rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c")
_RUNTIME = ("rosidl_runtime_c", "rosidl_typesupport_c", *_SUPPORTS, "rosidl_typesupport_fastrtps_cpp", "fastcdr")


def _prefix():
    prefixes = map(Path, (sys.prefix, *os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)))
    return next(prefix for prefix in prefixes if (prefix / "share" / "rosidl_generator_c").is_dir())


def _generate(folder, package, work):
    from rosidl_adapter import convert_to_idl
    from rosidl_parser import parser

    parser.parse_idl_string = cache(parser.parse_idl_string)  # each generator would parse each file again
    share, sources = _prefix() / "share", work / package
    names = [path.stem for path in sorted(folder.glob("*.msg"))]
    for name in names:
        convert_to_idl(folder, package, Path(f"{name}.msg"), sources)
    common = {
        "package_name": package,
        "output_dir": str(sources),
        "idl_tuples": [f"{sources}:msg/{name}.idl" for name in names],
        "include_paths": [f"{used}:{share / used}" for used in _USED],
        "type_description_tuples": [f"msg/{name}.idl:{sources}/msg/{name}.json" for name in names],
        "target_dependencies": [],
    }
    for generator, function, *arguments in (
        ("rosidl_generator_type_description", "generate_type_hash"),
        ("rosidl_generator_c", "generate_c"),
        ("rosidl_typesupport_fastrtps_c", "generate_typesupport_fastrtps_c"),
        ("rosidl_typesupport_introspection_c", "generate_c"),
        ("rosidl_typesupport_c", "generate_c", _SUPPORTS),
        ("rosidl_generator_py", "generate_py", ["rosidl_typesupport_c"]),
    ):
        (file := work / "arguments.json").write_text(
            json.dumps({**common, "template_dir": str(share / generator / "resource")})
        )
        getattr(importlib.import_module(generator), function)(str(file), *arguments)
        for template in (share / generator / "resource").glob("*visibility_control.h.in"):
            text = template.read_text().replace("@PROJECT_NAME@", package)
            (sources / "msg" / template.stem).write_text(text.replace("@PROJECT_NAME_UPPER@", package.upper()))
    (sources / "__init__.py").touch()


def build(folder, package, work):
    """Leave the package in ``work``, for the Python path."""
    _generate(folder, package, work)
    prefix, sources = _prefix(), work / package
    includes = [work, prefix / "include", *(prefix / "include").iterdir(), sysconfig.get_path("include")]
    flags = ["-w", "-fPIC", *(f"-I{path}" for path in (*includes, np.get_include()))]
    apart = sorted(sources.rglob("*__description.c"))  # whose private names clash
    for suffix in ("c", "cpp"):  # one unit each, so that the headers are read once
        others = sorted(set(sources.rglob(f"*.{suffix}")).difference(apart))
        (work / f"all_{suffix}.{suffix}").write_text("".join(f'#include "{path}"\n' for path in others))
    subprocess.run(["cc", *flags, "-c", "all_c.c", "all_cpp.cpp", *apart], check=True, cwd=work)
    objects = sorted(work.glob("*.o"))
    kinds = ("rosidl_generator_c", "rosidl_generator_py", "rosidl_typesupport_c", *_SUPPORTS)
    libraries = [*(f"{used}__{kind}" for used in _USED for kind in kinds), *_RUNTIME, "rcutils"]
    link = ["c++", "-shared", "-Wl,--no-as-needed,-rpath,$ORIGIN", f"-L{sources}", f"-L{prefix / 'lib'}", "-o"]
    subprocess.run([*link, sources / f"lib{package}.so", *objects, *(f"-l{name}" for name in libraries)], check=True)
    # ROS looks for a library of each name. These are empty and lead to that one, and the last has the others loaded.
    supports = [f"{package}__{support}" for support in _SUPPORTS]
    for name in supports:
        subprocess.run([*link, sources / f"lib{name}.so", f"-l{package}"], check=True)
    module = sources / f"{package}_s__rosidl_typesupport_c.so"
    subprocess.run([*link, module, *(f"-l{name}" for name in (package, *supports))], check=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]).resolve(), sys.argv[2], Path(sys.argv[3]).resolve())
