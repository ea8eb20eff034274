"""Run every speed benchmark, one after the other. Nothing else should be running.

python benchmarks/run.py           # the CPU: about 20 minutes
python benchmarks/run.py --cuda    # a GPU: the tests on CUDA, then each benchmark beside newton on the same card
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIBRARY = ["pipeline.py", "components.py", "implicit.py", "neural.py", "gradients.py"]
EVERYTHING_ON = (
    "--joints 29 --nodes ours --sim-time --publishers 3 -p effort_array_topic:=efforts"
    " -p actuators.all.motor.winding_thermal_resistance:=2.0 -p actuators.all.motor.winding_time_constant:=40.0"
    " -p actuators.all.friction.friction_base:=0.1 -p actuators.all.friction.inertia:=0.01"
)
NODE = ["--joints 6 12 29 256 --rounds 5", "--joints 12 29 --highest-rate --rounds 1 --nodes plain ours", EVERYTHING_ON]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cuda", action="store_true")
    if parser.parse_args().cuda:
        # The tests take the GPU where there is one, and compare it with the CPU.
        jobs = ["-m pytest", *(f"benchmarks/{name} --device cuda" for name in LIBRARY)]
    else:
        jobs = [f"benchmarks/{name}" for name in (*(f"round_trip.py {o}" for o in NODE), *LIBRARY, "offline.py")]
    failed = []
    for job in jobs:
        print(f"\n## python {job}\n", flush=True)
        if subprocess.run([sys.executable, *job.split()], cwd=ROOT, check=False).returncode:
            failed.append(job)
    for job in failed:
        print(f"failed: python {job}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
