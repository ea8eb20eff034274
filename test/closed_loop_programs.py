"""Starts the programs of closed_loop.launch.py where there is no ``ros2 launch``. It takes the same ``NAME:=VALUE``."""

import signal
import subprocess
import sys
import time
from pathlib import Path

OVERRIDES = Path(__file__).parents[1] / "config/overrides/closed_loop.yaml"
NAMES = ["--ros-args", "-r", "__ns:=/sim", "-r", "/clock:=/sim/clock", "-r", "/diagnostics:=/sim/diagnostics"]


def commands(model, params_file, controller=None, duration=None, bag=None, set=""):
    changes = [f"--set={text}" for text in set.split()]
    files = ["--params-file", params_file, "--params-file", OVERRIDES]
    yield ["actuator_sim.ros.main", *changes, *NAMES, *files, "-p", "use_sim_time:=true"]
    yield ["actuator_sim", "plant", model, f"--params={params_file}", *changes, *NAMES]
    if controller:
        options = [f"--duration={duration}"] * bool(duration) + [f"--output={bag}"] * bool(bag)
        yield ["actuator_sim", "controller", controller, *options, *NAMES]


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    given = dict(word.split(":=") for word in sys.argv[1:])
    processes = [subprocess.Popen([sys.executable, "-m", *words]) for words in commands(**given)]
    try:
        while all(process.poll() is None for process in processes):
            time.sleep(0.1)
        return int(any(process.returncode for process in processes))
    except KeyboardInterrupt:
        return 0
    finally:
        for process in processes:
            process.terminate()
            process.wait()


if __name__ == "__main__":
    sys.exit(main())
