"""The reader agrees with ROS's own parser, which is run on the same files."""

import math
import os
import random

import pytest
import yaml
from setups import write_parameters

from actuator_sim import ConfigError
from actuator_sim.config.keys import flatten
from actuator_sim.config.ros_yaml import gather, read_parameters
from actuator_sim.config.yaml_file import LARGEST_FILE

VALUES = [
    *("10", "-3", "+4", "010", "0x1F", "08", "1e-3", "1E5", "1.", ".5", "-.inf", ".inf", ".nan", "inf", "nan", "1_000"),
    *("y", "n", "on", "Off", "TRUE", "tRUE", "yes", "'yes'", '"1"', "''", "null", "~", "1,5", "a b", "24V", "1:30"),
    *(
        "[1, 2]",
        "[1.0, 2e0]",
        "[1, 2.5]",
        "[a, 1]",
        "['a', '1']",
        "[x, y]",
        "[on, off]",
        "[]",
        "[[1], [2]]",
        "[a, b]",
    ),
    *("", "{}", "{a: 1, b: {c: 2}}", "&anchor 3", "*anchor", "!!str 5", "99999999999999999999", "|\n      5"),
]
SECTIONS = ["/**", "/*", "**", "actuator_sim", "/actuator_sim", "/r1/actuator_sim", "r1/actuator_sim", "/r1/*", "/*/*"]
SECTIONS += ["/**/actuator_sim", "/*/actuator_sim", "/r1/**", "other", "/r2/actuator_sim"]

FITS = "/**: {ros__parameters: {a: 1}}\n"
FILES = [
    *(FITS + other for other in ("o: {}", "o:", "o: {ros__parameters: }", "---\n/**: {ros__parameters: {a: 2}}")),
    *(other + "\n" + FITS for other in ("o: {}", "o: {ros__parameters: {}}", "o: {ros__parameters: {k: {}}}")),
    *(f"{FITS}{name}: {{ros__parameters: {{a: 2}}}}" for name in ("a-b", "/a/*b", "/a/", "/a//b", "1a", "/**")),
    *(f"{FITS}{name}: {{actuator_sim: {{ros__parameters: {{a: 2}}}}}}" for name in ("/", "/**", "/a/")),
    FITS + "o: {ros__parameters: {k: {}, b: 1}}",
    FITS + "o: {ros__parameters: {x: {a.b: {c: 1}, d: 1}, y: {k: {}, b: 1}}}",
    FITS + "actuator_sim: {ros__parameters: {a: 2}}\n/**: {ros__parameters: {a: 3}}",
    "actuator_sim: {ros__parameters: {a: 2}}\n" + FITS + "/actuator_sim: {ros__parameters: {a: 3}}",
    "/**: {ros__parameters: {kp: {'*_knee': 40, '*': 1.5, arm/j-1: 2, arm.j2: 3}}}",
    "/**: {ros__parameters: {a: 1, a: 2, g: {b: [1, 2]}, g: {b: [3], c: 1}, g.c: 2}}",
    "/**: {ros__parameters: {a.b: {c: 1}, d: {e.f: {g: 1}}, h: 1}}",
    *("/**: {ros__parameters: {'': 1}}", "ros__parameters: {a: 1}", "[1]", "\ufeff" + FITS, FITS.replace("\n", "\r\n")),
]


@pytest.fixture
def ros(monkeypatch):
    rclpy = pytest.importorskip("rclpy", reason="rclpy is not installed")
    from actuator_sim.ros.parameters import plain
    from actuator_sim.ros.waiting import parameter_overrides

    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    context = rclpy.Context()
    context.init(args=[], domain_id=1 + os.getpid() % 100)
    keeper = rclpy.create_node("keeper", context=context, enable_rosout=False, start_parameter_services=False)

    def read(path, namespace="/"):
        arguments = ["--ros-args", "--params-file", str(path)]
        try:
            node = rclpy.create_node(
                "actuator_sim", context=context, cli_args=arguments, namespace=namespace, start_parameter_services=False
            )
        except Exception:
            return None
        values = {name: [] if value is None else plain(value) for name, value in parameter_overrides(node).items()}
        node.destroy_node()
        return values

    yield read
    keeper.destroy_node()
    context.shutdown()


