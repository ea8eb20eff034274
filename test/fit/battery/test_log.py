"""Reading battery logs: their columns, units and sensors."""

import numpy as np
import pytest

from actuator_sim.errors import UserError
from actuator_sim.fit.battery.log import read_log

TIME = np.arange(60) * 0.5
CURRENT = np.where(TIME % 10 < 5, 0.0, 2.5)
VOLTAGE = np.round(4 - 0.05 * CURRENT - TIME / 1000, 4)
CHARGE = np.cumsum(CURRENT * 0.5) / 3600
HEADER = "Time (s),Current (A),Voltage (V)"


def text(header=HEADER, columns=(TIME, CURRENT, VOLTAGE)):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))]) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, options)

    return read


def assert_clean(log):
    np.testing.assert_allclose([log.time, log.current, log.voltage], [TIME, CURRENT, VOLTAGE], atol=1e-6)


@pytest.mark.parametrize(
    "save",
    [
        lambda clean: clean.replace(",", ";").replace(".", ",").replace("\n", ";\n").upper(),
        lambda clean: clean.replace(HEADER, "Time,Current,Voltage\n[s],[A],[V]"),
        lambda clean: clean.replace(HEADER, "Bench,two,cell\nt,I,V"),
        lambda clean: clean + "Total,1,2",
        lambda clean: clean + "30.0,0",
        lambda clean: "\n".join([HEADER, *clean.splitlines()[:0:-1]]),
    ],
)
def test_a_file_saved_another_way_reads_the_same(read, save):
    assert_clean(read(save(text())))


@pytest.mark.parametrize(
    ("header", "scales"),
    [
        ("Test_Time(s),Current(A),Voltage(V)", (1, -1, 1)),
        ("time_ms,current_mA,voltage_mV", (1000, 1000, 1000)),
        ("t/h,I/mA,U/V", (1 / 3600, -1000, 1)),
        ("Elapsed [min],BatteryCurrent,vbat", (1 / 60, 1, 1)),
        ("Time S,Current M A,Voltage M V", (1, 1000, 1000)),
        ("seconds,amps,volts", (1, 1, 1)),
    ],
)
def test_units_come_from_the_header_and_the_sign_from_the_voltage(read, header, scales):
    assert_clean(read(text(header, np.array([TIME, CURRENT, VOLTAGE]) * np.c_[scales].T)))


@pytest.mark.parametrize("form", ["0:00:{:04.1f}", "2024-05-31T13:45:{:04.1f}Z", "5/3/2024 1:45:{:04.1f} PM"])
def test_time_may_be_a_clock(read, form):
    assert_clean(read(text("Timestamp,Current,Voltage", ([form.format(time) for time in TIME], CURRENT, VOLTAGE))))


STAMPS = [f"05/06/2024 13:45:{int(time):02}" for time in TIME]


@pytest.mark.parametrize(
    ("header", "clocks"),
    [
        ("Test (Sec),DPt Time", (TIME, STAMPS)),
        ("Date Time,Record time (ms)", (STAMPS, 1000 * TIME)),
        ("Time,Total Time", (TIME % 5, TIME)),
        ("Zeit,Zeile", (STAMPS, range(60))),
    ],
)
def test_of_several_clocks_the_finest_that_runs_through_is_taken(read, header, clocks):
    assert_clean(read(text(f"{header},Amps,Volts", (*clocks, CURRENT, VOLTAGE))))


@pytest.mark.parametrize("stray", [[0.18, 0.18, 0.18], [0.02] * 200, [0, 0.3, 2.4], [2.5] * 9, [3.7]])
def test_rows_from_before_the_battery_was_plugged_in_and_after_are_left_out(read, stray):
    rest, off = np.full(6, VOLTAGE[-1] + 0.125), np.zeros(len(stray))
    current, voltage = np.r_[off, CURRENT, 0 * rest, off], np.r_[stray, VOLTAGE, rest, stray[::-1]]
    log = read(text(columns=(np.arange(len(current)) * 0.5, current, voltage)))
    np.testing.assert_allclose(log.voltage, np.r_[VOLTAGE, rest])
    assert f"left out {2 * len(stray)} rows" in log.notes[1]


