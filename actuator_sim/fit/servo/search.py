"""Finds the servo whose pendulum follows the logs best, with SciPy's bounded least squares from several starts.

Sticking and slipping make the error rough and give it many local minima. So the slopes are taken over wide steps,
which see the trend and not the roughness, and starts compete in rounds. The loss is close to the absolute error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares

from actuator_sim.fit.servo.logs import ServoLog
from actuator_sim.fit.servo.model import FRICTION, RATE, Array, ServoModel
from actuator_sim.fit.servo.simulation import HORIZON, PendulumSimulation

_DRAWS, _FIRST_STARTS, _SECOND_STARTS = 128, 4, 8
DESCENTS = _FIRST_STARTS + _SECOND_STARTS + 2
_PULL = 1e-5  # what an unknown one scale from its rest value costs, as mean error [rad]


def search(model: ServoModel, logs: Sequence[ServoLog], progress: Callable[[str], None], seed: int = 0) -> Array:
    """Return the best vector of the model's unknowns. ``progress`` is called `DESCENTS` times."""
    coarse, fine = PendulumSimulation(model, logs, HORIZON), PendulumSimulation(model, logs, 1 / RATE)
    random = np.random.default_rng(seed)
    low, high = np.array([unknown.usual for unknown in model.unknowns.values()]).T

    def draw(count: int) -> Array:
        return np.array(random.uniform(low, high, (count, len(low))))

    def best(simulation: PendulumSimulation, starts: Array, iterations: int, width: float, softness: float) -> Array:
        results: list[tuple[float, Array]] = []
        for start in starts:
            results.append(_descend(model, simulation, start, iterations, width, softness))
            progress(f"{min(error for error, _ in results):.4f} rad")
        return min(results, key=lambda result: result[0])[1]

    # First the motor, whose size is unknown.
    draws = draw(_DRAWS)
    errors = np.concatenate([abs(coarse.errors(some)).mean(axis=1) for some in np.split(draws, 8)])
    vector = best(coarse, draws[errors.argsort()[:_FIRST_STARTS]], 20, 0.1, 0.05)

    # Then friction and the zero angles, which trade against each other.
    starts = np.where([name in FRICTION for name in model.unknowns], draw(_SECOND_STARTS), vector)
    angles = slice(-len(model.rigs), None)
    starts[:, angles] = vector[angles].mean() + random.uniform(-0.02, 0.02, starts[:, angles].shape)
    starts[0] = vector
    vector = best(coarse, starts, 12, 0.1, 0.02)
    vector = best(coarse, vector[None], 20, 0.05, 0.01)
    return best(fine, vector[None], 6, 0.05, 0.01)


def _descend(
    model: ServoModel, simulation: PendulumSimulation, start: Array, iterations: int, width: float, softness: float
) -> tuple[float, Array]:
    """Return the mean absolute error [rad] and the vector that a descent from ``start`` reaches.

    ``width`` is the step of the slopes, in scales. Errors under ``softness`` [rad] count by their square.
    """
    unknowns = list(model.unknowns.values())
    low, high, scale = np.array([unknown[:3] for unknown in unknowns]).T
    rest = np.array([unknown.rest or 0.0 for unknown in unknowns]) / scale
    samples = len(simulation.measured)
    pull = np.array([unknown.rest is not None for unknown in unknowns]) * np.sqrt(2 * _PULL * softness * samples)

    @lru_cache(maxsize=1)  # the slopes are taken where the residuals just were
    def errors(*x: float) -> Array:
        return simulation.errors(np.array([x]) * scale)

    def residuals(x: Array) -> Array:
        return np.append(errors(*x), pull * (x - rest))

    def slopes(x: Array) -> Array:
        nudged = simulation.errors((x + width * np.eye(len(x))) * scale)
        return np.vstack(((nudged - errors(*x)).T / width, np.diag(pull)))

    def loss(squares: Array) -> Array:
        """SciPy's soft_l1 for the errors, less its curvature, which makes outliers flatten the steps."""
        root = np.sqrt(1 + squares)
        rho = np.array([2 * (root - 1), 1 / root, 0 * root])
        rho[0, samples:], rho[1, samples:] = squares[samples:], 1.0
        return rho

    inside = np.clip(start, low + 0.05 * scale, high - 0.05 * scale) / scale
    bounds = (low / scale, high / scale)
    found = least_squares(
        residuals, inside, slopes, bounds, loss=loss, f_scale=softness, max_nfev=iterations, ftol=1e-4
    )
    return float(abs(found.fun[:samples]).mean()), found.x * scale
