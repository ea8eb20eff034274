"""Joins laws into kernels: `steps` describes the work, `chain` routes its values, `kernel` writes the code."""
