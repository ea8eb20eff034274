"""Stands for the folder test/ as a package, so that benchmarks can use the tests' networks, logs and checks."""

from pathlib import Path

__path__ = [str(Path(__file__).parents[1] / "test")]
