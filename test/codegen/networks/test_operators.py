"""Every operator against onnxruntime, and its gradient against differences of onnxruntime's results.

All cases stand side by side in one graph, as its "state", so that one kernel is compiled.
"""

import numpy as np
import pytest
import warp as wp

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from onnx_graphs import Sketch  # noqa: E402

from actuator_sim.codegen.networks import source  # noqa: E402
from actuator_sim.codegen.networks.operators import OPERATORS  # noqa: E402
from actuator_sim.codegen.networks.tracing import REARRANGING, trace  # noqa: E402

WIDTH = 6
UNARY = """Abs Celu Cos Dropout Elu Erf Exp Flatten Gelu HardSigmoid HardSwish Identity LeakyRelu Mish Neg Relu Selu
Sigmoid Sign Sin Softplus Softsign Tanh"""


def positive(s):
    return s.Add(s.Abs("x"), 0.5)


def other(s):
    return s.Gather("x", [3, 0, 5, 4, 1, 2], axis=1)


def recurrent(s, operator, gates, states, **attributes):
    """Three samples of two inputs each; returns every result."""
    tables = s.normal(1, 2 * gates, 2), s.normal(1, 2 * gates, 2), s.normal(1, 4 * gates)
    first = [s.Reshape(s.Slice("x", [n], [n + 2], [1]), [1, 1, 2]) for n in range(states)]
    names = [f"{operator}{len(s.nodes)}_{n}" for n in range(1 + states)]
    getattr(s, operator)(s.Reshape("x", [3, 1, 2]), *tables, "", *first, hidden_size=2, outputs=names, **attributes)
    return s.Concat(*(s.Reshape(name, [-1]) for name in names), axis=0)


def choice(condition):
    return lambda s: s.Where(condition(s), "x", s.Mul(other(s), 2.0))


CASES = {
    **{name: lambda s, name=name: getattr(s, name)("x") for name in UNARY.split()},
    **{name: lambda s, name=name: getattr(s, name)(positive(s)) for name in ("Log", "Reciprocal", "Sqrt")},
    **{
        name: lambda s, name=name: getattr(s, name)("x", other(s))
        for name in ("Add", "Max", "Min", "Mul", "Sub", "Sum")
    },
    **{
        name: choice(lambda s, name=name: getattr(s, name)("x", 0.25))
        for name in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
    },
    "And Not": choice(lambda s: s.And(s.Greater("x", -0.5), s.Not(s.Greater("x", 0.5)))),
    "Or": choice(lambda s: s.Or(s.Less("x", -0.5), s.Greater("x", 0.5))),
    "Div": lambda s: s.Div(other(s), positive(s)),
    "constant first": lambda s: s.Div(s.normal(6), s.Sub(-0.1, positive(s))),
    "Pow": lambda s: s.Add(s.Pow("x", 2.0), s.Pow(positive(s), s.Tanh(other(s)))),
    "Clip": lambda s: s.Add(s.Clip("x", -0.3, 0.6), s.Clip("x", "", 0.1)),
    "PRelu": lambda s: s.PRelu("x", s.normal(6)),
    "attributes": lambda s: s.Celu(s.Elu(s.Gelu("x", approximate="tanh"), alpha=3.0), alpha=0.5),
    "Gemm": lambda s: s.Gemm("x", s.normal(6, 80), s.normal(1, 80), alpha=0.5, beta=2.0),
    "Gemm transposed": lambda s: s.Gemm(s.Reshape("x", [3, 2]), s.normal(17, 3), transA=1, transB=1),
    "MatMul": lambda s: s.MatMul(s.MatMul("x", s.normal(6, 48)), s.normal(48)),
    "Conv": lambda s: s.Conv(s.Reshape("x", [1, 2, 3]), s.normal(3, 2, 2), s.normal(3), pads=[2, 1], dilations=[2]),
    "Conv strided": lambda s: s.Conv(s.Unsqueeze("x", [1]), s.normal(2, 1, 3), strides=[2]),
    "ReduceMean": lambda s: s.ReduceMean(s.Reshape("x", [1, 2, 3]), [1]),
    "ReduceSum": lambda s: s.ReduceSum("x", keepdims=0),
    "LayerNormalization": lambda s: s.LayerNormalization("x", s.normal(6), s.normal(6)),
    "BatchNormalization": lambda s: s.BatchNormalization("x", *s.normal(3, 6), abs(s.normal(6)) + 0.1),
    "Cast": lambda s: s.Cast(s.Greater("x", 0.0), to=1),
    "CastLike": lambda s: s.Mul("x", s.CastLike(3, "x")),
    "Cast to an integer": lambda s: s.Cast(s.CastLike("x", np.int32(0)), to=1),
    "Pad": lambda s: s.Add(s.Pad("x", [0, 2, 0, 0]), s.Pad("x", [0, 1, 0, 1], 0.5)),
    "Split Concat": lambda s: s.Concat(*s.Split("x", [2, 4], axis=1, outputs=["left", "right"])[::-1], [[7.0]], axis=1),
    "Transpose Tile": lambda s: s.Tile(s.Transpose(s.Reshape("x", [2, 3])), [1, 2]),
    "Squeeze Expand": lambda s: s.Expand(s.Squeeze("x"), s.Concat([2], s.Shape("x"), axis=0)),
    "Slice": lambda s: s.Slice("x", [-1], [0], [1], [-2]),
    "LSTM": lambda s: recurrent(s, "LSTM", 4, 2),
    "GRU": lambda s: recurrent(s, "GRU", 3, 1, linear_before_reset=1),
    "GRU reset first": lambda s: recurrent(s, "GRU", 3, 1),
}
SIZE = 640