def ours(path, node=None):
    try:
        return read_parameters(path, node)
    except ConfigError:
        return None


def test_values_get_the_types_that_ros_gives_them_and_the_same_files_are_refused(ros, tmp_path):
    path, differences = tmp_path / "file.yaml", {}
    for text in VALUES:
        path.write_text(f"/**:\n  ros__parameters:\n    first: 1\n    key: {text}\n    last: 2\n")
        if repr(sorted((ros(path) or {}).items())) != repr(sorted((ours(path) or {}).items())):
            differences[text] = ros(path), ours(path)
    assert not differences


@pytest.mark.parametrize("namespace", ["/", "/r1"])
def test_sections_match_the_nodes_that_they_match_in_ros(ros, tmp_path, namespace):
    path, differences = tmp_path / "file.yaml", {}
    for section in SECTIONS:
        path.write_text(f"'{section}':\n  ros__parameters:\n    key: 1\n")
        if (ros(path, namespace) or None) != ours(path, namespace.rstrip("/") + "/actuator_sim"):
            differences[section] = ros(path, namespace)
    assert not differences


def test_odd_files_are_taken_or_refused_as_ros_does(ros, tmp_path):
    path, differences = tmp_path / "file.yaml", {}
    for text in FILES:
        path.write_text(text, encoding="utf-8")
        if ros(path) != ours(path, "/actuator_sim"):
            differences[text] = ros(path), ours(path)
    assert not differences


def test_a_file_is_refused_exactly_where_ros_does_not_read_what_is_written(ros, tmp_path):
    generator, path, outcomes = random.Random(3), tmp_path / "file.yaml", set()

    def block(depth, endings, leaves):
        names = [name + generator.choice(endings) for name in "abc"[: generator.randint(1, 3)]]
        nested = [name for name in names if generator.random() < 0.5 - depth / 8]
        return {name: block(depth + 1, endings, leaves) if name in nested else next(leaves, 0) for name in names}

    for number in range(60):  # dots in names, or else one empty block
        empty = iter([1] * generator.randrange(4) + [{}])
        tree = {"first": 1, **(block(0, ["", ".x"], iter(())) if number % 2 else block(0, [""], empty))}
        path.write_text(yaml.safe_dump({"/**": {"ros__parameters": tree}}, sort_keys=False))
        theirs = {key: value for key, value in (ros(path) or {}).items() if value != []}  # a last, empty block
        outcomes.add(as_written := theirs == flatten(tree))
        assert ours(path) == (theirs if as_written else None), tree
    assert outcomes == {True, False}


def test_a_repeat_is_named_and_the_later_value_holds(tmp_path):
    text = "/**:\n  ros__parameters:\n    a: 1\n    g: {h: {b: 1}}\n    a: 2.5\n    g: {h: {c: 1}}\n    g.h.b: 3\n"
    given = gather([write_parameters(tmp_path / "robot.yaml", text)])
    assert given.values == {"a": 2.5, "g.h.b": 3, "g.h.c": 1}
    assert [warning.partition("robot.yaml: ")[2] for warning in given.warnings] == [
        "a: is given twice, on lines 3 and 5; the later value holds",
        "g: is given twice, on lines 4 and 6; their keys are merged",
        "g.h.b: is given twice, on lines 4 and 7; the later value holds",
    ]


