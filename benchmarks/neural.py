"""Times one step of the neural drives, of newton 1.9's neural controls and of onnxruntime, on the same ONNX files.

    python benchmarks/neural.py [--joints 12] [--worlds 1 1024] [--device cpu] [--implicit] [--other-sizes]

The networks have random weights and the sizes in their names; the first is as large as the published Go1 network. Each
runs on every step. A step zeroes the output and runs the actuator; a captured graph holds two, since states alternate.
Newton's implicit MLP takes no history, so with --implicit the MLPs have two inputs.

On the CPU and in explicit mode, a second table has onnxruntime, with a row a joint. It runs the bare network on inputs
that are ready, while ours also keep the history or state and scale the inputs, and `Pipeline.step` runs the rest of a
tick. Each has one thread. --other-sizes gives only that table, for networks that the code was not tuned on.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
import timing
import warp as wp
from from_tests import onnx_graphs
from linkage import build_model
from newton import actuators as theirs

from actuator_sim import Pipeline
from actuator_sim import actuators as ours
from actuator_sim.pipeline.runner import capture

DT = 0.005


def networks(folder: Path, lags: list[int]) -> dict[str, tuple[str, str]]:
    """Return each network's kind and file."""
    mlp = partial(onnx_graphs.mlp, metadata={"input_idx": lags})
    gru = partial(onnx_graphs.gru, metadata=onnx_graphs.gru_metadata(("position_error", "velocity"), DT))
    return {
        "MLP 32×2, softsign": ("MLP", mlp(folder / "a.onnx", (2 * len(lags), 32, 32), "Softsign")[0]),
        "MLP 128×3, ReLU": ("MLP", mlp(folder / "b.onnx", (2 * len(lags), 128, 128, 128), "Relu")[0]),
        "LSTM 8": ("LSTM", onnx_graphs.lstm(folder / "c.onnx", 8)[0]),
        "LSTM 64": ("LSTM", onnx_graphs.lstm(folder / "d.onnx", 64)[0]),
        "GRU 32×2": ("GRU", gru(folder / "e.onnx", hidden=32)[0]),
    }


def other_networks(folder: Path) -> dict[str, tuple[str, str]]:
    """Return the same for other widths, most of which fill no whole number of SIMD registers."""
    mlp = partial(onnx_graphs.mlp, metadata={"input_idx": [0, 1, 2]})
    return {
        "MLP 50×2, tanh": ("MLP", mlp(folder / "f.onnx", (6, 50, 50), "Tanh")[0]),
        "MLP 256, 100, ReLU": ("MLP", mlp(folder / "g.onnx", (6, 256, 100), "Relu")[0]),
        "LSTM 20": ("LSTM", onnx_graphs.lstm(folder / "h.onnx", 20)[0]),
        "GRU 100": ("GRU", onnx_graphs.gru(folder / "i.onnx", hidden=100, layers=1)[0]),
    }


def build_steps(actuator: Any, state: Any, response: Any) -> tuple[Callable[[], None], wp.array]:
    """Return a call that takes two steps, and the array that it writes."""
    zeros = partial(wp.zeros_like, state.joint_q)
    control = SimpleNamespace(joint_target_q=zeros(), joint_target_qd=zeros(), joint_act=zeros(), joint_f=zeros())
    if response is not None:
        actuator.set_effort_mode_implicit(response)
    states = actuator.state(), actuator.state()

    def two_steps() -> None:
        for current, following in (states, states[::-1]):
            control.joint_f.zero_()
            actuator.step(state, control, current, following, DT)

    two_steps()
    return two_steps, control.joint_f