def build(path):
    """Return the model, whose second output holds the cases' results padded to `SIZE`, and its node types."""
    s = Sketch()
    s.input("x", 1, WIDTH)
    s.input("unused", SIZE)
    flat = [s.Reshape(case(s), [-1], outputs=[name]) for name, case in CASES.items()]
    s.Slice(s.Concat(*flat, np.zeros(SIZE), axis=0), [0], [SIZE], outputs=["all"])
    s.ReduceSum("x", outputs=["y"])
    return s.save(path, {"y": (1, 1), "all": (SIZE,), **dict.fromkeys(flat, (None,))}), {
        node.op_type for node in s.nodes
    }


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """For each case: our values, onnxruntime's, our gradients and its differences."""
    path, _ = build(tmp_path_factory.mktemp("operators") / "all.onnx")
    program = trace(onnx.load(path), {"output_name": "y", "hidden_out_name": "all"}).arithmetic
    code, Memory = source.NetworkSource(program), wp.types.vector(program.inputs, wp.float32)
    forward, pullback = source.compile_source(code.text, code.values, Memory)

    # Optimising a graph this long would take most of a minute.
    @wp.kernel(module="unique", module_options={"enable_backward": False, "optimization_level": 0})
    def run(
        given: wp.array[Memory], weights: wp.array[source.Lanes], values: wp.array[Memory], rows: wp.array2d[Memory]
    ):
        sample, output = wp.tid()
        seed = Memory()
        seed[1 + output] = 1.0
        values[sample] = forward(given[sample], weights)
        rows[sample, output] = pullback(given[sample], seed, weights)

    # Distinct odd sixteenths: no difference below crosses a kink.
    random = np.random.default_rng(1)
    samples = np.array([random.choice(np.arange(-63, 64, 2) / 16, WIDTH, replace=False) for _ in range(8)])
    samples[::2] /= 2
    given = wp.array(np.pad(samples, ((0, 0), (0, SIZE))), dtype=Memory, device="cpu")
    values, rows = wp.zeros_like(given), wp.zeros((len(samples), SIZE), dtype=Memory, device="cpu")
    weights = wp.array(code.weights, dtype=source.Lanes, device="cpu")
    wp.launch(run, rows.shape, [given, weights, values, rows], device="cpu")
    session = onnxruntime.InferenceSession(path)

    def oracle(x, names=("all",)):
        return session.run(list(names), {"x": x[None].astype(np.float32), "unused": np.zeros(SIZE, np.float32)})

    step = 2.0**-8
    expected = np.array([oracle(x)[0] for x in samples])
    slopes = np.array([[oracle(x + h)[0] - oracle(x - h)[0] for h in step * np.eye(WIDTH)] for x in samples]) / (
        2 * step
    )
    tables = values.numpy()[:, 1 : 1 + SIZE], expected, rows.numpy()[:, :, :WIDTH], slopes.swapaxes(1, 2)
    ends = np.cumsum([len(result) for result in oracle(samples[0], CASES)])
    assert ends[-1] <= SIZE
    return dict(zip(CASES, zip(*(np.split(table, ends, axis=1) for table in tables), strict=True), strict=False))


@pytest.mark.parametrize("case", CASES)
def test_value_and_gradient_match_onnxruntime(compared, case):
    value, expected, gradient, difference = compared[case]
    np.testing.assert_allclose(value, expected, rtol=1e-5, atol=3e-6)
    # The differences are of float32 results: rounding of 1e-6 over a step of 1/128.
    np.testing.assert_allclose(gradient, difference, rtol=1e-3, atol=5e-4)


def test_the_cases_cover_every_operator(tmp_path):
    assert {*OPERATORS, *REARRANGING} - build(tmp_path / "all.onnx")[1] == set()
