"""One set-up for the tests of training, so that they share its kernels, and a seeded motion for it."""

import numpy as np
import warp as wp
from setups import HEAT, ON_CELLS, vary

from actuator_sim import Pipeline
from actuator_sim.config.load import load

WORLDS, DT = 5, 0.002
MOTION = ("position", "velocity", "target_position")
ROBOT = vary(
    ON_CELLS,
    {"g.input_processors.delay.time": 0.004, "g.drive.type": "pid", "g.drive.ki": 5, "main.capacity_ah": 0.1},
    **{f"g.motor.{key}": value for key, value in HEAT.items()},
)
RESISTANCE = "batteries.main.resistance"


def builder(place):
    """Return what builds `ROBOT`, with changes, on "cpu" or "cuda", or on the CPU with a GPU's copies ("staged")."""

    def build(changes=None, worlds=WORLDS, **options):
        device, staged = "cuda" if place == "cuda" else "cpu", place == "staged"
        return Pipeline(load(vary(ROBOT, changes)), worlds, device, staged=staged, statistics=True, **options)

    return build


def motion(tick, worlds=WORLDS):
    return dict(zip(MOTION, np.random.default_rng(tick).normal(0, 1, (3, worlds, 2)).astype(np.float32), strict=True))


def step(pipe, tick):
    """Run a tick on the host's arrays, and return its efforts and voltages."""
    for name, values in motion(tick, pipe.worlds).items():
        getattr(pipe.inputs, name)[:] = values
    pipe.step(DT)
    return np.hstack([pipe.outputs.effort, pipe.outputs.voltage])


def launch(pipe, tick, run=None):
    """Likewise on the device's arrays, by `launch` or by ``run``."""
    for name, values in motion(tick, pipe.worlds).items():
        getattr(pipe.device_inputs, name).assign(values)
    run() if run else pipe.launch(DT)
    return np.hstack([pipe.device_outputs.effort.numpy(), pipe.device_outputs.voltage.numpy()])


def graph_of(pipe, ticks=1):
    """Return a call that replays a caller's graph of some ticks."""
    with wp.ScopedCapture(device=pipe.device) as capture:
        for _ in range(ticks):
            pipe.launch(DT)
    return lambda: wp.capture_launch(capture.graph)
