"""Tables and their clocks, as people and testers save them."""

import tracemalloc
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from actuator_sim.errors import UserError
from actuator_sim.offline import table as module
from actuator_sim.offline.table import read_table

NAMES = ["time (s)", "hip/velocity (rad/s)", "hip/effort (Nm)"]
HEADER = ",".join(NAMES)
VALUES = np.array([np.arange(40) * 50.5, np.arange(40) % 7 - 3.25, 1500.125 - np.arange(40)])
CLEAN = "\n".join([HEADER, *(",".join(map(str, row)) for row in VALUES.T)]) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "log.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "log.csv")

    return read


def grouped(thousands, decimal):
    rows = (";".join(f"{value:,}" for value in row) for row in VALUES.T)
    return ";".join(NAMES) + "\n" + "\n".join(rows).translate(str.maketrans({",": thousands, ".": decimal}))


SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "latin-1 title": b"Pr\xfcfstand\n" + CLEAN.encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "# " + CLEAN.replace(HEADER, "time,hip/velocity,hip/effort\ns,rad/s,Nm").replace(",", "   "),
    "padding": CLEAN.replace(",", " , ").replace("\n", "\n\n,,\n"),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"').replace(".", ",") + '"',
    "minus sign": CLEAN.replace("-", "−"),
    "thousands commas": grouped(",", "."),
    "thousands points": grouped(".", ","),
    "thousands spaces": grouped("\xa0", ","),
    "title and footer": "Leg 7, bench 2\nStarted,2024-05-31\n\n" + CLEAN + "End of test\n",
    "NUL lines": "Name,leg\n\0\n" + CLEAN.replace("\n505.0", "\n\0\0\0\n505.0"),
    "numbers above": "Mass,Length,Gain,Volts\nSet:,2000,0.045,20\nBy:,me\n" + CLEAN,
    "a table above": "Step,Seconds,Load\n" + "1,60,0.5\n2,30,1.5\n" + CLEAN,
    "a long table above": "Step,Seconds,Load\n" + "1,60,0.5\n" * 8 + "\n" + CLEAN,
    "two-line cell above": '"Leg 7\nbench 2",left\n\n' + CLEAN,
    "remarks": CLEAN.replace("\n1515.0", "\n# paused, 1, 2\nrest,then,resumed\n1515.0"),
    "header again": CLEAN.replace("\n505.0", f"\n{HEADER}\n505.0"),
    "units below": CLEAN.replace(HEADER, "time (s),hip/velocity,hip/effort\n,[rad/s],[Nm]"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_saved_another_way_reads_the_same(read, way):
    table = read(SAVED[way])
    assert table.names == NAMES
    np.testing.assert_allclose(table.numbers([0, 1, 2]), VALUES, rtol=1e-14)


def test_empty_cells_and_a_footer_are_not_measured_and_rows_know_their_lines(read):
    table = read("Title\n\n" + CLEAN.replace("\n0.0,-3.25,", "\n0.0,,").replace(",1499.125", ",n/a") + "Total,1")
    assert np.argwhere(np.isnan(table.numbers([0, 1, 2]))).tolist() == [[0, 40], [1, 0], [2, 1], [2, 40]]
    assert list(table.cells.index) == list(range(4, 45))


def test_a_comma_that_could_be_either_mark_is_asked_about(read):
    table = read("a;b\n" + "1;1,250\n" * 20)
    with pytest.raises(UserError, match=r"line 2: '1,250' could have decimals or thousands; give --decimal"):
        table.numbers([0, 1])
    assert [table.numbers([1], mark)[0][0] for mark in ",."] == [1.25, 1250]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of numbers"),
        (CLEAN.encode("utf-16"), r"save it as CSV \(UTF-8\)"),
        (CLEAN.replace("\n505.0,", "\n505.0x,"), "line 12: '505.0x' is not a number"),
        (CLEAN.replace("\n0.0,", "\nx,"), "line 2: 'x' is not a number"),
        (CLEAN.replace("\n505.0,", '\n"505.0,'), "quotation mark"),
        (("1," * 999 + "1\n") * 100 + "\n" * 200_000, "100,000,000 cells"),
    ],
    ids=range(6),
)
def test_what_is_wrong_is_named(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content).numbers([0, 1, 2])


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES", 10**6)
    with pytest.raises(UserError, match="over 1 MB"):
        read(CLEAN * 2000)


