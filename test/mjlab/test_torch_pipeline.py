"""The pipeline as torch tensors, on the CPU and on CUDA. These tests need torch, but not mjlab."""

import numpy as np
import pytest

from actuator_sim import Pipeline

torch = pytest.importorskip("torch", reason="torch is not installed; .ci/mjlab runs these tests")

from actuator_sim.mjlab.torch_pipeline import TorchPipeline  # noqa: E402

DT, WORLDS, KP = 0.005, 64, "actuators.all.drive.kp"
PARAMETERS = {
    "joints": ["a", "b", "c"],
    "actuators": {"all": {"drive": {"kp": 10}, "motor": {"kt": 1.0, "resistance": 0.5}}},
    "batteries": {"main": {"preset": "li_ion", "series_cells": 6}},
}


@pytest.fixture
def torch_cuda(cuda):
    if not torch.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    return "cuda:0"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("torch_cuda")


def build(device):
    return TorchPipeline(Pipeline.from_parameters(PARAMETERS, WORLDS, device), DT)


def test_ticks_changes_and_resets_give_what_a_pipeline_gives_on_the_host(device):
    tensors, plain = build(device), Pipeline.from_parameters(PARAMETERS, WORLDS, "cpu")
    ids, gains = torch.tensor([5, 2], device=device), np.full((WORLDS, 3), 10.0)
    gains[[5, 2], 1] = 15, 20
    tensors.set(KP, torch.tensor([[15.0], [20.0]], device=device), ids, slots=[1])
    plain.set(KP, gains)
    for tick, target in enumerate(np.random.default_rng(0).uniform(-0.3, 0.3, (20, WORLDS, 3))):
        if tick == 10:
            tensors.reset(ids)
            plain.reset(np.isin(np.arange(WORLDS), [5, 2]))
        tensors.inputs["target_position"].copy_(torch.from_numpy(target))
        plain.inputs.target_position[:] = target
        tensors.tick()
        tensors.finish_step(DT)
        plain.step(DT)
    for name, values in tensors.outputs.items():
        np.testing.assert_allclose(values.cpu(), getattr(plain.outputs, name), rtol=1e-4, atol=1e-4, err_msg=name)
    assert tensors.get(KP).tolist() == gains.tolist() and (tensors.default(KP) == 10).all()


@pytest.mark.parametrize("own_stream", [False, True])
def test_a_tick_keeps_its_place_in_torchs_stream_and_the_host_does_not_wait(torch_cuda, own_stream):
    tensors = build(torch_cuda)
    target, effort = tensors.inputs["target_position"], tensors.outputs["effort"]

    def step(value):
        target.fill_(value)
        tensors.tick()
        tensors.finish_step(DT)
        return effort.clone()

    with torch.cuda.stream(torch.cuda.Stream() if own_stream else torch.cuda.current_stream()):
        torch.cuda._sleep(1)
        warm_up = [step(0.0) for _ in range(4)]  # loading a kernel or growing a pool may wait for the GPU
        del warm_up
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)  # clock cycles: the GPU is a second behind, so a tick out of order reads 0
        asleep = torch.cuda.current_stream().record_event()
        efforts = [step(value) for value in (0.1, 0.2, 0.3)]
        assert not asleep.query()
    torch.cuda.synchronize()
    np.testing.assert_allclose([one.mean().item() for one in efforts], [1, 2, 3], rtol=1e-4)
