"""Each neural drive in a real node process, against its network in float64 NumPy."""

import numpy as np
import pytest

pytest.importorskip("onnx")

import onnx_graphs

DT = 0.005
JOINTS = ("mlp", "lstm", "gru")


def test_the_node_answers_with_each_networks_effort(start_node, tmp_path):
    """The files are named relative to the parameter file. Each state is one sample later than the last."""
    metadata = onnx_graphs.gru_metadata(("position_error", "velocity"), DT)
    mlp = onnx_graphs.mlp(tmp_path / "mlp.onnx", (4, 8), metadata={"input_idx": [0, 1]})[1]
    lstm = onnx_graphs.lstm(tmp_path / "lstm.onnx")[1]
    gru = onnx_graphs.gru(tmp_path / "gru.onnx", metadata=metadata)[1]
    groups = {
        name: {
            "joints": [name],
            "drive": {"type": f"neural_{name}", "model_path": f"../{name}.onnx", "sample_time": DT},
        }
        for name in JOINTS
    }
    parameters = {"joints": list(JOINTS), "rate": 200, "command_timeout": 0, "state_timeout": 0, "actuators": groups}
    node = start_node(parameters).connect(JOINTS)
    goal, samples = 0.3, np.random.default_rng(0).uniform(-1, 1, (20, 2, 3))
    assert node.tick(JOINTS, *samples[0].tolist(), dt=DT) == [0, 0, 0]  # no command yet
    node.command(JOINTS, [goal] * 3)
    # The command has a topic of its own, so it may take effect a few states late.
    first = node.until(lambda: np.trim_zeros(node.tick(JOINTS, *samples[0].tolist(), dt=DT)))
    efforts = [first, *(node.tick(JOINTS, *sample.tolist(), dt=DT) for sample in samples[1:])]

    mean, std = (list(table.values()) for table in metadata["normalization"]["inputs"].values())
    last, cells, hidden = np.zeros(2), None, None
    for (position, velocity), effort in zip(samples, efforts, strict=True):
        columns = np.stack([goal - position, velocity], 1)
        by_mlp, _ = mlp(np.stack([columns[0], last], 1).reshape(1, 4), None)
        by_lstm, cells = lstm(columns[1:2], cells)
        by_gru, hidden = gru((columns[2:] - mean) / std, hidden)
        last = columns[0]
        np.testing.assert_allclose(effort, [*by_mlp, *by_lstm, *(6 * by_gru + 0.4)], atol=1e-4)  # float32 rounding
    assert "Traceback" not in node.log
