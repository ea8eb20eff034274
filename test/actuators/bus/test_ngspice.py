"""The bus and a driver's diodes against circuits in ngspice, which has real switches, diodes and three windings."""

import shutil
import subprocess

import numpy as np
import pytest
from power_rig import stage, trace

pytestmark = pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")


def simulate(folder, netlist, step, duration, *vectors):
    """Return the time and some vectors of a transient run, at even steps."""
    names = " ".join(vectors)
    control = (
        f"tran {step} {duration} 0 {step} uic\nlinearize {names}\nset wr_singlescale\nwrdata out.txt {names}\nquit"
    )
    (folder / "circuit.cir").write_text(f"circuit\n{netlist}\n.control\n{control}\n.endc\n.end\n")
    subprocess.run(["ngspice", "-n", "-b", "circuit.cir"], cwd=folder, capture_output=True, timeout=120, check=True)
    columns = np.loadtxt(folder / "out.txt").T
    assert columns[0, -1] == pytest.approx(duration, rel=0.01)
    return columns


@pytest.mark.parametrize("speed", [24, 36, 48])
def test_a_driver_that_is_off_brakes_as_a_three_phase_bridge_does(tmp_path, speed):
    hertz, peak = 108.5 * speed / (2 * np.pi), speed / np.sqrt(3)
    phases = "\n".join(
        f"V{n} e{n} star SIN(0 {peak} {hertz} 0 0 {120 * n})\nR{n} e{n} w{n} 0.275\nL{n} w{n} t{n} 243u\n"
        f"Dh{n} t{n} bus body\nDl{n} 0 t{n} body\nRs{n} t{n} 0 100k"
        for n in range(3)
    )
    power = "+".join(f"v(e{n},star)*i(V{n})" for n in range(3))
    netlist = f"{phases}\nVbus bus 0 24\nBt torque 0 V=({power})/{speed}\n.model body D(IS=1e-11 CJO=1n)"
    _, torque, charging = simulate(tmp_path, netlist, 1e-3 / hertz, 12 / hertz, "v(torque)", "i(Vbus)")
    pipe = stage(1, speed, 0, {"main.nominal_voltage": 24, "g.driver.diodes": True})
    pipe.inputs.enabled[:] = False
    _, out = trace(pipe, 0.001, 1000)
    assert out.effort[0] == pytest.approx(torque[-4000:].mean(), rel=0.15, abs=0.01)
    # The law takes the reactance for a resistance, and so returns less: docs/models/bus.md says by how much.
    assert 0.64 * charging[-4000:].mean() - 0.01 <= -out.current[0] <= charging[-4000:].mean() + 0.01


@pytest.mark.parametrize(("rate", "within"), [(10_000, 0.05), (1000, 0.4)])
def test_a_sag_and_then_braking_into_a_blocked_pack_with_a_chopper(tmp_path, rate, within):
    """Four motors at 20 rad/s give 15 N·m for 30 ms, and then brake with 12 N·m."""
    netlist = """
        Vpack e 0 48
        Bpack e bus I=max(v(e,bus), 0)/0.15
        Cbus bus 0 20m IC=48
        Vamps amps 0 PWL(0 15 30m 15 30.001m -12)
        Bmotors bus 0 I=4*v(amps)*(20+0.55*v(amps))/v(bus)
        Schopper bus hot bus 0 chopper
        Rbrake hot 0 3
        .model chopper SW(VT=52 VH=0.01 RON=1u ROFF=1G)
    """
    time, volts, hot = simulate(tmp_path, netlist, 2e-6, 0.1, "v(bus)", "v(hot)")
    changes = {"main.resistance": 0.15, "main.capacitance": 0.02, "main.charge_blocked": True}
    pipe = stage(4, 20, 15, changes | {"main.brake": {"voltage": 52, "resistance": 3}})
    times, out = trace(pipe, 0.1, rate, lambda now: pipe.inputs.feedforward[0, :4].fill(15 if now < 0.03001 else -12))
    # The error of a tick is in proportion to the step in power, and the second step is 1.4 times the first.
    assert (np.abs(out.voltage - np.interp(times, time, volts)) < within * np.where(times < 0.0301, 1, 1.4)).all()
    assert out.brake_power.sum() / rate == pytest.approx((hot**2 / 3).mean() * 0.1, rel=within / 5)


def test_a_latch_trips_at_the_same_time_behind_a_current_loop(tmp_path):
    """Twelve like motors at rest are asked for 12 N·m more each second."""
    netlist = """
        Vpack e 0 24
        Rpack e bus 0.3
        Cbus bus 0 0.2m IC=24
        Berror error 0 V=12*time-i(Vwinding)
        Bsum 0 sum I=v(error)
        Csum sum 0 1 IC=0
        Bbridge u 0 V=(1-v(off))*max(min(1.5*v(error)+1700*v(sum), 0.9*v(bus)), -0.9*v(bus))
        Vwinding u a 0
        Rwinding a b 0.55
        Lwinding b 0 486u
        Bdraw bus 0 I=12*v(u)*i(Vwinding)/v(bus)
        Blatch 0 off I=(1-v(off))*max(min((14-v(bus))*100+v(off)*1000, 1), 0)
        Coff off 0 1u IC=0
    """
    time, off, volts = simulate(tmp_path, netlist, 2e-5, 0.8, "v(off)", "v(bus)")
    changes = {"main.nominal_voltage": 24, "main.resistance": 0.3, "main.capacitance": 2e-4}
    pipe = stage(12, 0, 0, changes | {"g.driver.undervoltage": 14})
    times, out = trace(pipe, 0.8, 1000, lambda now: pipe.inputs.feedforward.fill(12 * now))
    assert times[np.argmax(out.trips != 0) - 1] == pytest.approx(time[np.argmax(off > 0.5)], abs=0.003)
    assert out.voltage[-1] == pytest.approx(volts[-1], abs=0.01)
