import json

import pytest

from actuator_sim.errors import UserError
from actuator_sim.fit.servo.logs import find_logs, read_logs

ENTRIES = [
    {"timestamp": 5 + 0.25 * n, "position": 0.1 * n, "goal_position": 0.2 * n, "torque_enable": n < 3} for n in range(5)
]
LOG = {"mass": 0.5, "length": 0.2, "kp": 16, "vin": 6.0, "motor": "STS-3032", "entries": ENTRIES}


@pytest.fixture
def read(tmp_path):
    def run(content, encoding="utf-8", **options):
        (tmp_path / "log.json").write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return read_logs([tmp_path / "log.json"], **options)[0]

    return run


def changed(**keys):
    return LOG | {"entries": [*ENTRIES[:4], ENTRIES[4] | keys]}


def test_a_log_gives_its_rig_and_motion(read):
    log = read(LOG | {"arm-mass": 0.3})
    assert (log.motor, log.kp, log.vin, log.first_speed) == ("sts3032", 16, 6, 0)
    assert (log.inertia, log.weight_torque) == pytest.approx((0.6 * 0.04, 0.65 * 0.2 * 9.80665))
    goal, enabled, position = log.resample(0.4, 3)
    assert [*goal, *enabled, *position] == pytest.approx([0, 0.32, 0.64, 1, 1, 0, 0, 0.16, 0.32])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_ways_to_save_it_read_the_same(read, encoding):
    entries = [{key.title(): str(value) for key, value in entry.items()} for entry in ENTRIES]
    log = read(LOG | {"mass": "0.5", "arm_mass": None, "entries": [entries[0], *entries]}, encoding)
    assert (log.rig, list(log.time), list(log.enabled)) == ((0.5, 0, 0.2), [0, 0.25, 0.5, 0.75, 1], [1, 1, 1, 0, 0])


def test_a_supply_voltage_is_asked_for_and_never_overridden(read):
    with pytest.raises(UserError, match="--vin"):
        read(LOG | {"vin": None})
    assert (read(LOG | {"vin": None}, vin=12.0).vin, read(LOG, vin=12.0).vin) == (12, 6)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("time,position\n0,1", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ({"model": "m1"}, "not a pendulum log"),
        (LOG | {"entries": [1, 2]}, "entry 1 must be a JSON object"),
        (LOG | {"mass": 490}, "'mass' is 490; .* kg"),
        (LOG | {"mass": 0}, "both 0"),
        (LOG | {"kp": [1]}, r"'kp' is \[1\], not a finite number"),
        (changed(position=None), "entry 5: 'position' is missing"),
        (changed(position=float("nan")), "entry 5: 'position' is nan"),
        (changed(goal_position=90), "entry 5: 'goal_position' is 90.* in rad"),
        (changed(timestamp=5.5), "entry 5: 'timestamp' goes back"),
        (changed(timestamp=9), "entry 5 follows a gap"),
        (changed(timestamp=6000), "in seconds"),
    ],
    ids=range(13),
)
def test_a_bad_log_is_refused_with_the_cause(read, content, problem):
    with pytest.raises(UserError, match=rf"log\.json: .*{problem}"):
        read(content)


def test_folders_stand_for_their_logs_and_each_counts_once(tmp_path):
    with pytest.raises(UserError, match=r"holds no \.json"):
        find_logs([tmp_path])
    for name in ("b.JSON", "a.json", "notes.txt"):
        (tmp_path / name).touch()
    assert find_logs([tmp_path, tmp_path / "a.json"]) == [tmp_path / "a.json", tmp_path / "b.JSON"]
    with pytest.raises(UserError, match="No such file"):
        read_logs([tmp_path / "c.json"])
