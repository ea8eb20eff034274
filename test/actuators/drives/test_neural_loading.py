"""What a user sees for each kind of file, through a drive's constructor."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

import onnx_graphs  # noqa: E402

from actuator_sim import ConfigError  # noqa: E402
from actuator_sim.actuators import DriveNeuralGRU, DriveNeuralLSTM, DriveNeuralMLP  # noqa: E402
from actuator_sim.codegen.networks import model_file  # noqa: E402


def weights(path):
    return DriveNeuralMLP(path).network.source.weights


def test_without_onnx_the_library_imports_and_a_drive_names_the_extra(tmp_path):
    code = """import sys
from actuator_sim.actuators.registry import DRIVES
kind = DRIVES.find("neural_mlp")
assert "onnx" not in sys.modules
sys.modules["onnx"] = None
kind(sys.argv[1])"""
    path = onnx_graphs.mlp(tmp_path / "a.onnx")[0]
    result = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, timeout=300)
    assert "pip install 'actuator_sim[neural]'" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", ["net.pt", "net.pt2", "net.PTH", "renamed.onnx"])
def test_a_pickle_is_never_loaded(tmp_path, name):
    class Witness:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    (tmp_path / name).write_bytes(pickle.dumps(Witness()))
    with pytest.raises(ConfigError, match="not a valid ONNX" if "onnx" in name else r"torch\.onnx\.export"):
        DriveNeuralMLP(tmp_path / name)
    assert not (tmp_path / "unpickled").exists()


def test_missing_empty_cut_and_huge_files_are_refused(tmp_path):
    path = tmp_path / "a.onnx"
    with pytest.raises(ConfigError, match=r"model_path: .*no such file"):
        DriveNeuralMLP(path)
    onnx_graphs.mlp(path)
    for size, message in ((300, "not a valid ONNX"), (0, "not a valid ONNX"), (1 << 30, "over the limit of 32 MiB")):
        os.truncate(path, size)
        with pytest.raises(ConfigError, match=message):
            DriveNeuralMLP(path)


def test_a_damaged_file_loads_or_is_refused_with_a_message(tmp_path):
    onnx_graphs.gru(
        tmp_path / "good.onnx", hidden=1, layers=1, metadata=onnx_graphs.gru_metadata(["position", "velocity"], 1)
    )
    good, random, refused = (tmp_path / "good.onnx").read_bytes(), np.random.default_rng(0), 0
    for trial in range(300):
        damaged = bytearray(good)
        damaged[random.integers(len(good))] = random.integers(128 if trial % 4 else 256)
        (tmp_path / f"{trial}.onnx").write_bytes(damaged)
        try:
            DriveNeuralGRU(tmp_path / f"{trial}.onnx")
        except ConfigError:
            refused += 1
    assert 100 < refused < 300


def test_too_many_nodes_are_refused(tmp_path):
    sketch = onnx_graphs.Sketch()
    value = sketch.input("x", 1, 2)
    for _ in range(model_file.MAX_NODES + 1):
        value = sketch.Relu(value)
    with pytest.raises(ConfigError, match="limit of 2000 nodes"):
        DriveNeuralMLP(sketch.save(tmp_path / "a.onnx", {value: (1, 2)}))


@pytest.fixture
def external(tmp_path):
    (tmp_path / "model").mkdir()
    options = {"save_as_external_data": True, "location": "a.data", "size_threshold": 0}
    return onnx_graphs.mlp(tmp_path / "model" / "a.onnx", **options)[0]


def test_external_data_beside_the_model_loads(tmp_path, external):
    np.testing.assert_array_equal(weights(external), weights(onnx_graphs.mlp(tmp_path / "whole.onnx")[0]))


@pytest.mark.parametrize("way", ["parent", "absolute", "link"])
def test_external_data_cannot_leave_the_models_folder(tmp_path, external, way):
    outside = (tmp_path / "model" / "a.data").rename(tmp_path / "a.data")
    (tmp_path / "model" / "link.data").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = {"parent": "../a.data", "absolute": str(outside), "link": "link.data"}[way]
    (tmp_path / "model" / "a.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ConfigError, match="outside the model's folder"):
        DriveNeuralMLP(external)


def test_missing_or_cut_external_data_is_named(tmp_path, external):
    os.truncate(tmp_path / "model" / "a.data", 10)
    with pytest.raises(ConfigError, match=r"external data is damaged|not a valid ONNX"):
        DriveNeuralMLP(external)
    (tmp_path / "model" / "a.data").unlink()
    with pytest.raises(ConfigError, match=r"'a\.data', which is missing"):
        DriveNeuralMLP(external)


def test_a_rewritten_file_is_read_again(tmp_path):
    first = weights(onnx_graphs.mlp(tmp_path / "a.onnx", seed=0)[0])
    os.utime(onnx_graphs.mlp(tmp_path / "a.onnx", seed=1)[0], (1, 1))
    assert not np.array_equal(first, weights(tmp_path / "a.onnx"))


def test_metadata_may_be_one_json_value_a_property(tmp_path):
    model = onnx.load(onnx_graphs.mlp(tmp_path / "a.onnx", (4, 3))[0])
    onnx.helper.set_model_props(model, {"input_idx": "[0, 2]", "input_order": "vel_pos", "torque_scale": "3"})
    onnx.save(model, tmp_path / "a.onnx")
    drive = DriveNeuralMLP(tmp_path / "a.onnx")
    assert (drive.input_idx, drive.input_columns, drive.effort_scale) == ((0, 2), ("velocity", "position_error"), 3)
    onnx.helper.set_model_props(model, {"metadata": "{broken"})
    onnx.save(model, tmp_path / "b.onnx")
    with pytest.raises(ConfigError, match="'metadata' must be a JSON object"):
        DriveNeuralMLP(tmp_path / "b.onnx")


def test_a_network_that_does_not_fit_its_drive_says_how(tmp_path):
    with pytest.raises(ConfigError, match="state inputs, so its drive is neural_lstm"):
        DriveNeuralMLP(onnx_graphs.lstm(tmp_path / "a.onnx")[0])
    with pytest.raises(ConfigError, match="no state inputs"):
        DriveNeuralLSTM(onnx_graphs.mlp(tmp_path / "b.onnx")[0])
    with pytest.raises(ConfigError, match=r"takes 6 values a joint, but gets 2.*input_idx \[0\]"):
        DriveNeuralMLP(onnx_graphs.mlp(tmp_path / "c.onnx", (6, 3))[0])
