"""Times one step of the neural drives and of newton 1.9's neural controls, on the same ONNX files and inputs.

    python benchmarks/neural.py [--joints 12] [--worlds 1 1024] [--device cpu] [--implicit]

The networks have random weights and the sizes in their names; the first is as large as the published Go1 network. Each
runs on every step. A step zeroes the output and runs the actuator; a captured graph holds two, since states alternate.
Newton's implicit MLP takes no history, so with --implicit the MLPs have two inputs.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import timing
import warp as wp
from from_tests import onnx_graphs
from linkage import build_model
from newton import actuators as theirs

from actuator_sim import actuators as ours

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


def main() -> None:
    parser = timing.command_line(__doc__)
    parser.add_argument("--joints", type=int, default=12)
    parser.add_argument("--worlds", type=int, nargs="+", default=[1, 1024])
    parser.add_argument("--implicit", action="store_true")
    options = timing.start(parser)
    timing.print_headings("Worlds", "Network", "Launch", *timing.PAIR_HEADINGS, "Largest difference N·m")
    with tempfile.TemporaryDirectory() as folder:
        for worlds in options.worlds:
            compare(build_model(options.joints, worlds), Path(folder), options.implicit)


if __name__ == "__main__":
    main()
