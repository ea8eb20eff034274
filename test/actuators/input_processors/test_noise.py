import numpy as np
from actuators.rig import pipeline_of, probe, tick
from scipy import stats

from actuator_sim.actuators import InputProcessorNoise


def record(seed=0, kp=1.0, kd=0.0, **more):
    keys = {"position_deviation": 0.5, "velocity_deviation": 3, "seed": seed, **more}
    rig = probe((InputProcessorNoise, keys), size=100, kp=kp, kd=kd)
    return np.array([rig.step() for _ in range(200)])


def test_the_noise_is_gaussian_and_independent():
    position, velocity = record(), record(kp=0, kd=1)
    assert stats.kstest(position.ravel() / 0.5, "norm").pvalue > 0.01
    assert stats.kstest(velocity.ravel() / 3, "norm").pvalue > 0.01
    for other in (velocity, np.roll(position, 1, axis=0), np.roll(position, 1, axis=1), record(seed=1)):
        assert abs(np.corrcoef(position.ravel(), other.ravel())[0, 1]) < 4 / np.sqrt(position.size)


def test_joints_that_name_one_stream_draw_alike():
    noise = record(noise_joint=7)
    assert (noise == record()[:, 7:8]).all()


def test_a_world_repeats_after_a_reset_whatever_the_others_do():
    blocks = {"noise": {"position_deviation": 1, "seed": 5}}
    pipe, lone = pipeline_of(blocks, worlds=2), pipeline_of(blocks)
    first = np.array([tick(pipe) for _ in range(10)])
    assert np.array_equal(first[:, :1], [tick(lone) for _ in range(10)])
    assert len(np.unique(first)) == first.size
    pipe.reset([False, True])
    second = np.array([tick(pipe) for _ in range(10)])
    assert (second[:, 1] == first[:, 1]).all() and (second[:, 0] != first[:, 0]).all()


def test_two_blocks_with_one_seed_are_independent():
    rig = probe(*[(InputProcessorNoise, {"position_deviation": 1})] * 2, size=100)
    assert abs(np.std([rig.step() for _ in range(100)]) - np.sqrt(2)) < 0.05
