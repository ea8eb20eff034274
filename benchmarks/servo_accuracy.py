"""Score `actuator_sim fit servo` on logs left out of the fit, beside BAM fitted on the same logs.

DATA holds sts3032/logs and xl330/logs. The logs of the middle gain are left out. BAM (better-actuator-models, with
optuna, cmaes and wandb) runs if the Python given by --bam-python can import it. Times are CPU seconds of the whole
command. BAM's results are kept in the output folder and reused, since each takes minutes.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from actuator_sim.fit.servo.logs import read_logs
from actuator_sim.fit.servo.score import mean_error, swing_pendulums
from actuator_sim.pipeline.runner import quiet_warp

# BAM has no STS3032. The author of those logs fitted them with its STS3215 firmware law.
BAM_ACTUATORS = {"sts3032": "sts3215", "xl330": "xl330"}
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "WANDB_MODE": "disabled"}
BAM_SCORE = """
import sys, numpy
from bam.logs import Logs
from bam.model import load_model
from bam.simulate import Simulator
batch = Logs(sys.argv[2]).make_batch()
positions = Simulator(load_model(sys.argv[1])).rollout_log(batch, simulate_control=True)[0]
print(numpy.abs(numpy.array(positions) - [entry["position"] for entry in batch["entries"]]).mean())
"""


def run(*command: object) -> tuple[str, float]:
    """Run a command on one thread; return its output and its CPU time [s]."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, env=os.environ | ENVIRONMENT)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{command[:4]} failed:\n{done.stderr[-2000:]}")
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def split(folder: Path) -> dict[str, list[Path]]:
    """Return the logs to fit and those of the middle gain."""
    gains = {path: json.loads(path.read_bytes())["kp"] for path in sorted(folder.glob("*.json"))}
    if len(levels := sorted(set(gains.values()))) < 3:
        sys.exit(f"{folder} needs logs at three gains or more")
    middle = levels[len(levels) // 2]
    return {
        "fit": [path for path, gain in gains.items() if gain != middle],
        "validation": [path for path, gain in gains.items() if gain == middle],
    }


def fit_bam(
    python: str, servo: str, logs: dict[str, list[Path]], model: str, trials: int, folder: Path
) -> dict[str, Any]:
    """Fit one of BAM's models with its own commands, and score it with its own simulator."""
    result, parameters = folder / "result.json", folder / "parameters.json"
    if not result.exists():
        for role, paths in logs.items():
            for name in (f"raw_{role}", role):
                (folder / name).mkdir(parents=True, exist_ok=True)
            for path in paths:
                shutil.copyfile(path, folder / f"raw_{role}" / path.name)
            run(python, "-m", "bam.process", "--raw", folder / f"raw_{role}", "--logdir", folder / role)
        options = ("--actuator", BAM_ACTUATORS[servo], "--model", model, "--trials", trials, "--output", parameters)
        _, seconds = run(python, "-m", "bam.fit", "--logdir", folder / "fit", *options)
        scores = {f"{role}_mae": float(run(python, "-c", BAM_SCORE, parameters, folder / role)[0]) for role in logs}
        result.write_text(json.dumps({**scores, "cpu": seconds}))
    return dict(json.loads(result.read_bytes()))


def fit_ours(servo: str, logs: dict[str, list[Path]], out: Path) -> dict[str, Any]:
    """Run the real command, which writes SERVO.yaml and SERVO.png."""
    command = (sys.executable, "-m", "actuator_sim", "fit", "servo", *logs["fit"], "--validate", *logs["validation"])
    text, seconds = run(*command, "-o", out / f"{servo}.yaml", "--force", "--json")
    return {**json.loads(text), "cpu": seconds}


def other_loops(servo: str, logs: list[Path], figures: dict[str, Any], out: Path) -> dict[str, float]:
    """Return the written file's error [rad] on ``logs`` in loops unlike the one that it was fitted for."""
    quiet_warp()
    parameters = yaml.safe_load((out / f"{servo}.yaml").read_bytes())["/**"]["ros__parameters"]
    angles = {(rig["mass"], rig["arm_mass"], rig["length"]): rig["zero_angle"] for rig in figures["rigs"]}
    read = read_logs(logs)
    zeros = np.array([angles[log.rig] for log in read])
    return {
        f"{rate} Hz, {late} ticks late": mean_error(swing_pendulums(parameters, read, zeros, rate, late))
        for rate, late in ((1000, 0), (1000, 3), (500, 0), (200, 0))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="folder for parameter files, plots and results"
    )
    parser.add_argument("--bam-python", default=sys.executable, help="a Python that has BAM, which needs 3.12")
    parser.add_argument("--bam-models", nargs="*", default=["m4", "m5", "m6"], help="name one twice for a second run")
    parser.add_argument("--bam-trials", type=int, default=10_000, help="BAM's own default is 100,000")
    arguments = parser.parse_args()
    out = arguments.output
    out.mkdir(parents=True, exist_ok=True)
    has_bam = subprocess.run([arguments.bam_python, "-c", "import bam.model"], capture_output=True).returncode == 0
    if not has_bam:
        print(f"{arguments.bam_python} cannot import BAM, so its side is left out.")
    for servo in BAM_ACTUATORS:
        logs = split(arguments.data / servo / "logs")
        rows = {"actuator_sim": fit_ours(servo, logs, out)}
        for number, model in enumerate(arguments.bam_models if has_bam else ()):
            attempt = arguments.bam_models[: number + 1].count(model)
            folder = out / f"bam_{servo}_{model}_{arguments.bam_trials}_run{attempt}"
            rows[f"BAM {model}, run {attempt}"] = fit_bam(
                arguments.bam_python, servo, logs, model, arguments.bam_trials, folder
            )
        print(f"\n{servo}: {len(logs['fit'])} logs fitted, {len(logs['validation'])} left out")
        print(f"{'':24}{'fitted, rad':>14}{'left out, rad':>16}{'CPU, s':>10}")
        for name, row in rows.items():
            print(f"{name:24}{row['fit_mae']:14.4f}{row['validation_mae']:16.4f}{row['cpu']:10.1f}")
        for name, error in other_loops(servo, logs["validation"], rows["actuator_sim"], out).items():
            print(f"{'  ' + name:38}{error:16.4f}")


if __name__ == "__main__":
    main()
