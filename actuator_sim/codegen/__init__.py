"""Joins laws into kernels: `steps` describes the work, `chain` routes its values, `kernel` writes the code.

A kernel loads each law's arguments, calls the laws in order and stores the results, so a tick is one graph launch with
no allocation. ``dt`` and every live parameter are read from arrays, but a Python ``bool`` attribute is compiled in.
A user's class that overrides its family's method becomes a call between two kernels. Joints whose parts have the same
classes, shared values and table lengths run as one batch, so the source grows only with the kinds of joint.

Sums have a fixed order, so runs repeat bit for bit. The tests hold three forms to each other: the plain `WorldKernel`,
where a thread takes one world; `BlockKernel` for the CPU, where it takes up to 64; and `TeamKernel` for CUDA, where it
takes one joint.
"""
