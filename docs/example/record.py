"""Writes a bag of arm.urdf picking and placing for 30 s, in place of a real robot's: python record.py FOLDER"""

import sys
from pathlib import Path

import mujoco
import numpy as np

from actuator_sim.loop.wire import JointStateWriter
from actuator_sim.offline.bag_writer import BagWriter

RATE, SECONDS, MOVE = 50, 30, 1.0  # Hz; s; s from one pose to the next
POSES = np.array([[0.0, 0.1, -0.4], [0.0, 1.3, -1.0], [1.8, 1.3, -1.0], [1.8, 0.2, -0.2], [0.9, 1.2, -1.6]])  # rad
START = 1_700_000_000 * 10**9  # ns

if (folder := Path(sys.argv[1])).exists():
    sys.exit(f"{folder} exists already")
model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("arm.urdf")))
data = mujoco.MjData(model)
state = JointStateWriter(["waist", "shoulder", "elbow"], ("position", "velocity", "effort"))
with BagWriter(folder) as bag:
    for tick in range(RATE * SECONDS + 1):
        move, share = divmod(tick / RATE / MOVE, 1)
        first = POSES[int(move) % len(POSES)]
        way = POSES[int(move + 1) % len(POSES)] - first
        data.qpos = first + way * (share - np.sin(2 * np.pi * share) / (2 * np.pi))
        data.qvel = way * (1 - np.cos(2 * np.pi * share)) / MOVE
        data.qacc = way * 2 * np.pi * np.sin(2 * np.pi * share) / MOVE**2
        mujoco.mj_inverse(model, data)
        state.position[:], state.velocity[:], state.effort[:] = data.qpos, data.qvel, data.qfrc_inverse
        stamp = START + tick * 10**9 // RATE
        bag.write("/joint_states", "sensor_msgs/msg/JointState", stamp, state.message(stamp))
print(f"Wrote {SECONDS} s to {folder}")
