"""A level arm with a wheel beside it, and a cart that stands free, for closed-loop tests. Both have the same joints."""

import json

import numpy as np
import yaml

G, MASS, LENGTH, KP, KT, WINDING = 9.81, 1.0, 0.2, 20.0, 0.5, 1.0
HOLDING = MASS * G * LENGTH

ARM = f"""<mujoco><worldbody>
  <body name="disc" pos="0 1 0"><joint name="wheel" armature="0.01"/><geom size="0.05" mass="1" contype="0"/></body>
  <body name="arm"><joint name="shoulder" axis="0 1 0" armature="0.01"/>
    <geom pos="{LENGTH} 0 0" size="0.02" mass="{MASS}" contype="0"/><site name="tip" pos="{2 * LENGTH} 0 0"/>
  </body>
</worldbody></mujoco>"""
CART = """<mujoco><worldbody><body name="cart" pos="0 0 0.1"><freejoint/><geom type="box" size="0.1 0.1 0.1" mass="4"/>
  <body pos="0 0 0.15"><joint name="wheel" armature="0.01"/><geom size="0.02" mass="0.5" contype="0" conaffinity="0"/></body>
  <body pos="0 0 0.15"><joint name="shoulder" armature="0.01"/><geom size="0.02" mass="0.5" contype="0" conaffinity="0"/></body>
</body></worldbody></mujoco>"""  # fmt: skip  # noqa: E501
PARAMETERS = {
    "joints": ["shoulder", "wheel"],
    "rate": 500,
    "actuators": {
        "all": {
            "drive": {"type": "pd", "kp": KP, "kd": 1},
            "motor": {"kt": KT, "resistance": WINDING},
            "driver": {"undervoltage": 3},
        }
    },
    "batteries": {
        "main": {"type": "equivalent_circuit", "capacity_ah": 1, "ocv_voltage": [10, 14], "resistance": 0.1},
    },
}


def write(folder, model=ARM, **more):
    """Return the paths of a parameter file and a model."""
    given = {key: value for key, value in (PARAMETERS | more).items() if value}
    given = json.loads(json.dumps(given))  # nothing is shared, since ROS takes no YAML aliases
    (folder / "robot.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": given}}))
    (folder / "robot.xml").write_text(model)
    return folder / "robot.yaml", folder / "robot.xml"


class Hold:
    period = 0.02

    def __init__(self, robot):
        self.targets = np.zeros((robot.worlds, len(robot.joint_names)))

    def __call__(self, state):
        return self.targets


class Wave(Hold):
    """Fast enough that a low pack limits it, and it reacts to the state."""

    def __call__(self, state):
        return 1.5 * np.sin(12 * state.time) - 0.1 * state.position