@pytest.mark.parametrize(
    ("name", "readings", "expected"),
    [
        ("Temp", 0 * TIME, None),
        ("Temp (C)", 0 * TIME - 127, None),
        ("Temp (C)", 0 * TIME + 85, None),
        ("Cycle C", TIME // 10, None),
        ("Rate (C)", CURRENT, None),
        ("Temp", np.where((TIME < 2) | (TIME == 9), 0, 24), 24),
        ("Temp", 0 * TIME - 10, -10),
        ("Temp", TIME / 10, TIME / 10),
        ("T1 (C)", TIME / 10, TIME / 10),
    ],
)
def test_only_a_working_sensor_gives_a_temperature(read, name, readings, expected):
    log = read(text(f"{HEADER},{name}", (TIME, CURRENT, VOLTAGE, readings)))
    assert log.temperature is None if expected is None else np.allclose(log.temperature, expected)


def test_a_temperature_of_zero_can_be_insisted_on_and_a_dead_sensor_yields_to_a_live_one(read):
    both = text(f"{HEADER},Temp1,Temp2", (TIME, CURRENT, VOLTAGE, 0 * TIME, 20 + TIME))
    assert (read(both).temperature[-1], read(both, temperature="Temp1").temperature[-1]) == (49.5, 0)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "modes", [("C", "R", "D"), ("CCCV_Chg", "Rest", "CC_DChg"), ("Charge", "-", "Discharge"), None]
)
def test_a_current_without_a_sign_gets_it_from_the_mode_or_else_from_the_voltage(read, modes, sign):
    current = np.repeat([0, 2, 0, -1, -1, 2] if modes else [0, 2, 0, -1, 0, 2], 10)
    voltage = 4 - 0.05 * current + np.random.default_rng(0).normal(0, 0.001, 60)
    named = [modes[1 + np.sign(each)] if modes else "on" for each in current]
    log = read(text(f"{HEADER},State", (TIME, sign * abs(current), voltage, named)))
    np.testing.assert_array_equal(log.current, current)


@pytest.mark.parametrize("seed", range(5))
def test_noise_does_not_turn_small_pulses_into_charging(read, seed):
    random = np.random.default_rng(seed)
    current = np.repeat(np.c_[np.zeros(200), random.choice([0.05, 0.2, 5], 200)].ravel(), 3)
    log = read(text(columns=(np.arange(1200), current, 4 - 0.05 * current + random.normal(0, 0.01, 1200))))
    np.testing.assert_array_equal(log.current, current)


def test_columns_that_only_look_alike_are_passed_over(read):
    header = "Step_Time(s),Test_Time(s),Current limit,Current,Cell 1 voltage,Voltage,Chamber temp,Temp (°F),mAh"
    log = read(text(header, (TIME % 5, TIME, TIME, -CURRENT, TIME, VOLTAGE, TIME, 50 + 0 * TIME, 7 - 1000 * CHARGE)))
    assert_clean(log)
    np.testing.assert_allclose(log.temperature, 10)
    np.testing.assert_allclose(log.counted, CURRENT * 0.5, atol=1e-9)
    assert "'Current' in A (assumed)" in log.notes[0]
    assert "discharge is negative" in log.notes[1]


def test_a_file_without_a_header_needs_its_columns_and_doubtful_units(read):
    bare = text("", (VOLTAGE, 1000 * TIME, 1000 * CURRENT))
    options = {}
    for missing, answer in (
        ("time", "2"),
        ("current", "3"),
        ("voltage", "1"),
        ("time_unit", "ms"),
        ("current_unit", "mA"),
    ):
        with pytest.raises(UserError, match=f"--{missing.replace('_', '-')}"):
            read(bare, **options)
        options[missing] = answer
    assert_clean(read(bare, **options))


