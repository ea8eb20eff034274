"""Closed-loop sweeps: a job in many variants, searched with ``--find`` and shared among processes or machines."""
