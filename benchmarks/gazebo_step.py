"""What the Gazebo system adds to a step of real Gazebo, on the example robots. It needs `gz` on PATH.

A figure is the CPU time of Gazebo's stepping thread, over 5,000 steps of 1 ms. Each run is a process of its own.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from timing import print_headings, print_row, spread, take_turns

sys.path.append(str(Path(__file__).parents[1] / "test"))
from gazebo_rig import Gazebo, World


def step_time(robot: str, mode: str | None) -> float:
    """Return a step's time [µs], with the system in this mode or without it."""
    with tempfile.TemporaryDirectory() as folder:
        world = World("rover.sdf", Path(folder), every=1000)
        if robot == "rover":
            model = world.rover(robot, "0 0 0.1 0 0 0", 0)
        else:
            model = world.include("arm.sdf" if mode == "efforts" else "arm_bounds.sdf", robot, "0 0 0 0 0 0")
        for plugin in model.findall("plugin"):
            if plugin.find("mode") is not None and mode:
                plugin.find("mode").text = mode
            elif plugin.find("mode") is not None or "JointStatePublisher" in plugin.get("name"):
                model.remove(plugin)
        with closing(Gazebo(world, options=["-r", "--iterations", "6000"])) as gazebo:
            gazebo.end()
            cpu = gazebo.motion(robot, since=1)["cpu"]
    return float(cpu[-1] - cpu[0]) / 5000 * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print_headings("µs a step", "Gazebo alone", "added by bounds", "added by efforts")
    for robot in ("rover", "arm"):
        alone, *others = take_turns([partial(step_time, robot, mode) for mode in (None, "bounds", "efforts")], rounds)
        added = ([one - base for one, base in zip(times, alone, strict=True)] for times in others)
        print_row(robot, spread(alone), *map(spread, added))


if __name__ == "__main__":
    main()
