"""`actuator_sim fit servo`: from pendulum logs to a parameter file, a plot and a table of errors."""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator, Sequence
from typing import Any

from actuator_sim.errors import UserError
from actuator_sim.fit import output
from actuator_sim.fit.servo.logs import ServoLog, find_logs, read_logs
from actuator_sim.fit.servo.model import BATTERY, GROUP, ServoModel
from actuator_sim.fit.servo.plot import plot_swings
from actuator_sim.fit.servo.score import Swing, mean_error, swing_pendulums
from actuator_sim.fit.servo.search import DESCENTS, search
from actuator_sim.pipeline.runner import quiet_warp
from actuator_sim.report.output import progress

_LEAST_MOTION = 0.05  # [rad]
# Shares of the motion's standard deviation. Sound logs of two servos leave 5 % in all, and 17 % in the worst log.
_MOST_IN_ALL, _MOST_IN_ONE = 0.125, 0.6
_CAUSES = (
    "Check mass [kg], length [m] and kp, that 0 rad is hanging down, that position and goal have one sign, "
    "and that the servo was under plain proportional control"
)


def fit_servo(arguments: argparse.Namespace) -> None:
    """Fit, write the parameter file and the plot, and print the errors."""
    arguments.logs, arguments.validate = find_logs(arguments.logs), find_logs(arguments.validate)
    output.check_start(arguments)
    started = time.perf_counter()
    logs = read_logs([*arguments.logs, *arguments.validate], arguments.vin)
    fitted = logs[: len(arguments.logs)]
    _refuse_unusable(logs, fitted)

    quiet_warp()
    model = ServoModel(fitted)
    with progress("Fitting the servo", DESCENTS) as step:
        vector = search(model, fitted, step)
    parameters = model.parameters(vector)
    angles = model.zero_angles(vector, logs)
    swings = swing_pendulums(parameters, logs, angles)
    seen, unseen = swings[: len(fitted)], swings[len(fitted) :]
    if misses := list(_misses(seen)):
        output.refuse_poor_fit(arguments, misses, _CAUSES)

    group = parameters["actuators"][GROUP]
    rigs = {log.rig: float(angle) for log, angle in zip(fitted, angles, strict=False)}
    figures: dict[str, Any] = {
        "fit_mae": mean_error(seen),
        "validation_mae": mean_error(unseen) if unseen else None,
        **{key: group["motor"][key] for key in ("kt", "resistance", "armature")},
        "delay": group["input_processors"]["delay"]["time"],
        "supply_resistance": parameters["batteries"][BATTERY]["resistance"],
        "rigs": [dict(zip(("mass", "arm_mass", "length"), rig, strict=True), zero_angle=rigs[rig]) for rig in rigs],
        "logs": [
            {"path": str(swing.log.path), "fitted": swing in seen, "mae": mean_error([swing])} for swing in swings
        ],
        "warnings": [*misses, *_doubts(model, seen, unseen)],
    }
    summary = _summary(figures)
    comment = f"Written by `actuator_sim fit servo`. Give the plant the motor's armature.\n{summary}"
    output.write_results(arguments, parameters, comment, plot_swings(seen, unseen))
    table = [
        f"{log['mae']:.4f} rad  {'fitted  ' if log['fitted'] else 'left out'}  {log['path']}" for log in figures["logs"]
    ]
    output.report(arguments, figures | {"seconds": time.perf_counter() - started}, "\n".join((*table, "", summary)))


def _refuse_unusable(logs: Sequence[ServoLog], fitted: Sequence[ServoLog]) -> None:
    by_motor = {log.motor: log.path for log in logs if log.motor}
    if len(by_motor) > 1:
        examples = ", ".join(f"{motor} ({path})" for motor, path in by_motor.items())
        raise UserError(f"the logs are of different servos: {examples:.600}. Fit one kind at a time")
    if not any(log.enabled.any() and log.position[log.enabled].std() > _LEAST_MOTION for log in fitted):
        raise UserError("the servo hardly moves under power in any log, so there is nothing to fit")


def _doubts(model: ServoModel, seen: Sequence[Swing], unseen: Sequence[Swing]) -> Iterator[str]:
    if not model.firmware.known:
        yield (
            "No preset knows this servo. The fit takes it for a proportional loop on duty and fits its error_gain, "
            "which only logs that reach full duty can tell from the motor's strength."
        )
    if all(swing.log.enabled.all() for swing in seen):
        yield "No fitted log switches the torque off, so kt, resistance and so the current are poorly determined."
    if strangers := [swing.log.path.name for swing in unseen if swing.log.rig not in model.rigs]:
        yield f"No fitted log has the rig of {', '.join(strangers):.200}: it was scored with the mean zero angle."


def _misses(seen: Sequence[Swing]) -> Iterator[str]:
    """Yield a sentence if the model misses the logs as a whole, and one for each log that it misses by far."""
    usual = sum(swing.measured.std() for swing in seen) / len(seen)
    singly = [(swing.log.path, [swing], max(usual, swing.measured.std()), _MOST_IN_ONE) for swing in seen]
    for name, swings, spread, most in [("the logs", seen, usual, _MOST_IN_ALL), *singly]:
        if not (error := mean_error(swings)) < most * spread:  # so that NaN is a miss
            yield f"The model misses {name} by {error:.3f} rad, {100 * error / spread:.0f} % of the motion's spread."


def _summary(figures: dict[str, Any]) -> str:
    scores = f"Mean absolute position error: {figures['fit_mae']:.4f} rad on the fitted logs"
    if figures["validation_mae"] is not None:
        scores += f", {figures['validation_mae']:.4f} rad on those left out"
    lines = [
        f"{scores}.",
        "kt {kt:.4g} N·m/A, resistance {resistance:.4g} Ω, armature {armature:.4g} kg·m²,".format_map(figures),
        f"command delay {1000 * figures['delay']:.0f} ms, supply resistance {figures['supply_resistance']:.3g} Ω.",
        *(
            "{mass:g} kg at {length:g} m: the arm is at {zero_angle:+.4f} rad where the servo reads 0.".format_map(rig)
            for rig in figures["rigs"]
        ),
        *(f"Warning: {warning}" for warning in figures["warnings"]),
    ]
    return "\n".join(lines)
