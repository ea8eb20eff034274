"""What a user sees who has not installed the extra."""

import subprocess
import sys


def test_the_error_names_the_extra():
    program = "import sys; sys.modules['torch'] = None; from actuator_sim.mjlab import replace_actuators"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "install actuator_sim with the extra [mjlab]" in done.stderr