def test_memory_is_in_proportion_to_the_file(read, monkeypatch):
    content = "t,a,b\n" + "".join(
        f"{row / 100:.4f},{row % 500 / 99:.4f},{row % 700 / 99:.4f}\n" for row in range(10**5)
    )
    monkeypatch.setattr(module, "MAX_BYTES", len(content))  # so much is reserved, though not touched
    tracemalloc.start()
    try:
        assert len(read(content).numbers([0, 1, 2])[0]) == 10**5
        assert tracemalloc.get_traced_memory()[1] < 10 * len(content)
    finally:
        tracemalloc.stop()


ELAPSED = np.arange(40) * 7.5


def clock(read, stamps, form=None):
    time = read("Time\tValue\n" + "".join(f"{stamp}\t1\n" for stamp in stamps)).seconds(0, form)
    return time - time[0]


@pytest.mark.parametrize("eve", [datetime(2024, 2, 1), datetime(2024, 5, 12), datetime(2023, 12, 31)], ids=str)
@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d.%m.%y %H:%M:%S,%f",
        "%y-%m-%d %H:%M:%S.%f",
        "%a %b %d %H:%M:%S.%f %Y",
        "%H:%M:%S.%f",
        "%I:%M:%S.%f %p",
    ],
)
def test_dates_and_times_of_day_run_through_midnight(read, eve, form):
    stamps = [(eve + timedelta(hours=23, minutes=58, seconds=time)).strftime(form) for time in ELAPSED]
    np.testing.assert_allclose(clock(read, stamps), ELAPSED)


def test_a_change_to_summer_time_takes_no_time(read):
    start = datetime(2024, 3, 31, 0, 58, tzinfo=timezone.utc)
    zones = (timezone(timedelta(hours=1 + (time >= 120))) for time in ELAPSED.tolist())
    stamps = [(start + timedelta(seconds=time)).astimezone(zone) for time, zone in zip(ELAPSED, zones, strict=True)]
    np.testing.assert_allclose(clock(read, stamps), ELAPSED)


@pytest.mark.parametrize(
    "form",
    [
        "  {d}d {h:02}:{m:02}:{s:05.2f}",
        "{d} days, {h}:{m:02}:{s:04.1f}",
        "{d}.{h:02}:{m:02}:{s:06.3f}",
        "{hours}:{m:02}:{s:04.1f}",
        "{minutes}:{s:04.1f}",
    ],
)
def test_durations_run_past_a_day(read, form):
    parts = (divmod(86300 + time, 60) for time in ELAPSED.tolist())
    stamps = [
        form.format(d=int(m // 1440), h=int(m // 60 % 24), m=int(m % 60), s=s, hours=int(m // 60), minutes=int(m))
        for m, s in parts
    ]
    np.testing.assert_allclose(clock(read, stamps), ELAPSED)


@pytest.mark.parametrize(
    ("stamps", "form", "span"),
    [
        ([f"0{1 + row // 20}/02/2024 10:00:{row:02}" for row in range(40)], "%d/%m/%Y %H:%M:%S", 86439),
        ([f"10:{row:02}" for row in range(40)], "%H:%M", 39 * 60),
        ([f"0:00:{row:02}:500" for row in range(40)], "%H:%M:%S:%f", 39),
    ],
)
def test_a_clock_that_can_be_read_two_ways_needs_its_format(read, stamps, form, span):
    with pytest.raises(UserError, match=r"line \d+: .*--time-format"):
        clock(read, stamps)
    assert clock(read, stamps, form)[-1] == span


@pytest.mark.parametrize("form", ["%Y", "%Q", "%H%H"])
def test_a_format_that_does_not_fit_is_named(read, form):
    with pytest.raises(UserError, match=r"is not a time.*--time-format"):
        clock(read, ["10:00"] * 40, form)
