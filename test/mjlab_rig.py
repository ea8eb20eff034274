"""A three-joint arm in a real mjlab scene, on CUDA where there is one, and its parameter file."""

from functools import partial

import mujoco
import torch
import yaml
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg
from mjlab.envs.mdp.actions import JointPositionActionCfg
from mjlab.scene import SceneCfg
from mjlab.sim import MujocoCfg, SimulationCfg

DT, DECIMATION, ENVS = 0.005, 4, 4
DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"
ALL = torch.arange(ENVS, device=DEVICE)
JOINTS = ["a", "b", "c"]
KP = {"a": 10.0, "b": 20.0, "c": 30.0}
VOLTS, OHMS = 24.0, 0.2
_LINK = (
    '<body pos="0 {} 0"><joint name="{}" axis="0 1 0" armature="0.05"/>'
    '<geom size="0.02" pos="0.1 0 0" mass="0.1" contype="0" conaffinity="0"/></body>'
)
ARM = f"<mujoco><worldbody><body>{''.join(_LINK.format(*one) for one in enumerate(JOINTS))}</body></worldbody></mujoco>"
assert_close = partial(torch.testing.assert_close, check_device=False)


def write_parameters(folder, group=(), battery=(), **settings):
    """Return a file whose joints stand in another order than the model's."""
    motor = {"kt": 1.0, "resistance": 0.5}
    pack = {"ocv_state_of_charge": [0, 1], "ocv_voltage": [VOLTS - 4, VOLTS], "resistance": OHMS, "capacity_ah": 0.01}
    parameters = {
        "joints": ["c", "a", "b"],
        "rate": 1 / DT,
        "actuators": {"arm": {"drive": {"kp": KP, "kd": 0.5}, "motor": motor, **dict(group)}},
        "batteries": {"main": pack | dict(battery)},
    }
    (path := folder / "arm.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters | settings}}))
    return path


def arm(*actuators, xml=ARM, **options):
    articulation = EntityArticulationInfoCfg(actuators=actuators)
    return EntityCfg(spec_fn=lambda: mujoco.MjSpec.from_string(xml), articulation=articulation, **options)


def environment(robot, **managers):
    """Return an environment, just reset, whose actions are the joints' target positions."""
    cfg = ManagerBasedRlEnvCfg(
        scene=SceneCfg(num_envs=ENVS, entities={"robot": robot}),
        sim=SimulationCfg(mujoco=MujocoCfg(timestep=DT, gravity=(0, 0, 0))),
        decimation=DECIMATION,
        episode_length_s=100,
        actions={"joint_pos": JointPositionActionCfg(entity_name="robot", actuator_names=(".*",))},
        seed=0,
        **managers,
    )
    env = ManagerBasedRlEnv(cfg, DEVICE)
    env.reset()
    return env


def efforts(env, target):
    """Take one tick on joints that stay where they are, and return what MuJoCo gets, in the model's order."""
    robot = env.scene["robot"]
    robot.set_joint_position_target(torch.as_tensor(target, dtype=torch.float32, device=DEVICE).expand(ENVS, 3))
    robot.write_data_to_sim()
    robot.update(DT)
    return env.sim.data.ctrl[:, [robot.actuator_names.index(name) for name in JOINTS]].cpu()
