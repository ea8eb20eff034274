"""A run's bag, table and plot: what they hold, and that they are never lost or replace anything."""

import gc
import math
import os
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from recordings import figures, read_bag, refusal, run
from run_rig import CART, Hold, Wave, write

import actuator_sim
from actuator_sim import Targets
from actuator_sim.plant.closed_loop import run_plot

CUT = {"cut": {"time": 3.0, "parameter": "batteries.main.resistance", "value": 100.0}}
WAVE = ("--controller", "run_rig:Wave", "--duration", 0.1)


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def drawn(monkeypatch):
    """The rows by label, the titles and the spans of the last plot, which is still drawn."""
    seen, save = [], run_plot.save_figure

    def note(path, rows, titles, spans):
        seen[:] = {row.label.replace("\n", " "): row.panels for row in rows}, titles, spans
        save(path, rows, titles, spans)

    monkeypatch.setattr(run_plot, "save_figure", note)
    return seen


class Stiffening(Wave):
    """It changes its gains, and drops a target half-way."""

    def __call__(self, state):
        velocity = 1.0 if state.time < 0.25 else None
        return Targets(super().__call__(state), velocity, kp=[5, 10 + 10 * (state.time > 0.1)])


def test_a_runs_bag_replays_plots_and_is_followed_to_the_runs_own_figures(tmp_path):
    params, model = write(tmp_path)
    plain, result = (actuator_sim.run(params, model, Stiffening, 0.5, output=name) for name in (None, "bag"))
    assert {**result, "output": None} == plain and "Wrote bag" in str(result)
    pack, topics = result.batteries["main"], read_bag("bag")
    assert len(topics["/joint_efforts"]) == result.ticks == len(topics["/joint_states"]) - 1
    assert [list(one.data) for one in topics["/actuator_sim/kp_commands"]] == [[5, 10], [5, 20]]

    replayed = figures("replay", params, "bag", "--no-run-time")["batteries"]["main"]
    assert replayed["lowest_voltage"] == pytest.approx(pack["lowest_voltage"], 1e-3)
    assert replayed["energy_wh"] == pytest.approx(pack["energy_wh"], 0.03)  # its first state takes no time
    plotted = figures("plot", "bag")
    assert plotted["batteries"]["battery"]["lowest_voltage"] == pack["lowest_voltage"]
    assert plotted["limited_by"] == ["voltage"] and plotted["duration"] == pytest.approx(0.5)
    followed = actuator_sim.run(params, model, follow="bag")
    assert followed.joints == result.joints and followed.batteries == result.batteries


def test_a_table_of_ticks_dates_a_trip_as_the_verdict_does(tmp_path):
    result = actuator_sim.run(*write(tmp_path, script=CUT), Wave, 4, until="failure", output="ticks.csv")
    (trip,), (failure,) = figures("plot", "ticks.csv")["trips"], result.failures
    assert trip["first_time"] == pytest.approx(failure["time"], abs=0.0021) and 3 < failure["time"] < 3.1  # a tick


def test_the_plot_marks_what_gave_way_and_shows_every_tick_around_it(tmp_path, drawn):
    files = write(tmp_path, script={"cut": {**CUT["cut"], "time": 18.0}})
    result = actuator_sim.run(*files, Wave, 20, plot="run.svg", require="shoulder/peak_tracking_error<3")
    (rows, titles, spans), failed = drawn, result.failures[0]["time"]
    whole, near = rows["voltage (V)"]
    assert "FAILED at" in titles[0] and f"{failed:.3f} s: undervoltage trip" in (tmp_path / "run.svg").read_text()
    assert spans == [(0, pytest.approx(20)), (failed - 1, failed + 0.5)]
    assert [*whole.marks[0].starts, *whole.marks[0].ends] == pytest.approx([failed, 20], abs=0.01)
    assert whole.lines[0].values.max() == pytest.approx(result.batteries["main"]["highest_voltage"])
    assert np.diff(near.lines[0].time).max() == pytest.approx(0.002) and np.diff(whole.lines[0].time).max() > 0.003
    errors = {line.label: line.values for line in rows["largest tracking errors (°)"][0].lines}
    peak = math.degrees(result.joints["shoulder"]["peak_tracking_error"])
    assert np.abs(errors["shoulder"]).max() == pytest.approx(peak, 0.02)  # the plot has the state after the last tick
    assert errors["shoulder/peak_tracking_error<3"] == pytest.approx(math.degrees(3))


