import numpy as np
import pytest
import warp as wp

from actuator_sim.codegen.networks import source
from actuator_sim.codegen.networks.arithmetic import Graph
from actuator_sim.codegen.networks.source import NetworkSource, _tanh
from actuator_sim.errors import UserError


@wp.kernel(enable_backward=False)
def apply_tanh(values: wp.array[float]):
    values[wp.tid()] = _tanh(values[wp.tid()])


def test_tanh_is_as_exact_as_stated_and_passes_nan_on():
    given = np.concatenate((np.linspace(-12, 12, 200_001), [1e-20, 1e30, -np.inf, np.nan])).astype(np.float32)
    values = wp.array(given, device="cpu")
    wp.launch(apply_tanh, len(given), [values], device="cpu")
    np.testing.assert_allclose(values.numpy(), np.tanh(given.astype(float)), rtol=5e-7, atol=0)


def layer(width, seed):
    graph, random = Graph(), np.random.default_rng(seed)
    given = graph.input(2)
    hidden = np.tanh(graph.product(given, random.normal(size=(2, width)))) * random.normal()
    return graph.extract(given, graph.product(hidden, random.normal(size=(width, 2))))


def test_networks_of_one_shape_share_their_source():
    first, second = NetworkSource(layer(20, 0)), NetworkSource(layer(20, 1))
    assert first.text == second.text
    assert not np.array_equal(first.weights, second.weights)


def test_a_network_too_wide_for_a_stack_is_refused():
    with pytest.raises(UserError, match=f"over the limit of {source.MAX_VALUES:,}"):
        NetworkSource(layer(source.MAX_VALUES // 2, 0))