def test_later_files_and_rules_override_whatever_their_sections_and_types(tmp_path):
    base = write_parameters(
        tmp_path / "base.yaml", FITS + "actuator_sim: {ros__parameters: {g: {v: 24, w: 1}, k.j: 1}}"
    )
    weak = write_parameters(tmp_path / "weak.yaml", {"g": {"v": 12.5, "w": 2}, "k": 5})
    assert gather([base, weak, "g.w:=[3, 4]", "actuator_sim:a:=on"]).values == {
        "a": True,
        "k": 5,
        "g.v": 12.5,
        "g.w": [3, 4],
    }
    early = gather(["g.v:=6", base])
    assert early.values["g.v"] == 24 and "-p g.v:=6: is overridden by" in early.warnings[0]


def test_a_later_pattern_replaces_the_earlier_names_that_it_covers(tmp_path):
    base = write_parameters(tmp_path / "base.yaml", {"kp": {"*": 1, "l_knee": 2, "l_hip": 3}})
    later = write_parameters(tmp_path / "later.yaml", {"kp": {"*_knee": 4}})
    assert gather([base, later]).values == {"kp.*": 1, "kp.l_hip": 3, "kp.*_knee": 4}


def test_an_override_file_that_misses_the_node_is_refused_and_another_nodes_file_is_named(tmp_path):
    base = write_parameters(tmp_path / "base.yaml", {"batteries.main.resistance": 1})
    weak = write_parameters(tmp_path / "weak.yaml", {"rate": 2}, "actuator_sim")
    with pytest.raises(ConfigError, match=r"weak.yaml: has no section for the node /r1/actuator_sim"):
        gather([base, weak], "/r1/actuator_sim")
    other = write_parameters(tmp_path / "other.yaml", {"rate": 2}, "controller_manager")
    assert "other.yaml: has no section" in gather([base, other]).warnings[0]


def test_a_path_is_found_beside_the_file_that_gives_it(tmp_path):
    files = [write_parameters(tmp_path / name / "robot.yaml", {"model_path": "net.onnx"}) for name in ("old", "new")]
    for file in files:
        file.with_name("net.onnx").touch()
    assert gather(files).values == {"model_path": str(files[1].resolve().with_name("net.onnx"))}


def test_later_sections_override_and_namespaces_may_be_nested(tmp_path):
    path = tmp_path / "file.yaml"
    path.write_text("/**: {ros__parameters: {a: 1, b.c: .inf}}\nr1: {actuator_sim: {ros__parameters: {a: 2}}}\n")
    assert read_parameters(path) == {"a": 2, "b.c": math.inf}
    assert read_parameters(path, "/actuator_sim")["a"] == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("joints: [a]", "line 1: joints: is not under a node's name"),
        ("", "no section for the node /actuator_sim"),
        ("other: {ros__parameters: {a: 1}}", "it has: /other"),
        ("/**:\n  ros__parameters:\n    kp: [1, 2.5]", "line 3: kp: .* decimal point"),
        ("/**:\n\tros__parameters: {a: 1}", "not valid YAML.*line 2.*not tabs"),
        ("/**:\n  ros__parameters:\n    a: 1\n    b:\u00a02\n    c: 3", r"Line 4 is '    b:\\xa02'"),
        ("/a/actuator_sim: {ros__parameters: {a: 1}}\n/b/actuator_sim: {ros__parameters: {a: 1}}", "several nodes"),
        ("a: " + "{a: " * 100 + "1" + "}" * 100, "levels deep"),
        ("/**: {ros__parameters: {g: {clamp.max: {v: 1}, kp: 1}}}", "g.clamp.max: .* write 'clamp:' and, indented"),
        pytest.param("/**:\n  ros__parameters:\n    ? " + "a." * 5000 + "b\n    : 1", "levels deep", id="dots"),
        pytest.param("/**:\n  ros__parameters:\n    " + "." * 5000 + ": 1", "at most 1,000 char", id="first long key"),
        pytest.param("/**:\n  ros__parameters:\n    a: 1\n    " + "a." * 5000 + "b: 1", "at most 1,000", id="long key"),
        pytest.param("#" * (LARGEST_FILE + 1), "larger than", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, reason):
    (path := tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(ConfigError, match=f"robot.yaml: .*{reason}"):
        read_parameters(path)
