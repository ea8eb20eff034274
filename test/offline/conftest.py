import os

import pytest
from setups import vary, write_parameters


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Return the function that writes a parameter file and a bag."""
    from recordings import ROBOT, write_bag

    monkeypatch.chdir(tmp_path)

    def write(entries, changes=None, base=ROBOT, **options):
        name = f"in{len(os.listdir())}"
        suffix = ".bag" if options.get("release") == "noetic" else ""
        params = write_parameters(tmp_path / f"{name}.yaml", vary(base, changes))
        return params, write_bag(tmp_path / f"{name}{suffix}", entries, **options)

    return write
