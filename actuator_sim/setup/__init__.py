"""``init`` and ``check``: a first parameter file from a URDF, and what follows from one."""
