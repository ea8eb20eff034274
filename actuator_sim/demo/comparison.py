"""The demo: one run of plant, controller and node for each pack, recorded, summarised and plotted."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from actuator_sim.config.load import load_given
from actuator_sim.config.ros_yaml import NODE_NAME, gather
from actuator_sim.demo import gait, summary
from actuator_sim.demo.processes import Children, isolate
from actuator_sim.demo.recorder import Recorder
from actuator_sim.errors import ConfigError, UserError
from actuator_sim.loop.topics import BATTERY_STATE, COMMANDS, EFFORTS, LIMITS
from actuator_sim.offline.bag_writer import BagWriter
from actuator_sim.plant.model import load_model
from actuator_sim.plant.robot import Robot
from actuator_sim.report.output import unused_path
from actuator_sim.ros.session import session

_START_TIME = 180.0
"""Seconds allowed for the processes to start and find each other. The node's first start compiles its kernels."""
_STALL_TIME = 20.0


def compare(model: Path, packs: Mapping[str, Sequence[Path]], *, viewer: bool) -> dict[str, Any]:
    """Run ``model`` on each pack, which is a list of parameter files, and return the summary that it also saves."""
    loaded = load_model(model, period=0.001, floating_base=True)
    joints = loaded.joints
    gait.Squats(joints)
    for name, files in packs.items():
        _check(name, files, joints)
    for note in Robot(loaded, 0.001, height=0).notes:
        print(f"Note from `actuator_sim plant`: {note}", file=sys.stderr)
    domain = isolate(os.environ)
    folder = unused_path(Path("actuator_sim_demo"))
    folder.mkdir()
    print(f"Running MuJoCo, a controller and the node on ROS domain {domain}, on this machine only.", file=sys.stderr)
    runs, results = {}, {}
    for name, files in packs.items():
        started = time.monotonic()
        recording, start = _record(name, model, files, folder / "logs" / name, viewer=viewer)
        wall_time = time.monotonic() - started
        with BagWriter(folder / name) as bag:
            in_order = sorted((stamp, topic) for topic in recording for stamp in recording[topic])
            for stamp, topic in in_order:
                bag.write(f"/{name}/{topic}", summary.TOPICS[topic].type, stamp, recording[topic][stamp])
        headroom = summary.replay_headroom(folder / name, files, f"/{name}/{NODE_NAME}")
        runs[name] = summary.read_run(recording, start, joints, headroom, summary.read_traces(folder / name, name))
        results[name] = {**summary.figures(runs[name]), "wall_time": wall_time, "bag": str(folder / name)}
    summary.plot(folder / "demo.png", runs)
    result = {"duration": gait.DURATION, "packs": results, "plot": str(folder / "demo.png")}
    (folder / "summary.json").write_text(json.dumps(result, indent=2) + "\n", "utf-8")
    return result


def _check(name: str, files: Sequence[Path], joints: Sequence[str]) -> None:
    """Check the parameters as the node will read them, so that a problem shows before anything starts."""
    given = gather(files, f"/{name}/{NODE_NAME}")
    config = load_given(given)
    settings, problems = config.settings, []
    if odd := sorted(set(settings.joints) ^ set(joints)):
        problems.append(f"joints: must be the model's, {', '.join(joints)}. These are in only one: {', '.join(odd)}")
    if len(config.batteries) != 1:
        problems.append(f"batteries: the demo needs exactly one, not {len(config.batteries)}")
    if (settings.tick, settings.effort_source, settings.effort_output) != ("state", "model", "total"):
        problems.append("the demo is the in-the-loop set-up: leave out tick, effort_source and effort_output")
    if settings.passes_through:
        problems.append("the demo's robot takes efforts: leave out command_output")
    if problems:
        raise ConfigError(*problems, source=given.source)


