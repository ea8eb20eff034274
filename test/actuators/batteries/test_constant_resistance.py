from types import SimpleNamespace

import numpy as np
import pytest
import warp as wp
from actuators.rig import Rig, bools, reals, whole

from actuator_sim import actuators as lib

Pack = lib.BatteryConstantResistance


def packs(**changes):
    """Three batteries, in worlds 1, none and 0. Actuator 4 has none."""
    arrays = {"nominal_voltage": reals(24, 12, 6), "resistance": reals(0.5, 1, 2), "min_voltage": reals(18, 0, 0)}
    wiring = {"actuator_start": whole(0, 2, 3, 4), "actuators": whole(3, 0, 1, 2), "world": whole(1, -1, 0)}
    return Pack(**{**arrays, **wiring, "world_count": 2, **changes})


def control(*currents):
    return SimpleNamespace(actuator_supply_current=reals(currents or [0] * 5), actuator_supply_voltage=reals([-1] * 5))


def voltages(holder):
    return holder.actuator_supply_voltage.numpy().tolist()


@pytest.mark.parametrize(
    ("currents", "expected"),
    [
        ((1, 2, 1, 3, 9), [22, 10, 4, 22, -1]),
        ((-1, 0, 0, 3, 9), [23, 12, 6, 23, -1]),
        ((-5, -1, -9, 3, 9), [24, 12, 6, 24, -1]),
        ((50, 50, 50, 0, 9), [18, 0, 0, 18, -1]),
    ],
    ids=["sag", "regeneration offsets", "never above nominal", "floor"],
)
def test_the_law(currents, expected):
    eager, captured, battery = control(*currents), control(*currents), packs()
    battery.step(eager)
    with wp.ScopedCapture("cpu", force_module_load=False) as capture:
        battery.step(captured)
    wp.capture_launch(capture.graph)
    assert voltages(eager) == voltages(captured) == expected


def test_next_control_gets_the_voltage():
    now, following = SimpleNamespace(actuator_supply_current=reals(1, 2, 1, 3, 9)), control()
    packs().step(now, following)
    assert voltages(following) == [22, 10, 4, 22, -1]


def test_currents_are_summed_in_list_order():
    for order, expected in (((0, 1, 2), 23), ((0, 2, 1), 24)):  # in float32, 1e9 + 1 is 1e9
        holder = control(1e9, -1e9, 1)
        Pack(reals(24), reals(1), reals(0), whole(0, 3), whole(order)).step(holder)
        assert voltages(holder)[0] == expected


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (None, [24, 12, 6, 24, -1]),
        ((True, False, False), [-1, -1, 6, -1, -1]),
        ((False, True, False), [24, -1, -1, 24, -1]),
        ((False, False, True), [-1, 12, -1, -1, -1]),
    ],
)
def test_reset_restores_the_selected_worlds(mask, expected):
    holder = SimpleNamespace(actuator_supply_voltage=reals([-1] * 5))
    packs().reset(holder, world_mask=mask and bools(mask))
    assert voltages(holder) == expected


def test_without_worlds_every_battery_is_outside_them():
    battery, holder = packs(world=None, world_count=0), control()
    assert (battery.world.numpy().tolist(), battery.num_batteries) == ([-1] * 3, 3)
    battery.reset(holder, world_mask=bools(True))
    assert voltages(holder) == [24, 12, 6, 24, -1]


def test_source_gives_the_same_law():
    arrays = [reals(0, 0, 0) for _ in range(4)]
    packs().source(*arrays, 0.01)
    assert [array.numpy()[0] for array in arrays] == [24, 0.5, 18, 24]


@pytest.mark.parametrize(("gain", "settles"), [(0.9, True), (1.1, False)])
def test_the_lagged_loop_settles_only_under_its_bound(gain, settles):
    builder = lib.Builder()
    chain = {"output_space": "duty", "clamping": [(lib.ClampingCurrentDuty, {"max_duty": 0.5})]}
    motor = (lib.MotorDC, {"kt": 0.5, "resistance": 2, "supply_from_battery": True})
    motors = [builder.add_actuator(lib.DrivePD, n, motor=motor, **chain) for n in range(4)]
    builder.add_battery(Pack, motors, nominal_voltage=24, resistance=gain / (4 * 0.5**2 / 2))
    rig = Rig(builder, 4, "lagged")
    for _ in range(150):
        rig.step(ff=1)
    assert np.isclose(rig.voltage[0], 24 / (1 + gain), rtol=1e-4) == settles


def test_defaults():
    assert Pack.resolve_arguments({"nominal_voltage": 5}) == {"nominal_voltage": 5, "resistance": 0, "min_voltage": 0}


@pytest.mark.parametrize(
    "bad", [{"nominal_voltage": None}, {"min_voltage": -1}, {"min_voltage": 6}, {"resistance": -1}], ids=str
)
def test_bad_values_are_refused(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))}"):
        Pack.resolve_arguments({"nominal_voltage": 5, **bad})


@pytest.mark.parametrize("name", ["nominal_voltage", "resistance", "min_voltage", "world"])
def test_each_array_needs_an_entry_a_battery(name):
    with pytest.raises(ValueError, match=f"{name} must have one entry per battery"):
        packs(**{name: reals(1, 1)})


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda holder: packs().step(holder), "actuator_supply_current"),
        (lambda holder: packs().step(holder), "actuator_supply_voltage"),
        (lambda holder: packs().step(control(), holder), "actuator_supply_voltage"),
        (lambda holder: packs().reset(holder), "actuator_supply_voltage"),
    ],
)
def test_a_supply_array_that_is_short_none_or_missing_is_refused(call, name):
    holder = control()
    for array in (reals(0, 0, 0), None):
        setattr(holder, name, array)
        with pytest.raises(ValueError, match=name):
            call(holder)
    delattr(holder, name)
    with pytest.raises(AttributeError, match=name):
        call(holder)


def test_a_world_mask_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"world_mask must have shape \(3,\)"):
        packs().reset(control(), world_mask=bools(True, True))


def test_the_base_class_needs_its_methods_overridden():
    base = lib.BatteryBase(whole(0, 1), whole(0))
    for call, argument in ((base.resolve_arguments, {}), (base.step, control()), (base.reset, control())):
        with pytest.raises(NotImplementedError):
            call(argument)


def test_a_supply_array_must_reach_the_highest_actuator_number():
    battery = lib.BatteryConstantResistance(reals(12), reals(0), reals(0), whole(0, 1), whole(5))
    with pytest.raises(ValueError, match="actuator_supply_voltage has 2 entries"):
        battery.reset(SimpleNamespace(actuator_supply_voltage=reals([0] * 6)[:2]))