def compare(model: Any, folder: Path, implicit: bool) -> None:
    """Print two rows of the table for each network."""
    state, random, response = model.state(), np.random.default_rng(0), None
    for array in (state.joint_q, state.joint_qd):
        array.assign(random.normal(0, 0.5, len(array)).astype(np.float32))
    if implicit:
        response = theirs.JointSpaceResponse(model)
        response.refresh(state)
    indices = wp.array(np.arange(model.joint_dof_count), dtype=wp.uint32, device=model.device)
    for name, (kind, path) in networks(folder, [0] if implicit else [0, 1, 2]).items():
        actuators = (
            ours.Actuator(indices, getattr(ours, f"DriveNeural{kind}")(path)),
            theirs.Actuator(indices, getattr(theirs, f"ActuatorControlNeural{kind}")(path)),
        )
        steps, outputs = zip(*(build_steps(actuator, state, response) for actuator in actuators), strict=True)
        gap = np.abs(outputs[0].numpy() - outputs[1].numpy()).max()
        for launch in timing.LAUNCHES:
            times = timing.time_in_turn([[step] for step in steps], launch, steps=2)
            timing.print_row(model.world_count, name, launch, *timing.pair_cells(*times), f"{gap:.0e}")


def onnxruntime_step(path: str, rows: int) -> timing.Call:
    """Return a call that runs the file on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session, random = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]), np.random.default_rng(0)
    shapes = {one.name: [rows if size == "batch" else size for size in one.shape] for one in session.get_inputs()}
    inputs = {name: random.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    return partial(session.run, [one.name for one in session.get_outputs()], inputs)


def compare_with_onnxruntime(joints: int, worlds: int, name: str, kind: str, path: str) -> None:
    """Print a row of the second table."""
    rows = joints * worlds
    position, velocity = np.random.default_rng(0).normal(0, 0.5, (2, worlds, joints)).astype(np.float32)
    state = SimpleNamespace(joint_q=wp.array(position.ravel()), joint_qd=wp.array(velocity.ravel()))
    actuator = ours.Actuator(wp.array(np.arange(rows), dtype=wp.uint32), getattr(ours, f"DriveNeural{kind}")(path))
    drive = {"type": f"neural_{kind.lower()}", "model_path": path, "sample_time": DT}
    parameters = {"joints": [f"joint{n}" for n in range(joints)], "actuators": {"all": {"drive": drive}}}
    pipe = Pipeline.from_parameters(parameters, worlds, "cpu", statistics=False)
    pipe.inputs.position[:], pipe.inputs.velocity[:], pipe.inputs.target_position[:] = position, velocity, 0
    captured = capture(build_steps(actuator, state, None)[0], wp.get_device())
    contenders = [[captured], [partial(pipe.step, DT)] * 2, [onnxruntime_step(path, rows)] * 2]
    *own, peer = timing.time_in_turn(contenders, "eager", steps=2)
    timing.print_row(worlds, name, *map(timing.spread, (*own, peer, *(timing.ratios(peer, one) for one in own))))


def main() -> None:
    parser = timing.command_line(__doc__)
    parser.add_argument("--joints", type=int, default=12)
    parser.add_argument("--worlds", type=int, nargs="+", default=[1, 1024])
    parser.add_argument("--implicit", action="store_true")
    parser.add_argument("--other-sizes", action="store_true")
    options = timing.start(parser)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if not options.other_sizes:
            timing.print_headings("Worlds", "Network", "Launch", *timing.PAIR_HEADINGS, "Largest difference N·m")
            for worlds in options.worlds:
                compare(build_model(options.joints, worlds), folder, options.implicit)
            print()
        if options.implicit or not wp.get_device().is_cpu:
            return
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # or a large pipeline would take more threads
        steps = ("Actuator.step, captured", "Pipeline.step")
        headings = [f"{name} µs" for name in (*steps, "onnxruntime")] + [f"onnxruntime / {name}" for name in steps]
        timing.print_headings("Worlds", "Network", *headings)
        files = other_networks(folder) if options.other_sizes else networks(folder, [0, 1, 2])
        for worlds in options.worlds:
            for name, (kind, path) in files.items():
                compare_with_onnxruntime(options.joints, worlds, name, kind, path)


if __name__ == "__main__":
    main()