def _record(
    name: str, model: Path, files: Sequence[Path], logs: Path, *, viewer: bool
) -> tuple[dict[str, dict[int, bytes]], int]:
    """Run the routine once in the namespace ``name``. Return each topic's messages by stamp, and the first stamp."""
    ros = ["--ros-args", "-r", f"__ns:=/{name}"]
    parameters = [word for file in files for word in ("--params-file", str(file))]
    plant = ["plant", str(model.resolve()), "--floating-base", "--hold"]
    plant += [f"--pose={pattern}={share * gait.FIRST_BEND}" for pattern, share in gait.LEG.items()]
    plant += ["--viewer"] if viewer else ["--speed=0"]
    logs.mkdir(parents=True)
    bar = tqdm(
        desc=f"{name:>7} pack",
        total=gait.DURATION,
        bar_format="{desc} {bar:30} {n:.1f}/{total:.1f} s{postfix}",
        postfix="starting",
        mininterval=0.1 if sys.stderr.isatty() else 2.0,
        miniters=0,
    )
    with bar, Children(logs) as children, session("recorder", ros[1:]) as node:
        recorder = Recorder(node)
        # Timeouts run on simulated time, so a busy machine trips none. The plot wants the battery of every tick.
        children.start(
            "node", "actuator_sim.ros.main", [*ros, *parameters, "-p", "use_sim_time:=true", "-p", "battery_rate:=0"]
        )
        children.start("plant", "actuator_sim", [*plant, *ros])
        children.start("controller", "actuator_sim", ["controller", "--listeners=3", *ros])
        start = _await_start(recorder, children, logs)
        end = start + round(gait.DURATION * 1e9)
        reached, deadline = start, time.monotonic() + _STALL_TIME
        while reached < end:
            _listen(recorder, children)
            slowest = min(summary.TOPICS.keys() - {LIMITS.public.name}, key=recorder.latest)
            if recorder.latest(slowest) > reached:
                reached, deadline = min(recorder.latest(slowest), end), time.monotonic() + _STALL_TIME
            elif time.monotonic() > deadline:
                raise UserError(f"nothing has come on {slowest} for {_STALL_TIME:g} s. The logs are in {logs}")
            battery = summary.decode(
                BATTERY_STATE.name, recorder.messages[BATTERY_STATE.name][recorder.latest(BATTERY_STATE.name)]
            )
            bar.set_postfix_str(f"bus {battery.voltage:4.1f} V", refresh=False)
            bar.update((reached - start) / 1e9 - bar.n)
    limits = recorder.messages[LIMITS.public.name]  # sent on change, so the last before the start still holds
    limits[start] = limits[max((stamp for stamp in limits if stamp <= start), default=min(limits))]
    return {
        topic: {stamp: data for stamp, data in sorted(messages.items()) if start <= stamp <= end}
        for topic, messages in recorder.messages.items()
    }, start


def _listen(recorder: Recorder, children: Children) -> None:
    time.sleep(0.05)
    recorder.collect()
    children.check()


def _await_start(recorder: Recorder, children: Children, logs: Path) -> int:
    """Return the stamp of the first effort, on which the plant lets the robot go.

    The recorder is the last of the controller's three listeners, and joins only when it hears every other topic.
    So the routine cannot start until all of it will be recorded, however long discovery takes.
    """
    deadline = time.monotonic() + _START_TIME

    def listen(awaited: str) -> None:
        _listen(recorder, children)
        if time.monotonic() > deadline:
            raise UserError(f"no {awaited} after {_START_TIME:g} s. The logs are in {logs}")

    for topics in ([topic for topic in summary.TOPICS if topic != COMMANDS.name], [COMMANDS.name]):
        for topic in topics:
            recorder.subscribe(summary.TOPICS[topic])
        while silent := [topic for topic in topics if not recorder.messages[topic]]:
            listen(f"message on {', '.join(silent)}")
    efforts = recorder.messages[EFFORTS.name]

    def pushes(stamp: int) -> bool:
        return bool(summary.decode(EFFORTS.name, efforts[stamp]).effort.any())

    while not pushes(recorder.latest(EFFORTS.name)):
        listen("effort from the node")
    return next(filter(pushes, efforts))
