"""The shadow and correction set-ups."""

from collections import Counter

import numpy as np
import pytest
import warp as wp
from setups import BATTERY_ONLY, HEAT, MOTOR, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.codegen.steps import Stage
from actuator_sim.config.load import load
from actuator_sim.flags import Limit, Status
from actuator_sim.pipeline.extras import Extras
from actuator_sim.pipeline.layout import TickOptions
from actuator_sim.pipeline.tick import Tick


@pytest.mark.parametrize(("unit", "reported"), [("effort", 2), ("A", 4), ("mA", 4000)])
def test_a_shadow_draws_the_power_that_the_robot_used(unit, reported):
    pipe = Pipeline.from_parameters(vary(POWERED, {"g.measured_effort_unit": unit}, effort_source="measured"))
    pipe.inputs.measured_effort[:], pipe.inputs.velocity[:], pipe.inputs.target_position[:] = reported, 10, 5
    pipe.step(0.001)
    assert pipe.outputs.voltage[0, 0] * pipe.outputs.current[0, 0] == pytest.approx(2 * (2 * 10 + 4**2 * 1.0))
    assert not pipe.outputs.limit.any()
    pipe.inputs.velocity[:] = 45
    pipe.step(0.001)
    assert (pipe.outputs.limit == Limit.VOLTAGE).all()


def test_motion_gives_the_effort_of_inertia_and_friction():
    keys = {"g.inertia": 0.2, "g.coulomb_friction": 0.3, "g.viscous_friction": 0.1}
    pipe = Pipeline.from_parameters(vary(POWERED, keys, effort_source="motion"))
    efforts = []
    for tick in range(500):
        pipe.inputs.velocity[0] = 3 + 5 * tick * 0.001, -2
        pipe.step(0.001)
        efforts.append(pipe.outputs.effort[0].copy())
    assert efforts[0] == pytest.approx([0.6, -0.5]), "a joint that is already moving has not accelerated"
    assert efforts[-1] == pytest.approx([0.2 * 5 + 0.3 + 0.1 * 5.495, -0.5], rel=1e-3)


def test_the_correction_is_zero_on_a_healthy_pack_and_otherwise_what_the_pack_cost():
    total, correction = (
        Pipeline.from_parameters(vary(POWERED, effort_output=name), 200) for name in ("total", "correction")
    )
    random = np.random.default_rng(0)
    targets, velocity = random.normal(0, 0.8, (200, 2)).astype(np.float32), random.normal(0, 10, (200, 2))
    for pipe in (total, correction):
        pipe.inputs.target_position[:], pipe.inputs.velocity[:] = targets, velocity
        pipe.step(0.001)
    limited = total.outputs.limit != 0
    assert 0.1 < limited.mean() < 0.9 and not correction.outputs.effort[~limited].any()
    np.testing.assert_allclose(10 * targets + correction.outputs.effort, total.outputs.effort, atol=1e-4)


def test_a_cut_off_cancels_the_robots_own_effort_but_a_broken_link_leaves_it_alone():
    pipe = Pipeline.from_parameters(vary(POWERED, effort_output="correction"))
    pipe.inputs.feedforward[:] = 2
    for status in (0, Status.STALE, 0, Status.LIMP, 0):
        pipe.inputs.status[:] = status
        pipe.step(0.1)
        assert not pipe.outputs.effort.any()
    for _ in range(10):
        pipe.step(0.1)
    pipe.set("batteries.main.faults.disconnected", True)
    pipe.step(0.001)
    assert pipe.outputs.effort[0].tolist() == [-2, -2]


@pytest.mark.parametrize("coupling", ["same_tick", "lagged"])
@pytest.mark.parametrize("source", ["model", "measured", "motion"])
def test_no_law_of_a_part_runs_twice_in_any_set_up(source, coupling):
    groups = {
        f"{space}_{mode}": {"drive": {"output_space": space}, "effort_mode": mode, "inertia": 1, "motor": MOTOR | HEAT}
        for space in ("effort", "duty")
        for mode in ("explicit", "implicit")
    }
    actuators = {name: {"joints": [name], **group} for name, group in groups.items()}
    keys = {"joints": list(groups), "actuators": actuators, "effort_source": source, "coupling": coupling}
    plain = dict.fromkeys(("staged", "as_batch", "rollout", "recorded_motion"), False)
    options = TickOptions(worlds=1, device=wp.get_device("cpu"), statistics=True, recorded_voltage=12, **plain)
    tick = Tick(load({**BATTERY_ONLY, **keys}), options)
    for batch in tick.joint_batches:
        stages = [
            step
            for step in batch.order(Extras(faults=True, bus=True)).steps
            if isinstance(step, Stage) and step.member.part
        ]
        laws = Counter((stage.member, stage.law.name, stage.writes, stage.law.writes) for stage in stages)
        assert len(laws) > 15 and set(laws.values()) == {1}
