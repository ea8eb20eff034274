"""The examples of docs/models/implicit-mode.md and of `JointSpaceResponse`."""

import inspect
import re
import textwrap
from pathlib import Path

import numpy as np

from actuator_sim import Pipeline
from actuator_sim.actuators import JointSpaceResponse

PAGE = (Path(__file__).resolve().parents[3] / "docs/models/implicit-mode.md").read_text(encoding="utf-8")


def test_the_parameter_file_gives_the_closed_form(tmp_path):
    (tmp_path / "arm.yaml").write_text(re.search("```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    pipe = Pipeline.from_yaml(tmp_path / "arm.yaml", device="cpu")
    pipe.inputs.target_position[:] = 0.01
    pipe.step(0.005)
    np.testing.assert_allclose(pipe.outputs.effort[0], 50 / (1 + 0.005 * 27 / np.array([0.04, 0.01])), rtol=1e-6)


def test_the_program_solves_the_coupled_equations():
    (program,) = (part for part in inspect.getdoc(JointSpaceResponse).split("\n\n") if part.startswith(" "))
    exec(textwrap.dedent(program), names := {})
    effort = names["control"].joint_f.numpy()
    velocity = 0.005 * np.linalg.solve([[0.06, 0.01], [0.01, 0.01]], effort - [3, 1])
    np.testing.assert_allclose(effort, 5000 * (0.01 - 0.005 * velocity) - 2 * velocity, rtol=1e-5)
