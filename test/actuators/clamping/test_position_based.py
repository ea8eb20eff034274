import numpy as np
import pytest
from actuators.rig import clamped, indices, reals

from actuator_sim.actuators import ClampingPositionBased


def table(positions, efforts):
    return {"lookup_positions": positions, "lookup_efforts": efforts}


@pytest.mark.parametrize(
    "points",
    [([-1, 0, 0.5, 3], [2, 9, 0, 4]), ([1], [3]), ([-1, 1, 1, 2], [1, 2, 6, 3])],
    ids=["slopes", "one", "step"],
)
def test_the_limit_is_linear_between_points_and_flat_outside(points):
    effort, q = np.random.default_rng(0).uniform(-8, 8, (2, 300))
    limit = np.interp(q, *points)
    result = clamped(ClampingPositionBased, table(*points), effort, q=q)
    np.testing.assert_allclose(result, np.clip(effort, -limit, limit), atol=1e-5)


def test_crowded_and_repeated_knots_are_found_to_the_last_bit():
    random = np.random.default_rng(1)
    knots = np.sort(np.float32([*random.uniform(-3, 3, 50), *random.uniform(1, 1.001, 50), 2, 2, -4, -4]))
    efforts = random.uniform(1, 9, len(knots))
    q = np.concatenate([knots, np.nextafter(knots, np.float32(9)), np.nextafter(knots, np.float32(-9)), [-1e30, 1e30]])
    result = clamped(ClampingPositionBased, table(knots, efforts), 10, q=q)
    np.testing.assert_allclose(result, np.interp(q, knots, efforts), atol=1e-5)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        table([], []),
        table([0, 1], [1]),
        table([1, 0], [1, 1]),
        table([0], [-1]),
        {**table([0], [1]), "lookup_table_path": "x"},
    ],
    ids=str,
)
def test_bad_tables_are_refused(arguments):
    with pytest.raises(ValueError, match="lookup_"):
        ClampingPositionBased.resolve_arguments(arguments)


def test_one_table_serves_arrays_of_any_length():
    clamp = ClampingPositionBased(**table([0, 10], [0, 10]))
    for size in (4, 8, 2):
        order, q, result = indices(np.arange(size)), reals(np.arange(8)), reals([-1] * 8)
        clamp.modify_forces(reals([20] * 8)[:size], result[:size], q, q, order, order)
        assert result.numpy().tolist() == [*range(size), *[-1] * (8 - size)]
