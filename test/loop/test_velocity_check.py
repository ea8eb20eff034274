import math

import numpy as np
import pytest

from actuator_sim.loop.velocity_check import contradicted


def motion(rate, seconds=4.0):
    """A slow wheel, a fast one in reverse, a slow swing and a gait."""
    times = np.arange(round(rate * seconds)) / rate
    time, pace, size = times[:, None], np.array([1.5, 12.0]), np.array([1.0, 0.3])
    positions = np.hstack((time * [0.5, -20], size * np.sin(pace * time)))
    return times, positions, np.hstack((np.ones_like(time) * [0.5, -20], size * pace * np.cos(pace * time)))


def wrapped(positions):
    return (positions + math.pi) % math.tau - math.pi


@pytest.mark.parametrize("rate", [50, 1000])
@pytest.mark.parametrize("factor", [0, 0.1, 0.4, -1, 60 / math.tau], ids=["zero", "m/s", "big wheel", "sign", "rpm"])
@pytest.mark.parametrize("reading", [np.asarray, wrapped])
def test_a_velocity_of_another_size_or_sign_is_found(rate, factor, reading):
    times, positions, velocities = motion(rate)
    for wrong in np.eye(4, dtype=bool):
        found = contradicted(times, reading(positions), np.where(wrong, factor * velocities, velocities))
        assert list(found) == list(wrong)


def test_states_at_two_hertz_are_enough_for_a_wheel():
    times, positions, velocities = motion(2, 20)
    assert contradicted(times, positions, 0 * velocities)[:3].all()


@pytest.mark.parametrize("rate", [2, 5, 10, 50, 1000])
@pytest.mark.parametrize("seed", range(5))
def test_a_true_velocity_is_not_convicted_by_noise_counts_lag_or_wrapping(rate, seed):
    random = np.random.default_rng(seed)
    times, positions, velocities = motion(rate, random.uniform(1, 20))
    late = round(0.03 * rate)
    velocities = np.vstack((velocities[:1].repeat(late, 0), velocities[: len(times) - late]))
    velocities = velocities + random.normal(0, 0.2, velocities.shape)
    count = random.choice([0.0015, 0.07])
    positions = count * np.rint((positions + random.normal(0, 0.003, positions.shape)) / count)
    positions[random.random(positions.shape) < 0.01] = math.nan
    assert not contradicted(times + random.uniform(0, 0.2 / rate, len(times)), wrapped(positions), velocities).any()


def test_jitter_a_leap_and_a_missing_encoder_are_no_evidence():
    times, random = np.arange(500) / 100, np.random.default_rng(0)
    positions = np.stack((0.07 * random.integers(0, 2, 500), random.normal(0, 0.01, 500), times > 2, 0 * times), 1)
    assert not contradicted(times, positions, np.ones((500, 1)) * [0, 0, 0, 5]).any()
    assert not contradicted(times[:1], positions[:1], positions[:1]).any()
