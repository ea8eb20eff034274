"""The loop against closed forms and a hand-written one, and worlds in a batch against the same worlds alone."""

import math

import mujoco
import numpy as np
import pytest
from run_rig import ARM, CART, HOLDING, KP, KT, PARAMETERS, WINDING, Hold, Wave, write

import actuator_sim
from actuator_sim import Pipeline, Targets
from actuator_sim.actuators import Actuator
from actuator_sim.plant.closed_loop import bodies
from actuator_sim.plant.closed_loop.options import make_job
from actuator_sim.plant.closed_loop.simulation import Simulation, run_worlds

CHARGE, RESISTANCE = "batteries.main.initial_state_of_charge", "batteries.main.resistance"
REMEMBERING = {
    "delay": {"time": 0.006},
    "slew": {"max_velocity": 15},
    "noise": {"position_deviation": 0.01, "seed": 3},
    "sensor_delay": {"delay_steps": 2},
}


def hanging(torque):
    """The angle at which the drive's spring carries this torque of a level arm."""
    angle = 0.0
    for _ in range(50):
        angle = torque * math.cos(angle) / KP
    return angle


def test_an_arm_that_holds_sags_and_draws_as_the_closed_form_says(tmp_path):
    angle = hanging(HOLDING)
    result = actuator_sim.run(*write(tmp_path), Hold, 2, pose={"shoulder": angle})
    shoulder, pack = result.joints["shoulder"], result.batteries["main"]
    assert result.passed and result.duration == pytest.approx(2) and result.ticks == 1000
    assert [shoulder[key] for key in ("sag", "tracking_error", "peak_tracking_error")] == pytest.approx(
        [angle] * 3, 1e-5
    )
    assert pack["energy_wh"] * 3600 == pytest.approx(2 * (KP * angle / KT) ** 2 * WINDING, rel=1e-4)
    assert result.joints["wheel"]["tracking_error"] == 0 and shoulder["speed_error"] is None
    assert f"shoulder, {math.degrees(angle):.2f}°" in str(result)


@pytest.mark.parametrize("case", ["plain", "processors", "no graph"])
def test_a_run_is_the_loop_that_a_user_would_write_with_the_script_on_the_same_ticks(tmp_path, monkeypatch, case):
    processors = REMEMBERING if case == "processors" else {}
    monkeypatch.setattr(Actuator, "is_graphable", lambda self: case != "no graph")
    script = {"sag": {"time": 0.105, "duration": 0.2, "parameter": RESISTANCE, "value": 0.4}}
    group = PARAMETERS["actuators"]["all"] | ({"input_processors": processors} if processors else {})
    params, model = write(tmp_path, script=script, actuators={"all": group})
    seen = []

    class Watched(Wave):
        def __call__(self, state):
            seen.append(np.hstack([state.position, state.velocity, state.effort, state.voltage])[0])
            return super().__call__(state)

    actuator_sim.run(params, model, Watched, 0.5, pose={"shoulder": 0.7})
    physics, pipe, expected = mujoco.MjModel.from_xml_path(str(model)), Pipeline.from_yaml(params), []
    data, efforts, volts = mujoco.MjData(physics), np.zeros(2), 14
    data.qpos[1] = 0.7
    for tick in range(250):
        position, velocity = data.qpos[::-1], data.qvel[::-1]
        if tick % 10 == 0:
            expected.append(np.hstack([position, velocity, efforts, volts]))
            pipe.inputs.target_position[:] = 1.5 * np.sin(12 * tick / 500) - 0.1 * position
        pipe.inputs.position[:], pipe.inputs.velocity[:] = position, velocity
        pipe.step(0.002)
        efforts, volts = pipe.outputs.effort[0].copy(), pipe.outputs.voltage[0, 0]
        data.qfrc_applied[:] = efforts[::-1]
        mujoco.mj_step(physics, data)
    assert np.ptp(np.array(expected)[:, -1]) > 3 and np.array(seen) == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("period", "ticks"), [(None, range(10)), (0.001, range(10)), (0.005, [0, 3, 5, 8]), (0.006, [0, 3, 6, 9]), (9, [0])]
)
def test_the_controller_is_called_on_the_first_tick_at_or_after_each_period(tmp_path, period, ticks):
    times = []

    class Timed(Hold):
        def __call__(self, state):
            times.append(state.time)
            return self.targets

    Timed.period = period
    actuator_sim.run(*write(tmp_path), Timed, 0.02)
    assert times == [tick / 500 for tick in ticks]


