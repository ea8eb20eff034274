"""Score `actuator_sim fit battery` on logs left out of the fit.

DATA holds the battery logs that docs/reference/accuracy.md lists. The case li_ion gives that preset's figures.
Each case runs the real command, and leaves its parameter file and plot in the output folder.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from from_tests.battery_logs import cases, convert_panasonic, split_lfp


def run_case(output, fitted, left_out, options):
    """Return the command's figures, with its wall-clock and CPU time [s]."""
    command = [sys.executable, "-m", "actuator_sim", "fit", "battery", *fitted, *options, "-o", output, "--force"]
    command += ["--json", *(["--validate", *left_out] if left_out else [])]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {**json.loads(done.stdout), "wall": time.perf_counter() - start, "cpu": cpu}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="folder; its own files there are replaced")
    parser.add_argument("--only", nargs="+", metavar="CASE")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    convert_panasonic(arguments.data, arguments.output)
    split_lfp(arguments.data, arguments.output)
    for name, case in cases(arguments.data, arguments.output).items():
        if arguments.only and name not in arguments.only:
            continue
        figures = run_case(arguments.output / f"{name}.yaml", *case)
        print(f"{name}: {figures['wall']:.1f} s, {figures['cpu']:.1f} s of CPU")
        for role, key in (("left out", "validation_logs"), ("fitted", "logs")):
            for log in figures[key]:
                errors = f"{1000 * log['rms']:6.1f} mV RMS, {1000 * log['rms_without_lag']:6.1f} without lag"
                print(f"  {role:8} {errors}  {Path(log['path']).name}", flush=True)


if __name__ == "__main__":
    main()
