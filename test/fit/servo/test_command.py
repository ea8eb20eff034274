import argparse
import json

import numpy as np
import pytest
from servo_bench import close_loop
from servo_logs import SERVO, SUPPLY, ZERO_ANGLES, write_logs

from actuator_sim import Pipeline
from actuator_sim.commands import fit as command
from actuator_sim.errors import UserError
from actuator_sim.fit.servo.logs import read_logs


@pytest.fixture
def fit(capsys, tmp_path):
    def run(*words):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        command.run(parser.parse_args(["servo", *map(str, words), "-o", str(tmp_path / "fitted.yaml")]))
        return capsys.readouterr().out

    return run


def test_it_recovers_a_known_servo_in_a_file_that_loads_as_it_is(fit, tmp_path):
    left_out = write_logs(tmp_path / "left_out", [16])
    figures = json.loads(fit(write_logs(tmp_path / "logs", [6, 32]), "--validate", left_out, "--json"))
    assert figures["validation_mae"] < 0.003 and figures["warnings"] == []
    for key, value in SERVO["motor"].items():
        assert figures[key] == pytest.approx(value, rel=0.05)
    assert figures["delay"] == pytest.approx(0.012, abs=0.0011)
    assert figures["supply_resistance"] == pytest.approx(SUPPLY["resistance"], abs=0.2)
    assert {rig["mass"]: rig["zero_angle"] for rig in figures["rigs"]} == pytest.approx(ZERO_ANGLES, abs=0.003)
    assert (tmp_path / "fitted.png").read_bytes().startswith(b"\x89PNG")

    pipe, (log,) = Pipeline.from_yaml(tmp_path / "fitted.yaml"), read_logs([left_out / "0.json"])
    assert pipe.config.warnings() == []
    pipe.set("actuators.servo.drive.kp", log.kp)
    goal, _, measured = log.resample(0.001, 2900)
    position = close_loop(
        pipe,
        log.inertia + figures["armature"],
        lambda t, q: -log.weight_torque * np.sin(q + figures["rigs"][0]["zero_angle"]),
        len(goal),
        inputs=lambda t, v: {"target_position": goal[round(t * 1000)]},
    )[0, :, 0]
    reported = next(entry["mae"] for entry in figures["logs"] if entry["path"] == str(log.path))
    assert abs(position[:-1] - measured[1:]).mean() == pytest.approx(reported, abs=3e-4)


def test_an_unknown_servo_is_fitted_with_a_warning(fit, tmp_path):
    text = fit(write_logs(tmp_path / "logs", [12], motor="home made"))
    assert "Warning: No preset knows this servo" in text and "error: 0.00" in text
    assert "No preset knows" in (tmp_path / "fitted.yaml").read_text()


def test_logs_that_cannot_be_fitted_together_or_at_all_are_refused(fit, tmp_path):
    first = write_logs(tmp_path / "a", [8], seconds=1.0)
    with pytest.raises(UserError, match=r"different servos: mx64 .*xl330"):
        fit(first, write_logs(tmp_path / "b", [8], "XL-330", 1.0))
    with pytest.raises(UserError, match="both fitted and given to --validate"):
        fit(first, "--validate", first / "1.json")
    with pytest.raises(UserError, match="hardly moves"):
        fit(write_logs(tmp_path / "c", [1e-6], seconds=1.0) / "0.json")
    assert not (tmp_path / "fitted.yaml").exists()


def test_a_poor_fit_writes_nothing_unless_asked_to(fit, tmp_path):
    logs = write_logs(tmp_path / "logs", [12], seconds=2.0)
    log = json.loads((logs / "0.json").read_text())
    log["entries"] = [entry | {"position": -entry["position"]} for entry in log["entries"]]
    (logs / "0.json").write_text(json.dumps(log))
    with pytest.raises(UserError, match=r"nothing was written(.|\n)*misses .*0\.json by"):
        fit(logs)
    assert list(tmp_path.iterdir()) == [logs]
    fit(logs, "--keep-poor-fit")
    assert "Warning: The model misses" in (tmp_path / "fitted.yaml").read_text()


@pytest.mark.parametrize(("servo", "middle", "target"), [("sts3032", 16, 0.025), ("xl330", 400, 0.037)])
def test_measured_servos_with_the_middle_gain_left_out(fit, shared_data, servo, middle, target):
    logs = read_logs(sorted((shared_data / "servo" / servo / "logs").iterdir()))
    fitted, left_out = ([log.path for log in logs if (log.kp == middle) == out] for out in (False, True))
    assert json.loads(fit(*fitted, "--validate", *left_out, "--json"))["validation_mae"] <= target
