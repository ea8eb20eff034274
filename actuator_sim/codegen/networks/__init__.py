"""From an ONNX file to a Warp function for one joint.

`model_file` reads it, `tracing` and `operators` reduce it to a `program`, `features` adds the drive's inputs and
memory, `source` writes it as Warp code and `laws` runs that. Only the first two need the onnx package.
"""
