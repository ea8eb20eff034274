import argparse
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import yaml
from matplotlib.figure import Figure

from actuator_sim.commands import fit
from actuator_sim.errors import UserError
from actuator_sim.fit import output
from actuator_sim.report.output import progress


def parse(*words):
    parser = argparse.ArgumentParser()
    fit.add_arguments(parser)
    return parser.parse_args(["servo", *map(str, words)])


def test_parameters_come_back_as_plain_values_without_aliases():
    shared = np.array([1.0, 1e-7, 2.123456789])
    text = output.parameter_text({"a": {"x": shared, "y": shared, "n": np.int64(3)}}, "one\ntwo: \x07\u2028x: 1")
    rounded = [1.0, 1e-7, 2.12346]
    assert yaml.safe_load(text) == {"/**": {"ros__parameters": {"a": {"x": rounded, "y": rounded, "n": 3}}}}
    assert "&" not in text


def test_results_replace_files_only_with_force(tmp_path):
    path = tmp_path / "fit.yaml"
    output.write_results(parse("log", "-o", path), {"rate": 1}, "", Figure())
    with pytest.raises(UserError, match="--force"):
        output.write_results(parse("log", "-o", path), {"rate": 2}, "", Figure())
    assert "rate: 1" in path.read_text()
    output.write_results(parse("log", "-o", path, "--force"), {"rate": 2}, "", Figure())
    assert "rate: 2" in path.read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit.png", "fit.yaml"]


def test_a_failure_while_writing_leaves_nothing(tmp_path):
    with pytest.raises(yaml.YAMLError):
        output.write_results(parse("log", "-o", tmp_path / "fit.yaml"), {"rate": object()}, "", Figure())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.csv", "-o", "a.csv", "--force"], "would replace or change the input"),
        (["a.csv", "-o", "missing/fit.yaml"], "not a folder"),
        (["a.csv", "-o", "."], "name of a parameter file"),
        (["a.csv", "-o", "fit.png"], "name of a parameter file"),
        (["a.csv", "-o", "fit.yaml", "--validate", "./a.csv"], "both fitted"),
    ],
)
def test_bad_paths_are_refused(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        output.check_start(parse(*words))


def test_force_replaces_only_a_plain_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="not a plain file"):
        output.check_start(parse("log", "-o", tmp_path / "pipe", "--force"))


@pytest.mark.parametrize("kind", ["battery", "servo"])
def test_a_missing_package_names_the_extra(kind, tmp_path):
    code = "import sys; sys.modules['scipy'] = None; from actuator_sim.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "fit", kind, tmp_path / "log", "-o", tmp_path / "fit.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "actuator_sim[tools]" in done.stderr and "Traceback" not in done.stderr


def test_progress_leaves_standard_output_to_the_json(capsys):
    with progress("Fitting") as step:
        step("12 mV")
    output.report(parse("log", "-o", "fit.yaml", "--json"), {"rms": 0.012}, "words")
    printed = capsys.readouterr()
    assert json.loads(printed.out) == {"rms": 0.012, "output": "fit.yaml", "plot": "fit.png"}
    assert "12 mV" in printed.err
