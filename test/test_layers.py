"""Imports point down the layers, only the nodes import ROS, and no peer is needed at run time."""

import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "actuator_sim"
LAYERS = [
    {"errors", "flags", "parameters"},
    {"codegen"},
    {"actuators"},
    {"config", "report"},
    {"pipeline"},
    {"loop"},
    {"ros", "offline", "setup", "mjlab"},
    {"plant", "fit", "gazebo"},
    {"demo"},
    {"commands"},
    {"cli", "__main__", "__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports(folder=PACKAGE):
    for path in folder.rglob("*.py"):
        owner = path.relative_to(folder).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, owner, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, owner, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_point_down():
    inward = [(path, owner, name[1]) for path, owner, name in imports() if name[0] == "actuator_sim" and name[1:]]
    assert len(inward) > 100
    assert not [(path, name) for path, owner, name in inward if LEVEL.get(name, 0) > LEVEL[owner]]


def test_only_the_nodes_import_ros_and_nothing_imports_a_peer():
    ros = [
        (path, owner) for path, owner, name in imports() if name[0] == "rclpy" or name[0].endswith(("_msgs", "_srvs"))
    ]
    assert {owner for _, owner in ros} == {"ros", "plant", "demo", "gazebo"}
    assert not [path for path, _, name in imports() if name[0] in ("newton", "bam", "thevenin")]


def test_the_tests_import_no_benchmark():
    benchmarks = {"benchmarks", *(path.stem for path in (PACKAGE.parent / "benchmarks").glob("*.py"))}
    used = list(imports(PACKAGE.parent / "test"))
    assert len(used) > 100
    assert not [(path, name) for path, _, name in used if name[0] in benchmarks]


def test_help_loads_neither_warp_nor_ros():
    code = "import sys; from actuator_sim.cli import _parser; _parser(); print({'warp', 'rclpy'} & set(sys.modules))"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, cwd=PACKAGE.parent
    )
    assert result.stdout.strip() == "set()", result.stderr