def test_the_controller_sees_the_base_as_the_plant_publishes_it(tmp_path):
    params, model = write(tmp_path, CART)
    options, states = {"slope": 10, "height": 1, "push": ["0=30,20,5", "0.02:0.05=0,40,0@wheel"]}, []

    class Watching(Hold):
        def __call__(self, state):
            states.append(state)
            return Targets(effort=0.05, kd=0)

    actuator_sim.run(params, model, Watching, 0.21, **options)
    robot = make_job(params, model, Hold, 1, **options).scene.robot(0.002)
    robot.effort[:] = 0.05
    for _ in range(100):
        robot.step()
    place, turn, linear, angular, _ = robot.base()
    last = states[-1]
    seen = [last.base_position, last.base_orientation[:, [1, 2, 3, 0]], last.base_linear_velocity]
    assert np.hstack([*seen, last.base_angular_velocity])[0] == pytest.approx(
        np.hstack([place, turn, linear, angular]), 1e-5
    )
    assert np.abs(angular).min() > 0.001 and states[0].base_linear_velocity.tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("stepping", ["threads", "in turn"])
def test_each_world_of_a_batch_has_the_bits_that_it_has_alone(tmp_path, monkeypatch, stepping):
    if stepping == "in turn":  # as with a MuJoCo that has no Batch
        monkeypatch.setattr(bodies, "find_spec", lambda name: None)
    job = make_job(*write(tmp_path), Wave, 0.6, until="failure", require="peak_current<22", push="0.3=0,0,9@tip")
    random = np.random.default_rng(1)
    worlds = [{CHARGE: random.choice([1e-4, 0.2, 1]), RESISTANCE: random.choice([0.05, 0.3, 3])} for _ in range(24)]
    together = run_worlds(job, worlds, threads=2)
    assert {one["failures"][0]["kind"] if one["failures"] else None for one in together} >= {"cutoff", "trip", None}
    alone = {values: run_worlds(job, [world])[0] for values, world in {(*w.values(),): w for w in worlds}.items()}
    assert together == [alone[(*world.values(),)] for world in worlds]


def test_a_world_of_a_batch_draws_the_noise_and_the_delays_that_it_draws_alone(tmp_path):
    def results(seed, worlds):
        processors = {"noise": {"position_deviation": 0.02, "seed": seed}, "random_delay": {"max_delay": 5}}
        group = PARAMETERS["actuators"]["all"] | {"input_processors": processors}
        return run_worlds(make_job(*write(tmp_path, actuators={"all": group}), Wave, 0.1), worlds)

    worlds = [{CHARGE: charge} for charge in (0.9, 0.5, 0.9)]
    together = results(1, worlds)
    assert together == [results(1, [world])[0] for world in worlds]
    assert together[0] != results(2, worlds[:1])[0]


def test_packs_that_limit_nothing_share_a_body_even_after_its_first_world_has_failed(tmp_path):
    job = make_job(*write(tmp_path), Hold, 0.5, until="failure", require="lowest_state_of_charge>0.4")
    worlds = [{CHARGE: charge} for charge in (0.40005, 0.6, 0.8, 1)]
    (simulation := Simulation(job, worlds)).run()
    assert simulation.coupling.wiring.body_of.numpy().tolist() == [-1, 1, 1, 1]
    assert simulation.results()[3]["joints"] == run_worlds(job, worlds[3:])[0]["joints"]


def test_gains_and_feedforward_act_in_each_world(tmp_path):
    class Stiff(Hold):
        def __call__(self, state):
            charged = state.state_of_charge > 0.5
            return Targets(
                self.targets, 0, np.where(charged, 0, [-HOLDING / 2, 0]), np.where(charged, [80, 1], KP), [2, 1]
            )

    results = run_worlds(make_job(*write(tmp_path), Stiff, 6), [{CHARGE: 0.4}, {CHARGE: 1}])
    sags = [one["joints"]["shoulder"]["sag"] for one in results]
    assert sags == pytest.approx([HOLDING / 2 / KP, HOLDING / 80], rel=0.03)  # which allows for the first fall


def test_a_wheel_that_has_turned_far_is_held_as_finely_as_at_the_start(tmp_path):
    def error(start):
        class Creeping(Hold):
            def __call__(self, state):
                return [[0, start + 1e-3 * state.time]]

        return actuator_sim.run(*write(tmp_path), Creeping, 1, pose={"wheel": start}).joints["wheel"]["tracking_error"]

    assert error(2e5) == pytest.approx(error(0), rel=0.02)  # float32 alone resolves 0.016 rad there


