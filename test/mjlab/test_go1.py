"""The manual's example, on mjlab's own Go1 velocity task and with its own trainer."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("mjlab.actuator", reason="mjlab is not installed; .ci/mjlab runs these tests")

import torch
from mjlab.envs import ManagerBasedRlEnv, mdp
from mjlab.managers import EventTermCfg
from mjlab_rig import DEVICE

from actuator_sim import mjlab as power

PAGE = (Path(__file__).parents[2] / "docs/how-to/training.md").read_text()


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, language in (("go1.yaml", "yaml"), ("train_go1.py", "python")):
        Path(name).write_text(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[0])
    return Path("train_go1.py")


def test_the_go1_stands_on_its_pack_through_resets_and_randomisers(example):
    exec(example.read_text(), names := {"__name__": "example"})
    cfg = names["cfg"]
    cfg.scene.num_envs, cfg.episode_length_s, cfg.seed = 4, 0.6, 0
    limits = {"effort_limit_range": (0.8, 0.9)}
    cfg.events["limits"] = EventTermCfg(func=mdp.dr.effort_limits, mode="reset", params=limits)
    env = ManagerBasedRlEnv(cfg, DEVICE)
    env.reset()
    env.episode_length_buf[:] = torch.tensor([0, 5, 10, 15])
    resets = torch.zeros(4, device=DEVICE)
    for _ in range(40):
        before = power.state_of_charge(env)
        observations, _, ended, timed_out, _ = env.step(torch.zeros(4, 12))
        assert not ended.any() and (power.state_of_charge(env) != before)[timed_out].all()
        assert ((observations["actor"][:, -1] * 24 - 22).abs() < 4).all()
        resets += timed_out
    assert resets.tolist() == [1] * 4
    assert (env.scene["robot"].data.root_link_pos_w[:, 2] > 0.15).all()
    assert (power.battery_power(env) > 40).all()
    knees = power.pipeline_of(env).get("knees.clamping.max_effort.max_effort")
    assert 0.79 * 35.55 < knees.min() < knees.max() < 0.91 * 35.55


def test_mjlabs_trainer_runs_the_example(example):
    options = "--env.scene.num-envs 4 --agent.logger tensorboard --agent.max-iterations 2"
    options += " --gpu-ids None" if DEVICE == "cpu" else ""
    command = [sys.executable, example, "Go1-On-A-Pack", *options.split(), "--agent.num-steps-per-env", "8"]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=900, env=os.environ | {"WANDB_MODE": "disabled"}
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert list(Path("logs").rglob("model_1.pt"))
