"""Every kernel compiles for CUDA, which needs no GPU: the hand-written ones, and generated ones with every part."""

import importlib
import pkgutil
from types import SimpleNamespace

import pytest
import warp as wp
from setups import MOTOR, POWERED, every_part, vary

import actuator_sim
from actuator_sim import Pipeline
from actuator_sim import actuators as parts
from actuator_sim.actuators import registry
from actuator_sim.config.keys import flatten
from actuator_sim.config.load import load
from actuator_sim.parameters import REQUIRED

BLOCKS = {
    "InputProcessorBase": "actuators.g.input_processors.{}",
    "DriveBase": "actuators.g.drive",
    "ClampingBase": "actuators.g.clamping.{}",
    "GuardBase": "actuators.g.guards.{}",
    "MotorBase": "actuators.g.motor",
    "FrictionBase": "actuators.g.friction",
    "BatteryBase": "batteries.main",
}


@pytest.fixture
def launched(monkeypatch):
    """Collects the module of each kernel that the test launches."""
    modules, launch = {}, wp.launch

    def note(kernel, *arguments, **options):
        modules[kernel.module] = None
        return launch(kernel, *arguments, **options)

    monkeypatch.setattr(wp, "launch", note)
    return modules


def compile_for_cuda(modules, folder):
    wp.init()
    if not wp.get_cuda_supported_archs():
        pytest.skip("this build of Warp has no CUDA compiler")
    assert modules
    for number, module in enumerate(modules):
        wp.compile_aot_module(module, arch=90, module_dir=folder / str(number), use_ptx=True)
        assert any(".entry" in path.read_text() for path in (folder / str(number)).glob("*.ptx")), module.name


def test_the_hand_written_kernels(tmp_path):
    modules = {}
    for found in pkgutil.walk_packages(actuator_sim.__path__, "actuator_sim."):
        if found.name.split(".")[1] in ("actuators", "pipeline", "offline"):
            things = vars(importlib.import_module(found.name)).values()
            modules |= {thing.module: None for thing in things if isinstance(thing, wp.Kernel)}
    compile_for_cuda(modules, tmp_path)


def test_a_pipeline_with_every_built_in_part(launched, tmp_path):
    pipe = Pipeline(load(every_part(tmp_path)), device="cpu", staged=True)
    covered = {part.block.kind for part in pipe.config.parts}
    for family in (family for family in vars(registry).values() if isinstance(family, registry.Family)):
        for name, kind in ((name, kind) for name, kind in family.types.items() if kind not in covered):
            # Any other part runs by itself, with 1 for each number that it requires.
            keys = {key: max(1, one.minimum) for key, one in kind.PARAMETERS.items() if one.default is REQUIRED}
            setup = flatten(POWERED)
            path = BLOCKS[family.base.__name__].format(name)
            setup = {key: value for key, value in setup.items() if not key.startswith(f"{path}.")}
            Pipeline(load({**setup, path: {"type": name, **keys}}), device="cpu", staged=True)
    compile_for_cuda(launched, tmp_path)


def test_the_other_set_ups(launched, tmp_path):
    for keys in (
        {"effort_source": "motion", "g.inertia": 1},
        {"effort_source": "measured"},
        {"effort_output": "correction", "coupling": "lagged"},
    ):
        Pipeline(load(vary(POWERED, keys)), device="cpu", staged=True)
    compile_for_cuda(launched, tmp_path)


def test_a_sweeps_rollout(launched, tmp_path):
    Pipeline(load(POWERED), 2, "cpu", staged=True, rollout=True, statistics=True, recorded_motion=True)
    compile_for_cuda(launched, tmp_path)


def test_the_librarys_step_and_its_gradient(launched, tmp_path):
    builder = parts.Builder()
    chain = {"input_processors": [(parts.InputProcessorDelay, {"delay_steps": 1})]}
    chain |= {
        "clamping": [(parts.ClampingCurrentDuty, {})],
        "motor": (parts.MotorDC, MOTOR | {"supply_from_battery": True}),
    }
    motor = builder.add_actuator(parts.DrivePID, 0, **chain)
    builder.add_battery(parts.BatteryEquivalentCircuit, [motor], capacity_ah=1, ocv_voltage=[3, 4])
    model = builder.finalize("cpu", requires_grad=True)
    state = SimpleNamespace(joint_q=wp.zeros(1, device="cpu"), joint_qd=wp.zeros(1, device="cpu"))
    for coupling in ("lagged", "same_tick"):
        model.step(state, model.control(), model.state(), model.state(), 0.001, coupling=coupling)
    compile_for_cuda(launched, tmp_path)


def test_the_dense_implicit_solve(launched, tmp_path):
    builder = parts.Builder()
    for index in range(2):
        builder.add_actuator(parts.DrivePD, index, clamping=[(parts.ClampingMaxEffort, {})])
    model = builder.finalize("cpu")
    blocks = wp.array([[[2, 1], [1, 2]]], dtype=float, device="cpu")
    model.actuators[0].set_effort_mode_implicit(parts.JointSpaceResponse(blocks))
    state = SimpleNamespace(joint_q=wp.zeros(2, device="cpu"), joint_qd=wp.zeros(2, device="cpu"))
    model.step(state, model.control(), dt=0.001)
    compile_for_cuda(launched, tmp_path)
