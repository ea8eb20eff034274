import numpy as np
import pytest
import warp as wp

from actuator_sim.codegen.networks.arithmetic import LANES, Graph
from actuator_sim.codegen.networks.lanes import LaneSource, compile_lanes
from actuator_sim.codegen.networks.source import FUNCTIONS, Lanes, NetworkSource, compile_source


def every_function(graph, random):
    """Operands count up, stay on one value, and stay on one constant."""
    given = graph.input(3 * len(FUNCTIONS))
    operands = given[:3], given[3], 0.7
    results = [graph.apply(name, *operands[: len(lines) - 1]) for name, lines in FUNCTIONS.items()]
    return given, graph.join(results)


def odd_products(graph, random):
    """Widths that leave the last group of sums short, operands in several runs, and inputs that change places."""
    given = graph.input(20)
    hidden = np.tanh(graph.product(given[::-1], random.normal(size=(20, 31)), random.normal(size=31)))
    joined = graph.join((given[:2], hidden * random.normal(size=31)))
    return given, graph.join((given[5:12], graph.product(joined, random.normal(size=(33, 13)))))


@pytest.mark.parametrize("build", [every_function, odd_products])
def test_each_lane_gives_the_bits_that_one_joint_gives(build):
    graph, random = Graph(), np.random.default_rng(0)
    arithmetic = graph.extract(*build(graph, random))
    one, many, size = NetworkSource(arithmetic), LaneSource(arithmetic), arithmetic.inputs
    Memory = wp.types.vector(size, wp.float32)
    (forward, _), forward_lanes = compile_source(one.text, one.values, Memory), compile_lanes(many.text)

    @wp.kernel(module="unique", module_options={"enable_backward": False})
    def run(joints: wp.array[Memory], weights: wp.array[Lanes], rows: wp.array2d[float], shared: wp.array[float]):
        for joint in range(joints.shape[0]):
            joints[joint] = forward(joints[joint], weights)
        forward_lanes(rows.ptr, shared)

    given = random.normal(size=(LANES, size)).astype(np.float32)
    room = np.full((many.values + 1, LANES), 7, np.float32)
    room[:size] = given.T
    with wp.ScopedDevice("cpu"):
        joints, rows = wp.array(given, dtype=Memory), wp.array(room)
        wp.launch(run, 1, [joints, wp.array(one.weights, dtype=Lanes), rows, wp.array(many.weights)])
    np.testing.assert_array_equal(rows.numpy()[:size].T, joints.numpy())
    assert (rows.numpy()[-1] == 7).all()
