"""The operators' attributes, optional inputs and outputs, element types and older forms, against onnxruntime.

The traced program runs in NumPy here, so nothing is compiled. test_operators.py holds the kernels to the same peer.
"""

import math

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from onnx_graphs import Sketch  # noqa: E402

from actuator_sim.codegen.networks.tracing import trace  # noqa: E402

FLOAT, INT32, INT64, BOOL, DOUBLE = 1, 6, 7, 9, 11
SHAPE = (2, 3, 4)
NOT_IN_NUMPY = {
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
}


def recurrent(operator, *, bias=True, states=(), outputs=(0, 1), **attributes):
    """Two samples of a batch of three. ``states`` says which initial ones are given."""

    def case(s):
        gates = 2 * {"GRU": 3, "LSTM": 4}[operator]
        first = [s.Reshape(s.Gather(s.Reshape("x", [4, 6]), n), [1, 3, 2]) if on else "" for n, on in enumerate(states)]
        names = [f"out{n}" if n in outputs else "" for n in range(max(outputs) + 1)]
        tables = s.normal(1, gates, 4), s.normal(1, gates, 2), s.normal(1, 2 * gates) if bias else ""
        getattr(s, operator)("x", *tables, "", *first, hidden_size=2, outputs=names, **attributes)
        return list(filter(None, names))

    return case


def statistics(s, *shape):
    return *s.normal(3, *shape), abs(s.normal(*shape)) + 0.1


def whole(s):
    return s.Cast(s.Mul("x", 3.0), to=INT64)


