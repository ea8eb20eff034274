"""Run every speed benchmark, one after the other. Nothing else should be running.

python benchmarks/run.py           # the CPU: about 75 minutes, of which the soak takes 30
python benchmarks/run.py --cuda    # a GPU: the tests on CUDA, then each benchmark beside newton on the same card
"""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIBRARY = ["pipeline.py", "pipeline.py --power-stage", "components.py", "implicit.py", "neural.py", "gradients.py"]
CLOSED_LOOP = ["closed_loop.py", "pipeline.py --training"]
OFFLINE = ["offline.py --seconds 30", "messages.py"]
NODE = [
    "--joints 6 12 29 256 --rounds 5 --nodes echo plain tuned ours spin spin-echo",
    "--joints 12 29 --highest-rate --rounds 1 --nodes plain ours",
    "--joints 29 --rounds 5 --nodes ours full",
    "--joints 12 --rounds 5 --nodes ours stage pass",
    "--joints 12 --cold --nodes ours",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cuda", action="store_true")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version, to compare lockstep with")
    options = parser.parse_args()
    against = f"--against {shlex.quote(str(options.against.resolve()))}" if options.against else ""
    if options.cuda:
        # The tests take the GPU where there is one, and compare it with the CPU.
        jobs = ["-m pytest", *(f"benchmarks/{name} --device cuda" for name in (*LIBRARY, *CLOSED_LOOP))]
    else:
        of_node = [*(f"round_trip.py {own}" for own in NODE), "chores.py"]
        of_node += [f"lockstep.py --rounds 5 {own}{against}" for own in ("", "--spin ")]
        soak = "soak.py" + " --priority realtime --udp" * (os.geteuid() == 0)  # which tells the machine's stalls apart
        jobs = [f"benchmarks/{name}" for name in (*of_node, *LIBRARY, *OFFLINE, *CLOSED_LOOP, soak)]
    failed = []
    for job in jobs:
        print(f"\n## python {job}\n", flush=True)
        if subprocess.run([sys.executable, *shlex.split(job)], cwd=ROOT, check=False).returncode:
            failed.append(job)
    for job in failed:
        print(f"failed: python {job}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
