"""The tests of `launch` and of changes in some worlds, on a GPU. These skip without one."""

import gc

import numpy as np
import pytest
import warp as wp
from training_rig import DT, MOTION, builder, launch, motion, step

from .test_device_launch import *  # noqa: F403
from .test_some_worlds import *  # noqa: F403


@pytest.fixture(autouse=True)
def build(cuda):
    with wp.ScopedDevice("cpu"):  # so that an array which is made without naming its device is on the wrong one
        yield builder(cuda)


def test_a_large_batch_agrees_with_the_cpu_through_sets_and_resets(build):
    on_gpu, on_cpu, random = build(worlds=4096), builder("cpu")(worlds=4096), np.random.default_rng(0)
    for tick in range(12):
        ids, charges = random.permutation(4096)[:40], random.uniform(0.2, 1, 40)
        for pipe in (on_gpu, on_cpu):
            pipe.reset(wp.array(ids, device=pipe.device))
            pipe.set("initial_state_of_charge", charges, worlds=ids)
        np.testing.assert_allclose(launch(on_gpu, tick), step(on_cpu, tick), rtol=1e-4, atol=1e-3)
    assert on_gpu.summary().means() == pytest.approx(on_cpu.summary().means(), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("way", ["default stream", "own stream", "graph"])
def test_torch_drives_it_on_its_own_streams_and_in_its_own_graph(build, way):
    torch = pytest.importorskip("torch", reason="torch is not installed")
    pipe, stepped = build(), build()
    inputs = {name: wp.to_torch(getattr(pipe.device_inputs, name)) for name in MOTION}
    effort, graph = wp.to_torch(pipe.device_outputs.effort), torch.cuda.CUDAGraph()
    stream = torch.cuda.default_stream() if way == "default stream" else torch.cuda.Stream()
    with torch.cuda.stream(stream), wp.ScopedStream(wp.stream_from_torch(stream)):
        if way == "graph":
            gc.collect()  # no array of an earlier test may be freed inside the capture
            with torch.cuda.graph(graph, stream=stream):
                pipe.launch(DT)
        found = []
        for tick in range(6):
            for name, values in motion(tick).items():
                inputs[name].copy_(torch.from_numpy(values))
            if tick == 4:
                pipe.reset(ids := torch.tensor([1], device="cuda"))
                pipe.set("kp", torch.tensor([3.0], device="cuda"), worlds=ids)
            graph.replay() if way == "graph" else pipe.launch(DT)
            found.append(effort.clone())
    torch.cuda.synchronize()
    for tick, efforts in enumerate(found):
        if tick == 4:
            stepped.reset([1])
            stepped.set("kp", 3, worlds=[1])
        assert np.array_equal(efforts.cpu().numpy(), step(stepped, tick)[:, :2])
    assert pipe.time == pytest.approx(6 * DT)