CASES = [
    # Casts
    *((13, lambda s, to=to: s.Cast("x", to=to)) for to in (INT32, INT64, BOOL, DOUBLE)),
    *((19, lambda s, like=like: s.CastLike("x", like)) for like in (np.int32(0), 0, True, 0.0)),
    (19, lambda s: s.CastLike("x", s.Greater("x", 0.0))),
    (19, lambda s: s.CastLike("x", s.Transpose(whole(s)))),
    (19, lambda s: s.CastLike("x", s.Where(s.Less("x", 0.0), 1, 2))),
    (19, lambda s: s.Add(whole(s), s.CastLike(-1.7, whole(s)))),
    (19, lambda s: s.And(s.Less("x", 0.0), s.CastLike(0.3, s.Less("x", 1.0)))),
    (19, lambda s: s.Not(s.Cast(s.Relu("x"), to=BOOL))),
    (13, lambda s: s.Clip(s.Abs(s.Sub(s.Mul(whole(s), 2), 1)), 2, 7)),
    (13, lambda s: s.ReduceSum(s.Cast(s.Less("x", 0.0), to=INT64), [1])),
    (13, lambda s: s.Pow("x", 3)),
    # Constants
    (13, lambda s: s.Add(whole(s), s.Div([-7, 7, -1, 9], [2, -2, 2, 4]))),
    (13, lambda s: s.Add(whole(s), s.Mod([-7, 7, -1, 9], [2, -2, 2, 4]))),
    (13, lambda s: s.Add("x", s.Mod([-7.0, 7, -1, 9], [2.0, -2, 2, 4], fmod=1))),
    (13, lambda s: s.Add("x", s.Constant(value_floats=[1.0, 2.0, 3.0, 4.0]))),
    (13, lambda s: s.Add(whole(s), s.Range(9, 1, -2))),
    (13, lambda s: s.Add("x", s.ConstantOfShape([4]))),
    (15, lambda s: s.Add(whole(s), s.ReduceProd(s.Shape("x", start=-3, end=-1), keepdims=0))),
    (13, lambda s: s.Add(whole(s), s.Size(s.Less("x", 0.0)))),
    # Comparisons, with ties and with NaN
    *(
        (16, lambda s, name=name: getattr(s, name)(s.Sqrt("x"), 1.0))
        for name in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
    ),
    (16, lambda s: s.Where([True, False, False, True], 2.0, "x")),
    # Activations
    (13, lambda s: s.Celu("x", alpha=2.0)),
    (13, lambda s: s.Selu("x", alpha=2.0, gamma=3.0)),
    (13, lambda s: s.LeakyRelu("x", alpha=2.0)),
    (13, lambda s: s.HardSigmoid("x", alpha=0.7, beta=0.1)),
    (13, lambda s: s.PRelu("x", s.normal(3, 1))),
    (13, lambda s: s.PRelu(s.normal(*SHAPE), "x")),
    (10, lambda s: s.Clip("x", min=-0.5, max=0.7)),
    (10, lambda s: s.Clip("x", max=0.7)),
    (13, lambda s: s.Clip("x", 1.0, -1.0)),
    (13, lambda s: s.Clip("x")),
    (13, lambda s: s.Clip(s.normal(4), "", s.ReduceSum("x", keepdims=0))),
    *((13, lambda s, name=name: getattr(s, name)(0.2, s.normal(3, 1), "x")) for name in ("Max", "Min", "Sum")),
    (13, lambda s: s.Max("x")),
    # Layers
    (13, lambda s: s.Dropout("x", 0.5, False, seed=1, outputs=["kept", "mask"])),
    (10, lambda s: s.Dropout("x", ratio=0.9)),
    (17, lambda s: s.LayerNormalization("x", s.normal(4), outputs=["y", "mean", "inverse"])),
    (17, lambda s: s.LayerNormalization("x", *s.normal(2, 3, 4), axis=1, epsilon=0.5, outputs=["y", "", "inverse"])),
    (17, lambda s: s.LayerNormalization("x", s.normal(4), axis=-2)),
    (15, lambda s: s.BatchNormalization("x", *statistics(s, 3), epsilon=0.5, momentum=0.1)),
    (7, lambda s: s.BatchNormalization("x", *statistics(s, 3, 4), spatial=0)),
    *(
        (13, lambda s, shape=shape: s.Gemm(s.Flatten("x"), s.normal(12, 2), s.normal(1, *shape)[0], beta=3.0))
        for shape in ((), (1,), (2,), (2, 1), (2, 2))
    ),
    (13, lambda s: s.Gemm(s.Flatten("x"), s.normal(12, 12), s.Flatten("x"), alpha=2.0, beta=0.5, transB=1)),
    (13, lambda s: s.Gemm(s.Flatten("x"), s.normal(2, 5), "", transA=1)),
    (13, lambda s: s.MatMul(s.Reshape("x", [-1]), s.normal(24, 2))),
    (13, lambda s: s.Conv("x", s.normal(2, 3, 2), "", auto_pad="VALID", kernel_shape=[2])),
    (13, lambda s: s.Conv("x", s.normal(2, 3, 2), s.normal(2), pads=[0, 3], strides=[2], dilations=[3])),
    (11, lambda s: s.ReduceSum("x", axes=[-1, 0], keepdims=0)),
    (13, lambda s: s.ReduceMean("x", axes=[2, 1])),
    (18, lambda s: s.ReduceMean("x", "", noop_with_empty_axes=1)),
    (18, lambda s: s.ReduceSum("x", np.zeros(0, np.int64))),
    *((14, recurrent(name, bias=False)) for name in ("GRU", "LSTM")),
    (7, recurrent("GRU", states=[True], outputs=[1], linear_before_reset=1)),
    (14, recurrent("GRU", states=[True], activations=["Sigmoid", "Tanh"], direction="forward")),
    (14, recurrent("LSTM", states=[False, True], outputs=[2])),
    (14, recurrent("LSTM", states=[True], outputs=[0, 1, 2])),
    # Rearranging
    (10, lambda s: s.Pad("x", pads=[0, 1, 2, 0, 0, 1], value=5.0)),
    (10, lambda s: s.Pad("x", pads=[0, 1, 2, 0, 0, 1])),
    (10, lambda s: s.Pad("x", pads=[0, 1, 2, 0, 0, 1], mode="reflect")),
    *((19, lambda s, mode=mode: s.Pad("x", [0, 1, 2, 0, 2, 1], mode=mode)) for mode in ("edge", "reflect", "wrap")),
    (18, lambda s: s.Pad("x", [1, 2, 0, 1], "", [-1, 0])),
    (18, lambda s: s.Pad("x", [0, -1, 1, 0, 1, -2], 3.0)),
    (9, lambda s: s.Slice("x", starts=[1, -3], ends=[9, -1], axes=[1, 2])),
    (13, lambda s: s.Slice("x", [9, 2], [-99, 0], "", [-1, -1])),
    (13, lambda s: s.Slice("x", [-99], [-99], [-1], [-1])),
    (11, lambda s: s.Split("x", axis=-1, split=[1, 3], outputs=["a", "b"])),
    (13, lambda s: s.Split("x", outputs=["a", "b"])),
    (18, lambda s: s.Split("x", axis=1, num_outputs=2, outputs=["a", "b"])),
    *((11, lambda s, axes=axes: s.Unsqueeze("x", axes=axes)) for axes in ([3, 0], [-1, -3])),
    (9, lambda s: s.Unsqueeze("x", axes=[3, 0])),
    (11, lambda s: s.Add(whole(s), s.Unsqueeze(s.ReduceSum([[1, 2], [3, 4], [5, 6]], axes=[1], keepdims=0), axes=[1]))),
    (10, lambda s: s.Add("x", s.Pad(s.Clip([-1.0, 2.0], min=0.5), pads=[1, 1], value=3.0))),
    (13, lambda s: s.Unsqueeze("x", [3, -5])),
    *((11, lambda s, axes=axes: s.Squeeze(s.Reshape("x", [1, 6, 1, 4, 1]), axes=axes)) for axes in ([2, 0], [-1, 0])),
    (11, lambda s: s.Squeeze(s.Reshape("x", [1, 6, 1, 4]))),
    (13, lambda s: s.Squeeze(s.Reshape("x", [1, 6, 1, 4, 1]), [-1, 0])),
    *((13, lambda s, axis=axis: s.Flatten("x", axis=axis)) for axis in (0, -1, 3)),
    (13, lambda s: s.Gather("x", [[-1, 0], [2, 2]], axis=-2)),
    (13, lambda s: s.Gather("x", 1)),
    (14, lambda s: s.Reshape("x", [0, -1, 2])),
    (13, lambda s: s.Expand("x", [2, 1, 1, 4])),
    (13, lambda s: s.Transpose("x", perm=[1, 2, 0])),
    (13, lambda s: s.Concat(s.normal(2, 1, 4), "x", axis=-2)),
]