def test_the_plot_of_a_fall_has_the_tilt_that_ended_the_run(tmp_path, drawn):
    result = actuator_sim.run(*write(tmp_path, CART), Hold, 3, slope=70, until="failure", plot="run.png")
    tilt, limit = drawn[0]["most tilt so far (°)"][0].lines
    assert tilt.values[-1] == pytest.approx(result.peak_tilt) and tilt.values[-1] > limit.values[0] == 60


@pytest.mark.parametrize("fails_at", [0, 0.02])
def test_a_run_that_ends_at_once_still_has_its_files(tmp_path, fails_at):
    class Broken(Hold):
        def __call__(self, state):
            return self.targets + (math.nan if state.time >= fails_at else 0)

    result = actuator_sim.run(*write(tmp_path), Broken, 1, output="bag", plot="run.png")
    assert result.failures[0]["kind"] == "controller" and (tmp_path / "run.png").stat().st_size
    assert len(read_bag("bag")["/joint_states"]) == result.ticks + 1 == 1 + fails_at * 500


@pytest.mark.parametrize(("number", "hangs"), [(signal.SIGINT, False), (signal.SIGTERM, False), (signal.SIGINT, True)])
def test_ctrl_c_keeps_the_run_so_far(tmp_path, number, hangs):
    class Interrupted(Wave):
        def __call__(self, state):
            if state.time == 0.1:
                os.kill(os.getpid(), number)
                time.sleep(1.1 * hangs)
                os.kill(os.getpid(), number)
            return super().__call__(state)

    before = signal.getsignal(number)
    with pytest.raises(KeyboardInterrupt):
        actuator_sim.run(*write(tmp_path), Interrupted, 100, output="bag", junit="report.xml")
    assert len(read_bag("bag")["/joint_efforts"]) == (50 if hangs else 60)
    assert "stopped before its end" in (tmp_path / "report.xml").read_text() and signal.getsignal(number) == before
    assert not list(tmp_path.glob(".*"))


def test_nothing_is_replaced_without_force_and_no_input_with_it(tmp_path):
    params, model = write(tmp_path)
    command = ("run", params, "--model", model)
    run(*command, *WAVE, "-o", "bag", "--plot", "run.png")
    kept = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert "bag exists" in refusal(*command, *WAVE, "-o", "bag")
    assert "run.png exists" in refusal(*command, *WAVE, "-o", "new", "--plot", "run.png")
    assert "the input bag" in refusal(*command, "--follow", "bag", "-o", "bag", "--force")
    assert "lies in, the output bag" in refusal(*command, *WAVE, "-o", "bag", "--plot", "bag/run.png", "--force")
    assert "name a folder for a bag" in refusal(*command, *WAVE, "-o", "new.mcap")
    assert "must end in one of" in refusal(*command, *WAVE, "--plot", "run.doc")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == kept and not (tmp_path / "new").exists()
    run(*command, *WAVE[:-1], 0.2, "-o", "bag", "--force")
    assert len(read_bag("bag")["/joint_efforts"]) == 100


def test_a_thread_can_write_a_runs_files(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(actuator_sim.run, *write(tmp_path), Hold, 0.1, output="bag").result().passed
    assert len(read_bag("bag")["/joint_efforts"]) == 50


def test_memory_does_not_grow_with_the_duration(tmp_path):
    used = []

    class Measuring(Hold):
        def __call__(self, state):
            if state.time == 2:
                tracemalloc.start()
            if state.time > 4 and state.time % 0.5 == 0:
                gc.collect(0)
                used.append(tracemalloc.get_traced_memory()[0])
            return self.targets

    try:
        actuator_sim.run(*write(tmp_path), Measuring, 14, output="bag", plot="run.png")
    finally:
        tracemalloc.stop()
    # The bag's chunk fills and empties every 3 s. Keeping the ticks would add 2 MB between these two.
    assert min(used[-7:]) < min(used[:7]) + 500_000
