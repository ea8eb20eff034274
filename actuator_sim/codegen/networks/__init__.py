"""From an ONNX file to a Warp function for one row of its batch.

`model_file` reads it, `tracing` and `operators` reduce it to `arithmetic`, and `source` writes that as Warp code.
`lanes` writes it for several rows at once. Only the first two need the onnx package.
"""
