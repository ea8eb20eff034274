import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

from onnx_graphs import Sketch  # noqa: E402

from actuator_sim.codegen.networks.tracing import trace  # noqa: E402
from actuator_sim.errors import UserError  # noqa: E402


@pytest.fixture
def traced(tmp_path):
    return lambda sketch, outputs, **names: trace(onnx.load(sketch.save(tmp_path / "a.onnx", outputs)), names)


def stacked_lstm(batch, batch_first, outputs):
    """Two layers on one pair of state inputs, as PyTorch exports them."""
    s, shape = Sketch(), (2, batch, 2)
    value = s.input("x", *((batch, 1, 2) if batch_first else (1, batch, 2)))
    value, states = (
        s.Transpose(value, perm=[1, 0, 2]) if batch_first else value,
        (s.input("h", *shape), s.input("c", *shape)),
    )
    for n in range(2):
        first = [s.Slice(state, [n], [n + 1], [0]) for state in states]
        s.LSTM(
            value,
            s.normal(1, 8, 2),
            s.normal(1, 8, 2),
            "",
            "",
            *first,
            hidden_size=2,
            outputs=[f"y{n}", f"h{n}", f"c{n}"],
        )
        value = s.Squeeze(f"y{n}", [1])
    s.Squeeze(s.MatMul(value, s.normal(2, 1)), outputs=["y"])
    for state in "hc":
        s.Concat(f"{state}0", f"{state}1", axis=0, outputs=[f"{state}_next"])
    return s, {name: (batch,) if name == "y" else shape for name in outputs}


@pytest.mark.parametrize("batch", ["batch", 1, 2, 12])
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("outputs", [("y", "h_next", "c_next"), ("c_next", "h_next", "y"), ("y",)])
def test_batch_layout_and_order_of_outputs_do_not_change_a_joints_program(traced, batch, batch_first, outputs):
    names = {f"{role}_out_name": f"{role[0]}_next" for role in ("hidden", "cell")}
    plain = traced(*stacked_lstm(1, False, ("y", "h_next", "c_next")), output_name="y", **names)
    found = traced(*stacked_lstm(batch, batch_first, outputs))
    assert (found.width, found.states) == (2, (("hidden", 2, 2), ("cell", 2, 2)))
    assert found.arithmetic.key() == plain.arithmetic.key()


def test_a_branch_on_shapes_is_followed(traced):
    def branch(operator):
        result = onnx.helper.make_tensor_value_info(operator, onnx.TensorProto.FLOAT, None)
        return onnx.helper.make_graph([onnx.helper.make_node(operator, ["x"], [operator])], operator, [], [result])

    s = Sketch()
    single = s.Equal(s.Gather(s.Shape(s.input("x", "batch", 1)), [1]), [1])
    s.If(single, then_branch=branch("Tanh"), else_branch=branch("Exp"), outputs=["y"])
    assert [step.function for step in traced(s, {"y": ("batch", 1)}).arithmetic.operations] == ["", "tanh"]


FAULTS = {
    "unsupported operators: Softmax, TopK": lambda s: s.TopK(s.Softmax("x"), [1], outputs=["top", "where"])[0],
    "unsupported operators: com.example.Relu": lambda s: s.Relu("x", domain="com.example"),
    "mixes the rows": lambda s: s.ReduceSum(s.Sub("x", s.ReduceMean("x", [0])), [1]),
    "treats the rows of its batch differently": lambda s: s.Mul(s.ReduceSum("x", [1]), [[1.0], [2.0], [1.0]]),
    "one value a joint": lambda s: s.Relu("x"),
    "MatMul.*second factor must not depend": lambda s: s.MatMul("x", s.Transpose("x")),
    "MatMul.*cannot multiply": lambda s: s.MatMul("x", s.normal(5, 1)),
    "Gather.*do not depend on the inputs": lambda s: s.Gather([1.0, 2.0], s.Greater("x", 0.0)),
    "Cast.*to float16 is not supported": lambda s: s.Cast("x", to=onnx.TensorProto.FLOAT16),
    "CastLike.*to uint8 is not supported": lambda s: s.CastLike("x", np.uint8(0)),
    "Div.*on integers only": lambda s: s.Div(s.Where(s.Less("x", 0.0), 3, 5), 2),
    "ReduceMean.*on integers only": lambda s: s.ReduceMean(s.Transpose(s.CastLike("x", 0))),
    "only training gives": lambda s: s.BatchNormalization("x", *np.ones((4, 2)), outputs=["y", "mean", "var"])[0],
    "default stash_type": lambda s: s.LayerNormalization("x", [1.0, 1.0], stash_type=16),
    "holds NaN": lambda s: s.MatMul("x", np.full((2, 1), np.nan)),
    "training mode": lambda s: s.Dropout("x", 0.5, True),
    "ConstantOfShape.*too large": lambda s: s.Add("x", s.ConstantOfShape([1 << 20, 1 << 20])),
    "Expand.*too large": lambda s: s.Expand("x", [1 << 40, 3, 2]),
    "GRU.*default direction": lambda s: s.GRU("x", s.normal(1, 3, 2), s.normal(1, 3, 1), direction="reverse"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_graph_that_is_no_drive_is_refused_with_the_reason(traced, message):
    s = Sketch()
    s.input("x", 3, 2)
    with pytest.raises(UserError, match=message):
        traced(s, {FAULTS[message](s): (3, 1)})


def test_an_opset_with_other_rules_is_refused(tmp_path):
    s = Sketch()
    s.Relu(s.input("x", 1, 1), outputs=["y"])
    with pytest.raises(UserError, match="opset is 6: export it with opset 7 or later"):
        trace(onnx.load(s.save(tmp_path / "a.onnx", {"y": (1, 1)}, opset=6)), {})


def test_a_wrong_name_lists_the_right_ones(traced):
    with pytest.raises(UserError, match=r"cell_out_name 'c_nxt' is not in the graph\. Did you mean 'c_next'"):
        traced(*stacked_lstm(1, False, ("y", "h_next", "c_next")), cell_out_name="c_nxt")


def test_an_input_that_is_no_state_is_named(traced):
    s = Sketch()
    s.Add(s.input("x", "batch", 1), s.input("gain", "batch", 1), outputs=["y"])
    with pytest.raises(UserError, match="'gain' is neither the features nor a state"):
        traced(s, {"y": ("batch", 1)})
