"""Checks the equivalent-circuit battery against newton and thevenin, and its charge and energy over an hour.

python benchmarks/battery_laws.py

Nothing here is timed, and every run gives the same figures.
"""

from from_tests.battery_checks import against_newton, against_thevenin, balance, demand

from actuator_sim.pipeline.runner import quiet_warp


def main():
    quiet_warp()
    hour = demand(3600)
    print("| An hour at 100 Hz, against | Largest difference mV | K |\n|---|---|---|")
    print(f"| newton | {1e3 * against_newton(hour, 100):.4f} | |", flush=True)
    volts, kelvins = against_thevenin(hour, 100)
    print(f"| thevenin | {1e3 * volts:.4f} | {kelvins:.4f} |", flush=True)
    slow, fast = (balance(hour, rate) for rate in (100, 1000))
    print("\n| After an hour with every term on | 100 Hz | 1000 Hz |\n|---|---|---|")
    for name in slow:
        print(f"| {name} | {slow[name]:.7g} | {fast[name]:.7g} |")


if __name__ == "__main__":
    main()
