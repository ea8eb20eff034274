"""The public battery logs of docs/reference/accuracy.md, as files and options for `actuator_sim fit battery`."""

import numpy as np
from scipy.io import loadmat

PANASONIC = {
    "slow_25C": "C20 OCV",
    "pulses_25C": " 25degC_5Pulse",
    "pulses_0C": " 0degC_5pulse",
    "pulses_n10C": "_n10degC_5pulse",
    "pulses_n20C": "_n20degC_5Pulse",
    "hwfet_25C": " 25degC_HWFTa",
    "mixed_0C": "_0degC_Cycle_4",
    "mixed_n10C": "_n10degC_Cycle_1",
    "hwfet_n20C": "_n20degC_HWFET",
    "us06_25C": " 25degC_US06",
    "us06_10C": "_10degC_US06",
    "us06_0C": " 0degC_US06",
    "us06_n10C": "_n10degC_US06",
    "us06_n20C": "_n20degC_US06",
}
"""The Panasonic cell's tests, each with a part of its file's name."""
LEFT_OUT = {
    "li_ion": [],
    "panasonic_no_us06": [name for name in PANASONIC if name.startswith("us06")],
    "panasonic_half_a": ["us06_25C", "mixed_0C", "us06_n10C", "hwfet_n20C"],
    "panasonic_half_b": ["hwfet_25C", "us06_10C", "us06_0C", "mixed_n10C", "us06_n20C"],
}
"""What each of its cases leaves out. The halves leave out each drive cycle once."""
LFP = {"lfp_dst": (6434, 15006), "lfp_us06": (19867, 26274), "lfp_fuds": (31177, 39169)}
"""The seconds between which each discharge lies."""
DRONE = ["--time=1", "--time-unit=ms", "--voltage=2", "--voltage-unit=V", "--current=7", "--current-unit=mA"]
DRONE += ["--series-cells=4", "--capacity-ah=1.5"]


def read_panasonic(data, name):
    """Return a test's columns by the tester's names. Its current is negative when discharging."""
    (source,) = data.glob(f"panasonic_18650pf*/*{PANASONIC[name]}*.mat")
    return loadmat(source, simplify_cells=True)["meas"]


def convert_panasonic(data, folder):
    """Write each test as a CSV file, with the tester's own column names."""
    columns = ("Time", "Voltage", "Current", "Ah", "Battery_Temp_degC")
    for name in PANASONIC:
        measured = read_panasonic(data, name)
        rows = np.column_stack([measured[column] for column in columns])
        np.savetxt(folder / f"{name}.csv", rows, "%.10g", ",", header=",".join(columns), comments="")


def split_lfp(data, folder):
    """Write each discharge as a file of its own."""
    header, *lines = (data / "calce_a123_lfp/A1-A123-Dynamics.csv").read_text().splitlines()
    for name, (start, end) in LFP.items():
        own = [line for line in lines if start <= float(line.partition(",")[0]) <= end]
        (folder / f"{name}.csv").write_text("\n".join((header, *own)))


def cases(data, folder):
    """Return each case's fitted logs, left-out logs and options."""

    def files(names):
        return [folder / f"{name}.csv" for name in names]

    flights = {number: data / f"fpv_4s_lipo/{number}.csv" for number in (28, 29, 30)}
    groups = {name: (LFP, [name]) for name in LFP} | {name: (PANASONIC, left) for name, left in LEFT_OUT.items()}
    found = {
        case: (files(name for name in logs if name not in left_out), files(left_out), [])
        for case, (logs, left_out) in groups.items()
    }
    return found | {
        "drone_one_pack": ([flights[30]], [], DRONE),
        "drone": ([flights[28], flights[30]], [flights[29]], DRONE),
        "leaf": (list((data / "nissan_leaf_cell").glob("*.csv")), [], []),
    }