def test_holes_and_junk_are_left_out_and_reported(read):
    log = read(
        text().replace("\n5.5,2.5,", "\n5.5,,") + "".join(f"{30 + row},0,3.97\n" for row in range(6)) + "36,0,3.1"
    )
    assert len(log.time) == 65
    assert "2 rows with a missing value or no battery, the first on line 13" in log.notes[1]


def test_a_coarse_clock_is_spread_and_a_few_repeated_stamps_stay(read):
    assert_clean(read(text(columns=(np.floor(TIME), CURRENT, VOLTAGE))))
    assert (np.diff(read(text().replace("\n5.5,", "\n5.0,")).time) == 0).sum() == 1


def test_a_counter_that_does_not_follow_the_current_is_not_used(read):
    log = read(text(HEADER + ",Charge", (TIME, CURRENT, VOLTAGE, 1000 * CHARGE)))
    assert log.counted is None
    assert "--charge-unit" in log.notes[-1]


def test_a_steady_discharge_shows_its_sign_by_its_trend(read):
    assert read(text(columns=(TIME, 0 * TIME - 1, 4 - TIME / 100))).current[0] == 1


NOISE = np.random.default_rng(0).normal(4, 0.01, 60)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (text(columns=(TIME[:5], CURRENT[:5], VOLTAGE[:5])), {}, "a fit needs 20"),
        (text().replace("\n5.5,2.5", "\n5.5,2.5x"), {}, "line 13: '2.5x' is not a number"),
        (text().replace("\n5.5,2.5", "\n5.5,1e300"), {}, "line 13: '1e300' is not a believable current"),
        (text().replace("\n5.5,", "\n1.0,"), {}, "line 13: time goes back by 4 s"),
        (text(HEADER + ",Pack voltage", (TIME, CURRENT, VOLTAGE, VOLTAGE)), {}, "could be .* choose with --voltage"),
        (text().replace("\n0.0,0.0", "\n0.0,x"), {}, "line 2: 'x' is not a number"),
        (text("time,current,voltage", (45415 + TIME / 86400, CURRENT, VOLTAGE)), {}, "--time-unit"),
        (text().replace("(V)", "(mV)"), {}, "is not a battery's"),
        (text().replace("(A)", "(furlongs)"), {}, "--current-unit"),
        (text("time,current,voltage", (TIME, CURRENT, 1000 * VOLTAGE)), {}, "--voltage-unit"),
        (text(HEADER + ",temp", (TIME, CURRENT, VOLTAGE, 0 * TIME + 77)), {}, "--temperature-unit"),
        (text(columns=(TIME, CURRENT, NOISE)), {}, "--discharge positive or"),
        (text(columns=(TIME, 0 * TIME, VOLTAGE)), {}, "no current flows"),
        (text(columns=(range(60), ['"1,250"'] * 60, [4] * 60)), {}, "decimals or thousands"),
        (text("time,current,voltage,Ah", (TIME, 100 * CURRENT, VOLTAGE, CHARGE / 10)), {}, "another unit than"),
        (text("Time,Total time,Amps,Volts", (TIME, 2 * TIME, CURRENT, VOLTAGE)), {}, "could be .* with --time"),
        (text("t,I,U", (20240531134500 + TIME, CURRENT, VOLTAGE)), {}, "looks like a date; give --time-format"),
        (text().replace("\n", "\n# "), {}, "0 rows have a time"),
        (text(), {"discharge": "negative"}, "falls when the current is positive"),
        (text(), {"voltage": "Voltag"}, "Did you mean 'Voltage"),
        (text(), {"voltage": "4"}, "numbered from 1 to 3"),
        (text(), {"voltage": "2", "voltage_unit": "V"}, "cannot be both"),
    ],
    ids=lambda value: "" if len(value) > 45 else None,
)
def test_what_is_wrong_or_ambiguous_is_named(read, content, options, message):
    with pytest.raises(UserError, match=message):
        read(content, **options)
