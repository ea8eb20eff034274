"""Small parameter sets for tests. Sets of one shape share their compiled kernel."""

import copy

import pytest
import yaml

from actuator_sim.config.keys import flatten, nest
from actuator_sim.config.presets import preset_names

IDEAL = {"joints": ["a", "b"], "actuators": {"g": {"drive": {"kp": 10}}}}
POWERED = {
    "joints": ["a", "b"],
    "actuators": {
        "g": {
            "drive": {"kp": 10},
            "clamping": {"current_duty": {"max_current": 0}},
            "motor": {"kt": 0.5, "resistance": 1.0},
        }
    },
    "batteries": {"main": {"type": "constant_resistance", "nominal_voltage": 24, "resistance": 0.2}},
}
CELLS = {
    "type": "equivalent_circuit",
    "capacity_ah": 10,
    "ocv_voltage": [3.0, 4.0],
    "series_cells": 6,
    "resistance": 0.01,
}
ON_CELLS = {**POWERED, "batteries": {"main": CELLS}}
BATTERY_ONLY = {"batteries": {"main": CELLS}}
BASE = {"left": ["a"], "right": ["b"], "wheel_radius": 0.1, "wheel_separation": 0.4}
MOTOR = {"kt": 0.5, "resistance": 1}
HEAT = {"winding_thermal_resistance": 2, "winding_time_constant": 20, "max_temperature": 120}


def vary(base, changes=None, **top):
    """Return ``base`` with dotted keys changed. ``g.`` is short for the group, ``main.`` for the battery."""
    flat = flatten(copy.deepcopy(base))
    for key, value in {**(changes or {}), **top}.items():
        prefix = {"g": "actuators.", "main": "batteries."}.get(key.partition(".")[0], "")
        flat[prefix + key] = value
    return nest({key: value for key, value in flat.items() if value is not None})


DELAYED_PID = vary(ON_CELLS, {"g.input_processors.delay.time": 0.003, "g.drive.type": "pid", "g.drive.ki": 5})
CROSSED = {
    "joints": [f"{side}{number}" for number in range(3) for side in "xyz"],
    "actuators": {
        "x": {"joints": ["x*"], "battery": "left", "drive": {"kp": 10}, "motor": MOTOR},
        "y": {"joints": ["y*"], "battery": "right", "drive": {"kp": 20}, "motor": MOTOR},
        "z": {"joints": ["z*"], "battery": "left", "drive": {"kp": 2, "output_space": "duty"}, "motor": MOTOR},
    },
    "batteries": {"left": CELLS, "spare": {"type": "constant_resistance", "nominal_voltage": 9}, "right": CELLS},
}


def every_part(folder):
    """Return a set-up with each built-in part, in several groups and on several batteries."""
    pytest.importorskip("onnx", reason="onnx is not installed")
    import onnx_graphs

    processors = {"delay": {"time": 0.01}, "random_delay": {"max_delay": 2}, "sensor_delay": {"delay_steps": 1}}
    processors |= {"backlash": {"backlash_joint": 0}, "encoder": {"output_joint": 0}, "noise": {"seed": 1}}
    processors["quantization"] = {"resolution": 0.01, "velocity_window": 0.01}
    clamps = {"max_effort": {"max_effort": 1}, "dc_motor": {"max_motor_effort": 1}, "current_duty": {"max_current": 1}}
    clamps["position_based"] = {"lookup_positions": [0, 1], "lookup_efforts": [1, 2]}
    groups = {
        "all": {"input_processors": processors, "drive": {"type": "pid"}, "clamping": clamps, "motor": MOTOR | HEAT},
        "implicit": {"effort_mode": "implicit", "inertia": 1, "clamping": clamps, "motor": MOTOR},
        "servo": {"preset": "sts3215"},
        "wheel": {"preset": "robstride_rs02", "drive": {"type": "velocity", "ki": 1}, "motor": {"viscous_drag": 0.01}},
    }
    for name in ("mlp", "lstm", "gru"):
        metadata = (
            {"metadata": onnx_graphs.gru_metadata(["position_error", "velocity"], 0.001)} if name == "gru" else {}
        )
        getattr(onnx_graphs, name)(folder / f"{name}.onnx", **metadata)
        groups[name] = {"drive": {"type": f"neural_{name}", "model_path": str(folder / f"{name}.onnx")}}
    for name, group in groups.items():
        group.update(joints=[f"{name}*"], **({"battery": "plain"} if "motor" in group or "preset" in group else {}))
    batteries = {
        "plain": POWERED["batteries"]["main"],
        "cells": CELLS,
        "full": {"preset": preset_names("batteries")[0]},
    }
    joints = [f"{name}{number}" for name in groups for number in range(2)]
    return {"joints": joints, "actuators": groups, "batteries": batteries}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def write_parameters(path, parameters, section="/**"):
    """Write a parameter file from a mapping, or from text as it is."""
    text = (
        parameters
        if isinstance(parameters, str)
        else yaml.dump({section: {"ros__parameters": parameters}}, Dumper=_Dumper)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
