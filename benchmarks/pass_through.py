"""How closely a robot on its bench supply, behind the pass-through, follows the same robot on the emulated pack.

Each robot runs its own drives at 1 kHz in MuJoCo. A gap is the worst joint's RMS difference from the robot on the pack.

  scripts/run dev python benchmarks/pass_through.py arm so101_new_calib.urdf --cases 12
  scripts/run dev python benchmarks/pass_through.py base --cases 6

The cases are drawn from --seed: the pack, the payload or slope, the rates, the latency, and the job.
"""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
from pathlib import Path

import from_tests
import numpy as np

from actuator_sim.pipeline.runner import quiet_warp

sys.path += from_tests.__path__  # the rig imports its neighbours
from pass_through_rig import BASE, LoopLink, body, example, pick_and_place, rms, three_ways


def _row(label: str, robots: list, link: LoopLink, quantity: str, scale: float) -> None:
    weak, *others = robots
    without, behind = (scale * rms(getattr(weak, quantity), getattr(other, quantity)).max() for other in others)
    emulated, true = (pipe.statistics.total.read("battery")["charge"].item() for pipe in (link.rig.pipe, weak.pipe))
    note = ", and it trips" if weak.pipe.outputs.trips.any() else ""
    print(f"| {label}{note} | {without:.3f} | {behind:.3f} | {100 * (emulated / true - 1):+.1f} |", flush=True)


def _timing(random: np.random.Generator, rate: int) -> dict[str, int]:
    return {"latency": int(random.integers(6)), "phase": int(random.integers(1000 // rate))}


def arm(model: Path, random: np.random.Generator, options: argparse.Namespace) -> None:
    """Pick and place with noiseless 12-bit encoders, and velocities estimated from them."""
    rate, payload, speed = options.rate or random.choice([50, 100, 200]), random.uniform(0, 0.4), random.uniform(0.7, 2)
    pack = {"main.nominal_voltage": random.uniform(5, 7), "main.resistance": random.uniform(0.05, 0.3)}
    kp, timing = int(random.choice([16, 32])), _timing(random, rate)
    told = timing["latency"] * 1e-3 * (not options.untold)
    changes = {**pack, "actuators.servos.drive.kp": kp, "rate": int(rate), "command_latency": told}
    parameters, job = example("pass_through.yaml", **changes), pick_and_place(speed)
    scene = {"payload": {"gripper": payload}, "pose": dict(zip(parameters["joints"], job(0), strict=True))}
    link = LoopLink(parameters, resolution=math.tau / 4096)
    robots = three_ways(lambda: body(model, parameters, **scene), parameters, job, 9 / speed, link, **timing)
    label = "{:.1f} V, {:.2f} Ω".format(*pack.values())
    label += f", {payload:.2f} kg, kp {kp}, speed {speed:.1f}, {rate} Hz, {timing['latency']} ms"
    _row(label, robots, link, "positions", math.degrees(1))


def base(model: Path, random: np.random.Generator, options: argparse.Namespace) -> None:
    """Speed up, turn, drive on and stop."""
    rate, slope, top = options.rate or random.choice([25, 50, 100]), random.uniform(0, 8), random.uniform(14, 17)
    charge, timing = random.uniform(0.1, 0.6), _timing(random, rate)
    told = timing["latency"] * 1e-3 * (not options.untold)
    changes = {"main.initial_state_of_charge": charge, "rate": int(rate), "command_latency": told}
    parameters, sides = example("pass_through_base.yaml", **changes), ([0, 1, 1, 0.5, 1, 0], [0, 1, 1, 1, 1, 0])

    def job(time: float) -> list[float]:
        return [top * np.interp(time, [0, 1.5, 3, 4, 5, 6.5], side) for side in sides]

    link = LoopLink(parameters, reports_effort=not options.no_effort)
    robots = three_ways(lambda: body(model, parameters, slope=slope), parameters, job, 7, link, **timing)
    label = f"{charge:.0%}, {slope:.1f}°, {top / 10:.2f} m/s, {rate} Hz, {timing['latency']} ms"
    _row(label, robots, link, "velocities", 0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("robot", choices=["arm", "base"])
    parser.add_argument("model", nargs="?", type=Path, help="for the arm: the SO-101's URDF")
    parser.add_argument("--cases", type=int, default=6, help="default: 6")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("--rate", type=int, help="Hz of the states and commands, which divides 1000; default: drawn")
    parser.add_argument("--untold", action="store_true", help="leave command_latency at 0")
    parser.add_argument("--no-effort", action="store_true", help="the base reports no effort")
    options = parser.parse_args()
    if options.robot == "arm" and not options.model:
        parser.error("the arm needs its URDF")
    quiet_warp()
    measure, unit = (arm, "degrees") if options.robot == "arm" else (base, "m/s")
    print(f"| Case | Gap without [{unit}] | Gap with | Error of the charge [%] |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        (cart := Path(folder, "base.xml")).write_text(BASE)
        for case in range(options.cases):
            measure(options.model or cart, np.random.default_rng([options.seed, case]), options)


if __name__ == "__main__":
    main()
