"""The public battery logs of docs/accuracy.md, as files and options for `actuator_sim fit battery`."""

import numpy as np
from scipy.io import loadmat

PANASONIC = {
    "pulses_25C": "25degC_5Pulse",
    "pulses_0C": " 0degC_5pulse",
    "us06_25C": "25degC_US06",
    "hwfet_25C": "25degC_HWFTa",
    "us06_0C": " 0degC_US06",
    "slow_25C": "C20 OCV",
}
PULSES, CYCLES = ["pulses_25C", "pulses_0C"], ["us06_25C", "hwfet_25C", "us06_0C"]
LFP = {"lfp_dst": (6434, 15006), "lfp_us06": (19867, 26274), "lfp_fuds": (31177, 39169)}
"""The seconds between which each discharge lies."""
DRONE = ["--time=1", "--time-unit=ms", "--voltage=2", "--voltage-unit=V", "--current=7", "--current-unit=mA"]
DRONE += ["--series-cells=4", "--capacity-ah=1.5"]


def convert_panasonic(data, folder):
    """Write each test as a CSV file, with the tester's own column names."""
    columns = ("Time", "Voltage", "Current", "Ah", "Battery_Temp_degC")
    for name, part in PANASONIC.items():
        (source,) = (data / "panasonic_18650pf").glob(f"*{part}*.mat")
        measured = loadmat(source, simplify_cells=True)["meas"]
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
    found = {
        left: (files(name for name in fixed + group if name != left), files([left]), [])
        for fixed, group in ((PULSES, CYCLES), ([], list(LFP)))
        for left in group
    }
    return found | {
        "panasonic_pulses": (files(PULSES), files(CYCLES), []),
        "panasonic_all": (files(PULSES + CYCLES), [], []),
        "panasonic_to_empty": (files([*PULSES, *CYCLES, "slow_25C"]), [], []),
        "drone_one_pack": ([flights[30]], [], DRONE),
        "drone": ([flights[28], flights[30]], [flights[29]], DRONE),
        "leaf": (list((data / "nissan_leaf_cell").glob("*.csv")), [], []),
    }
