"""The neural drives against their published references, float64 NumPy and newton 1.9."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import warp as wp

pytest.importorskip("onnx")

import onnx_graphs
from actuators.rig import bools, indices, reals, tick, world_of

from actuator_sim import ConfigError, Pipeline
from actuator_sim.actuators import Actuator, Builder, DriveNeuralGRU, DriveNeuralLSTM, DriveNeuralMLP
from actuator_sim.config.load import load

DT, SIZE = 0.005, 3
ORDER = indices(np.arange(SIZE))
SCALES = {"pos_scale": 2.0, "vel_scale": 0.3, "effort_scale": 6.0}
COLUMNS = ("velocity_error", "position", "load", "position_error", "target_velocity", "velocity", "target_position")
MANUAL = Path(__file__).resolve().parents[3] / "docs/models/neural-drives.md"


def network(kind, folder, lags=(0, 1, 3)):
    """Return a file with metadata, and the whole drive in float64: from samples (steps, 5, slots) to efforts."""
    path, metadata = folder / f"{kind}.onnx", onnx_graphs.gru_metadata(COLUMNS, DT, ["load"])
    if kind == "MLP":
        metadata = {**SCALES, "input_idx": list(lags), "input_order": "vel_pos"}
        path, reference = onnx_graphs.mlp(path, (2 * len(lags), 20, 20), metadata=metadata)
    else:
        path, reference = (
            onnx_graphs.lstm(path, 8, SCALES) if kind == "LSTM" else onnx_graphs.gru(path, 7, metadata=metadata)
        )

    def drive(samples):
        state, efforts, padded = None, [], np.concatenate((np.zeros((3, *samples.shape[1:])), samples))
        for step, (q, v, goal, speed, extra) in enumerate(samples):
            if kind == "GRU":
                mean, std = (list(table.values()) for table in metadata["normalization"]["inputs"].values())
                x = (np.array([speed - v, q, extra, goal - q, speed, v, goal]).T - mean) / std
            elif kind == "MLP":
                past = padded[3 + step - np.array(lags)]
                x = np.concatenate((0.3 * past[:, 1], 2 * (past[:, 2] - past[:, 0]))).T
            else:
                x = np.array([2 * (goal - q), 0.3 * v]).T
            y, state = reference(x, state)
            efforts.append(6 * y + 0.4 * (kind == "GRU"))
        return np.array(efforts)

    return path, drive


def drive_of(kind, path, **parameters):
    return {"MLP": DriveNeuralMLP, "LSTM": DriveNeuralLSTM, "GRU": DriveNeuralGRU}[kind](path, **parameters)


def random_samples(steps, size=SIZE):
    return np.random.default_rng(steps).normal(size=(steps, 5, size)).astype(np.float32).astype(float)


def io_of(sample, grad=False):
    io = world_of(sample.shape[1], ff=7.0)
    io.joint_q, io.joint_qd, io.joint_target_q, io.joint_target_qd, io.load = (reals(row, grad=grad) for row in sample)
    io.joint_f = reals(np.zeros(sample.shape[1]), grad=grad)
    return io


def run(actuator, samples, states=None):
    states, efforts = states or [actuator.state(), actuator.state()], []
    for io in map(io_of, samples):
        actuator.step(io, io, *states, DT)
        states.reverse()
        efforts.append(io.joint_f.numpy().copy())
    return np.array(efforts)


KINDS = pytest.mark.parametrize("kind", ["MLP", "LSTM", "GRU"])


@pytest.mark.parametrize("ticks", [1, 5])
@pytest.mark.parametrize("name", ["unitree_go1", "anydrive_v3_lstm"])
def test_the_manuals_yaml_reproduces_the_published_networks(shared_data, tmp_path, name, ticks):
    (text,) = (block for block in re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL) if name in block)
    (tmp_path / "robot.yaml").write_text(text)
    shutil.copy(shared_data / "actuator_nets" / f"{name}.onnx", tmp_path)
    pipe = Pipeline.from_yaml(tmp_path / "robot.yaml", device="cpu")
    for q, v, goal, expected in np.loadtxt(shared_data / "actuator_nets" / f"{name}.csv", delimiter=",", skiprows=1):
        for held in range(ticks):  # what the joint does between samples is not seen
            effort = tick(pipe, DT / ticks, position=q + held, velocity=v - held, target_position=goal)
            np.testing.assert_allclose(effort, expected, rtol=0, atol=1e-4)
    assert pipe.captured


@KINDS
def test_metadata_is_honoured_and_the_feedforward_ignored(tmp_path, kind):
    path, reference = network(kind, tmp_path)
    samples = random_samples(50)
    np.testing.assert_allclose(run(Actuator(ORDER, drive_of(kind, path)), samples), reference(samples), atol=2e-5)


@pytest.mark.parametrize("implicit", [False, True])
@KINDS
def test_a_thousand_steps_agree_with_newton(tmp_path, kind, implicit):
    newton = pytest.importorskip("newton")
    pytest.importorskip("warp_nn")
    path, _ = network(kind, tmp_path, (0,) if implicit else (0, 1, 3))
    theirs = newton.actuators.Actuator(ORDER, getattr(newton.actuators, f"ActuatorControlNeural{kind}")(path))
    ours, samples = Actuator(ORDER, drive_of(kind, path)), random_samples(1000)
    explicit = run(ours, samples)
    if implicit:
        # Links so light that the bound on positive slopes acts on many steps.
        builder, parent, joints = newton.ModelBuilder(), -1, []
        for axis in np.eye(SIZE):
            link = builder.add_link(mass=0.05, inertia=wp.mat33(np.eye(3) * 1e-3), com=wp.vec3(0.01, 0.0, 0.0))
            joints.append(builder.add_joint_revolute(parent, link, axis=wp.vec3(axis), armature=1e-3))
            parent = link
        builder.add_articulation(joints)
        model = builder.finalize("cpu")
        response = newton.actuators.JointSpaceResponse(model)
        response.refresh(model.state())
        for actuator in (ours, theirs):
            actuator.set_effort_mode_implicit(response)
    efforts = run(ours, samples)
    # Near that bound the solve multiplies float32 rounding by ten.
    np.testing.assert_allclose(efforts, run(theirs, samples), rtol=1e-4, atol=3e-4 if implicit else 2e-5)
    assert (np.abs(efforts - explicit).max() > 1) == implicit


@pytest.mark.parametrize(("kind", "ratio"), [("MLP", 1), ("LSTM", 1), ("GRU", 1), ("GRU", 3), ("GRU", 0.5)])
def test_gradients_over_a_rollout_match_float64_differences(tmp_path, kind, ratio):
    path, reference = network(kind, tmp_path)
    actuator = Actuator(
        ORDER, drive_of(kind, path, sample_time=ratio * DT if kind == "GRU" else None), requires_grad=True
    )
    samples, steps = random_samples(7), np.arange(7)
    seeds, worlds = np.random.default_rng(1).normal(size=(7, SIZE)), [io_of(sample, grad=True) for sample in samples]
    states = [actuator.state() for _ in range(8)]
    with wp.Tape() as tape:
        for step, io in enumerate(worlds):
            actuator.step(io, io, states[step], states[step + 1], DT)
    tape.backward(grads={io.joint_f: reals(seed) for io, seed in zip(worlds, seeds, strict=True)})
    # Which step's inputs each sample takes, and which sample each step shows.
    taken, shown = (steps[::ratio], steps // ratio) if ratio >= 1 else (steps.repeat(2)[1:], 2 * steps)
    expected = np.zeros_like(samples)
    for place in np.ndindex(7, 5):
        nudge = np.zeros_like(samples)
        nudge[place] = 1e-6
        change = reference((samples + nudge)[taken]) - reference((samples - nudge)[taken])
        expected[place] = (seeds * change[shown]).sum(axis=0) / 2e-6
    names = ("joint_q", "joint_qd", "joint_target_q", "joint_target_qd", "load")
    found = [[getattr(io, name).grad.numpy() for name in names] for io in worlds]
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5)
    assert np.abs(expected).max() > 0.5


def test_state_is_visible_and_resets_by_slot(tmp_path):
    samples = random_samples(2)
    mlp, lstm = (Actuator(ORDER, drive_of(kind, network(kind, tmp_path)[0])) for kind in ("MLP", "LSTM"))
    run(mlp, samples, states := [mlp.state(), mlp.state()])
    history = states[0].drive_state
    np.testing.assert_array_equal(history.vel_history.numpy(), [*samples[::-1, 1], [0] * 3, [0] * 3])
    np.testing.assert_allclose(history.pos_error_history.numpy()[0], samples[1, 2] - samples[1, 0], rtol=1e-6)
    assert not hasattr(history, "hidden")
    fresh = run(lstm, samples, states := [lstm.state(), lstm.state()])
    states[0].reset(bools(False, True, False))
    for view in (states[0].drive_state.hidden, states[0].drive_state.cell):
        assert view.shape == (1, SIZE, 8) and view.numpy().any(axis=(0, 2)).tolist() == [True, False, True]
    assert (run(lstm, samples, states) == fresh).all(axis=0).tolist() == [False, True, False]


def test_the_drives_own_methods_give_the_effort_and_its_tangent(tmp_path):
    path, reference = network("GRU", tmp_path)
    drive, samples, forces = DriveNeuralGRU(path), random_samples(2), reals(np.zeros(SIZE))
    drive.finalize(forces.device, SIZE)
    states, (first, second) = [drive.state(SIZE, "cpu") for _ in range(2)], map(io_of, samples)
    arrays = [[io.joint_q, io.joint_qd, io.joint_target_q, io.joint_target_qd] for io in (first, second)]
    with pytest.raises(ValueError, match="needs the custom input load"):
        drive.compute(*arrays[0], None, *[ORDER] * 4, forces, states[0], DT)
    drive.compute(*arrays[0], None, *[ORDER] * 4, forces, states[0], DT, custom_inputs={"load": first.load})
    drive.update_state(*states)
    drive.prepare_implicit(*arrays[1], *[ORDER] * 4, states[1], DT, custom_inputs={"load": second.load})
    nudges = 1e-6 * np.eye(10).reshape(10, 2, 5, 1)[5:7]
    slopes = [(reference(samples + nudge) - reference(samples - nudge))[1] / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(forces.numpy(), reference(samples)[0], atol=1e-5)
    np.testing.assert_allclose(
        drive.bind_params().numpy().T, [reference(samples)[1], *slopes, *samples[1, :2]], atol=1e-5
    )


def test_a_missing_custom_input_is_never_taken_for_zero(tmp_path):
    actuator, io = Actuator(ORDER, DriveNeuralGRU(network("GRU", tmp_path)[0])), world_of(SIZE)
    with pytest.raises((AttributeError, ValueError), match="load"):
        actuator.step(io, io, actuator.state(), actuator.state(), DT)


def test_groups_with_different_networks_share_a_pipeline(tmp_path):
    (gru, by_gru), (lstm, by_lstm), samples = network("GRU", tmp_path), network("LSTM", tmp_path), random_samples(20)
    groups = {
        "one": {"joints": ["a", "c"], "drive": {"type": "neural_gru", "model_path": gru}},
        "two": {"joints": ["b"], "drive": {"type": "neural_lstm", "model_path": lstm}},
    }
    config = load({"joints": ["a", "b", "c"], "actuators": groups})
    assert [line.split(":")[0] for line in config.warnings()] == ["actuators.two.drive.sample_time"]
    pipe, expected = Pipeline(config, 2, "cpu"), np.where([True, False, True], by_gru(samples), by_lstm(samples))
    for (q, v, goal, speed, extra), wanted in zip(samples, expected, strict=True):
        pipe.custom_inputs["load"][:] = extra
        effort = tick(pipe, DT, position=q, velocity=v, target_position=goal, target_velocity=speed)
        np.testing.assert_allclose(effort, [wanted] * 2, atol=2e-5)


def test_parameters_override_metadata_and_can_wire_any_history(tmp_path):
    weights = np.array([1.0, -2.0, 3.0, 0.5])
    path = onnx_graphs.linear(tmp_path / "a.onnx", weights, {"input_idx": [0], "input_order": "vel_pos", **SCALES})
    wiring = {"input_columns": ["target_position", "velocity"], "input_idx": [2, 0], "input_layout": "by_lag"}
    scaling = {"pos_scale": -1, "input_mean": [0.1, 0.2], "input_std": [2, 4], "effort_offset": 5}
    samples = random_samples(10)
    raw = np.pad(samples[:, [2, 1]], ((2, 0), (0, 0), (0, 0))).swapaxes(1, 2)
    columns = (raw * [-1, 0.3] - [0.1, 0.2]) / [2, 4]
    expected = 6 * np.concatenate((columns[:-2], columns[2:]), axis=2) @ weights + 5
    np.testing.assert_allclose(
        run(Actuator(ORDER, DriveNeuralMLP(path, **wiring, **scaling)), samples), expected, atol=1e-5
    )


def test_the_builder_merges_slots_of_one_file(tmp_path):
    builder, paths = Builder(), [Path(onnx_graphs.mlp(tmp_path / name)[0]) for name in ("a.onnx", "b.onnx")]
    for joint in range(3):
        builder.add_actuator(DriveNeuralMLP, joint, model_path=paths[joint % 2])
    assert [actuator.num_actuators for actuator in builder.finalize("cpu").actuators] == [2, 1]


@pytest.mark.parametrize(
    ("kind", "given", "metadata", "message"),
    [
        ("MLP", {"pos_scale": 0}, None, "pos_scale: must not be 0"),
        ("MLP", {"sample_time": 0}, None, "sample_time: 0 is not allowed"),
        ("MLP", {"input_idx": []}, None, "input_idx: must list at least one"),
        ("MLP", {"input_columns": []}, None, "input_columns: .* one or more"),
        ("MLP", {"input_columns": ["postion", "velocity"]}, None, "Did you mean 'position'"),
        ("MLP", {"input_columns": ["velocity", "velocity"]}, None, "each once"),
        ("MLP", {"input_columns": ["position", "velocity"], "input_order": "pos_vel"}, None, "contradicts"),
        ("MLP", {"input_std": [1]}, None, "input_std: has 1 values"),
        ("MLP", {"custom_inputs": ["load"]}, None, "custom_inputs: .* at most one of input_columns"),
        ("MLP", {}, {"input_idx": [-1]}, "input_idx: .*from the model's metadata"),
        ("MLP", {}, {"vel_scale": float("nan")}, "vel_scale: nan .*from the model's metadata"),
        ("GRU", {}, {"input_columns": 3}, "input_columns: 3 is not allowed"),
        ("GRU", {}, {"normalization": {"inputs": []}}, r"normalization\.inputs\.mean\.position_error is missing"),
    ],
)
def test_bad_parameters_and_metadata_are_named(tmp_path, kind, given, metadata, message):
    path, _ = getattr(onnx_graphs, kind.lower())(tmp_path / "a.onnx", metadata=metadata)
    with pytest.raises(ConfigError, match=message):
        drive_of(kind, path, **given)