def run(program, inputs):
    values = np.zeros(program.size)
    values[: program.inputs] = inputs
    for step in program.operations:
        operands = values[step.operands]
        if step.function:
            with np.errstate(invalid="ignore"):
                result = (NOT_IN_NUMPY.get(step.function) or getattr(np, step.function))(*operands)
        else:
            result = operands[0] @ step.weight + step.bias
        values[step.start : step.start + step.size] = result
    return values[program.outputs]


@pytest.mark.parametrize(("opset", "case"), CASES, ids=[f"line {case.__code__.co_firstlineno}" for _, case in CASES])
def test_values_and_shapes_match_onnxruntime(opset, case, tmp_path):
    s, size = Sketch(), 200
    s.input("x", *SHAPE)
    s.input("spare", size)
    results = case(s)
    results = [results] if isinstance(results, str) else filter(None, results)
    flat = [s.Reshape(s.Cast(one, to=FLOAT), [-1]) for name in results for one in (s.Shape(name), name)]
    # A drive has one effort, so the results leave as its next state.
    s.Gather(s.Concat(*flat, np.zeros(size), axis=0), np.arange(size), outputs=["all"])
    s.Gather("spare", [0], outputs=["effort"])
    path = s.save(tmp_path / "a.onnx", {"effort": (1,), "all": (size,)}, opset=opset)
    x = np.random.default_rng(0).permutation([0, 1, -1, *np.linspace(-2.9, 2.8, 21)]).astype(np.float32)
    session, inputs = onnxruntime.InferenceSession(path), {"x": x.reshape(SHAPE), "spare": np.zeros(size, "f")}
    try:
        (expected,) = session.run(["all"], inputs)
    except onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument as error:
        if "Size of scale and bias" not in str(error):
            raise
        pytest.skip("onnxruntime 1.23, the last for Python 3.10, cannot broadcast a LayerNormalization's scale")
    found = run(trace(onnx.load(path), {"hidden_out_name": "all"}).arithmetic, np.append(x, np.zeros(size)))[1:]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=3e-6)  # float32's rounding
