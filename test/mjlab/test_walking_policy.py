"""A Go1 policy that was trained elsewhere, on the pack of the shared data."""

from types import SimpleNamespace

import pytest

pytest.importorskip("mjlab.actuator", reason="mjlab is not installed; .ci/mjlab runs these tests")
pytest.importorskip("onnxruntime", reason="onnxruntime is not installed")

import mujoco
import torch
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg
from mjlab.envs.mdp.actions import JointPositionActionCfg
from mjlab.scene import SceneCfg
from mjlab.sim import MujocoCfg, SimulationCfg
from mjlab_rig import DEVICE
from policies import Go1

from actuator_sim import mjlab as power

SECONDS = 6
# The data's notes put the least charge for 6 s at 12.7 % when warm, and near 30 % at 0 °C and a health of 0.8.
PACKS = {
    "initial_state_of_charge": [1.0, 0.15, 0.10, 0.36, 0.24],
    "main.ambient_temperature": [25, 25, 25, 0, 0],
    "state_of_health": [1, 1, 1, 0.8, 0.8],
}
WALKS = [True, True, False, True, False]


def go1_environment(folder):
    """Return the policy's own model, with one actuator config for the knees and one for the rest."""

    def without_floor():
        spec = mujoco.MjSpec.from_file(str(folder / "model.xml"))
        spec.delete(spec.geom("floor"))
        spec.delete(spec.key("home"))
        return spec

    def add_floor(spec):
        floor = {"contype": 1, "conaffinity": 0, "priority": 1, "friction": [0.6, 0.005, 0.0001]}
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 0.01], **floor)

    actuators = tuple(
        power.PipelineActuatorCfg(parameters=folder / "robot.yaml", target_names_expr=(names,))
        for names in (".*_calf_joint", ".*_(hip|thigh)_joint")
    )
    pose = {".R_hip_joint": 0.1, ".L_hip_joint": -0.1, ".*_thigh_joint": 0.9, ".*_calf_joint": -1.8}
    home = EntityCfg.InitialStateCfg(pos=(0, 0, 0.278), joint_pos=pose)
    robot = EntityCfg(spec_fn=without_floor, init_state=home, articulation=EntityArticulationInfoCfg(actuators))
    targets = JointPositionActionCfg(entity_name="robot", actuator_names=(".*",), use_default_offset=False)
    cfg = ManagerBasedRlEnvCfg(
        scene=SceneCfg(num_envs=len(WALKS), env_spacing=0, entities={"robot": robot}, spec_fn=add_floor),
        sim=SimulationCfg(mujoco=MujocoCfg(timestep=0.002)),
        decimation=10,
        episode_length_s=100,
        actions={"joint_pos": targets},
    )
    return ManagerBasedRlEnv(cfg, DEVICE)


def test_it_walks_on_a_healthy_pack_and_goes_down_on_a_weak_one(shared_data):
    env = go1_environment(shared_data / "policies/go1")
    power.pipeline_of(env).update(PACKS)
    env.reset()
    data, policy = env.scene["robot"].data, Go1(SimpleNamespace(worlds=env.num_envs))
    for _ in range(round(SECONDS / policy.period)):
        state = {
            "position": data.joint_pos,
            "velocity": data.joint_vel,
            "base_orientation": data.root_link_quat_w,
            "base_linear_velocity": data.root_link_lin_vel_b,
            "base_angular_velocity": data.root_link_ang_vel_b,
        }
        targets = policy(SimpleNamespace(**{name: values.cpu().numpy() for name, values in state.items()}))
        env.step(torch.from_numpy(targets).float())
    forward, _, height = data.root_link_pos_w.T
    assert (~power.power_lost(env)).tolist() == WALKS
    assert ((forward > 0.8 * SECONDS) & (height > 0.25)).tolist() == WALKS  # it is told to go at 1 m/s