def test_a_joint_that_the_parameters_leave_out_is_passive_and_one_that_the_model_lacks_is_named(tmp_path):
    params, model = write(tmp_path)
    model.write_text(
        model.read_text().replace("</worldbody>", '<body><joint name="door"/><geom size=".01"/></body></worldbody>')
    )
    assert any("get no effort: door" in note for note in actuator_sim.run(params, model, Hold, 0.02).notes)
    model.write_text(model.read_text().replace("shoulder", "sholder"))
    with pytest.raises(actuator_sim.UserError, match=r"no joint 'shoulder'\. Did you mean 'sholder'"):
        actuator_sim.run(params, model, Hold, 0.02)


def test_a_joint_that_takes_no_commands_swings_freely_as_in_the_node(tmp_path):
    group = PARAMETERS["actuators"]["all"]
    groups = {"free": group | {"joints": ["shoulder"], "command_interfaces": []}, "held": group | {"joints": ["wheel"]}}
    joints = actuator_sim.run(*write(tmp_path, actuators=groups), Wave, 0.2).joints
    assert joints["shoulder"]["peak_demand"] == 0 and joints["shoulder"]["tracking_error"] is None
    assert joints["wheel"]["peak_demand"] > 1


def test_a_drives_input_that_nothing_gives_is_named(tmp_path):
    groups = {"all": {"drive": {"type": "actuators.user_parts:LawSpring", "gain": 3}}}
    assert "input 'gravity', so it stays 0" in str(actuator_sim.run(*write(tmp_path, actuators=groups), Hold, 0.1))


def test_a_rotors_inertia_is_the_options_else_the_models_else_the_motors(tmp_path):
    group = PARAMETERS["actuators"]["all"]
    groups = {"all": group | {"motor": group["motor"] | {"armature": 0.03}}}
    files = write(tmp_path, ARM.replace('0 1 0" armature="0.01"', '0 1 0"'), actuators=groups)

    def armatures(**options):
        return Simulation(make_job(*files, Hold, 0.1, **options)).robot.physics.dof_armature.tolist()

    assert armatures() == [0.01, 0.03] and armatures(default_armature=0.02) == [0.01, 0.02]
    assert armatures(armature=0.05) == [0.05, 0.05]
    variants = actuator_sim.sweep(*files, Hold, 0.1, vary={"armature": [0.03, 0.3]})["variants"]
    alone = actuator_sim.run(*files, Hold, 0.1, armature={"shoulder": 0.3})
    assert variants[0]["joints"]["shoulder"] != variants[1]["joints"]["shoulder"] == alone.joints["shoulder"]


def test_a_file_that_corrects_a_real_robot_gives_the_whole_effort_here(tmp_path):
    plain = actuator_sim.run(*write(tmp_path), Wave, 0.2)
    corrected = actuator_sim.run(*write(tmp_path, effort_output="correction"), Wave, 0.2)
    (note,) = set(corrected.notes) - set(plain.notes)
    assert corrected.joints == plain.joints and "effort_output is 'correction'" in note


def test_the_models_own_limit_cuts_the_effort_and_says_so(tmp_path):
    result = actuator_sim.run(*write(tmp_path), Hold, 1, max_effort={"shoulder": 1})
    assert result.joints["shoulder"]["peak_tracking_error"] > math.acos(1 / HOLDING)
    assert any("own limit cut the effort of shoulder" in note for note in result.notes)


def test_a_drive_that_is_unstable_at_this_rate_is_named_though_its_motor_keeps_it_bounded(tmp_path):
    bound = 2 * 0.011 / 0.002  # the kd at which one tick reverses the wheel's speed
    stable, unstable = (actuator_sim.run(*write(tmp_path), Wave, 1, set={"kd": share * bound}) for share in (0.7, 1.3))
    assert not stable.notes and unstable.notes[0].startswith("wheel shook from tick to tick")


@pytest.mark.parametrize("name", ["Go1", "G1"])
def test_the_policies_walk_on_a_healthy_pack_and_not_on_a_cold_low_one(shared_data, name):
    pytest.importorskip("onnxruntime")
    import policies

    folder = shared_data / "policies" / name.lower()
    job = make_job(folder / "robot.yaml", folder / "model.xml", getattr(policies, name), 6, until="failure")
    cold = {"batteries.main.ambient_temperature": 0, "batteries.main.state_of_health": 0.8}
    healthy, weak = run_worlds(job, [cold | {CHARGE: 0.9}, cold | {CHARGE: 0.2}])
    assert healthy["passed"] and not healthy["warnings"] and healthy["base_position"][0] == pytest.approx(5.5, abs=0.6)
    assert weak["failures"][0]["cause"] in ("main cut off (under-voltage)", "undervoltage trip")
