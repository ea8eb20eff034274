"""Resolving many worlds' arguments together against resolving each alone, for every part and preset."""

import numpy as np
import pytest
from setups import POWERED, every_part, vary

from actuator_sim.config.load import load
from actuator_sim.config.presets import preset_names
from actuator_sim.config.tables import TableResolver, joined
from actuator_sim.errors import ConfigError

WORLDS = 12


def parts(folder):
    setups = [every_part(folder)]
    setups += [POWERED | {"batteries": {"main": {"preset": name}}} for name in preset_names("batteries")]
    setups += [vary({**POWERED, "actuators": {"g": {"preset": name}}}) for name in preset_names("actuators")]
    found = (part for setup in setups for part in load(setup).parts)
    return {repr((part.block.kind, part.block.arguments)): part for part in found}.values()


def candidates(part, key, random):
    """Return values around a key's own, and on both sides of the branches at 0 and 1."""
    value = part.specs[0].values.get(key)
    usual = np.array(
        value if value not in (None, 0, ()) else [0.1] if part.block.kind.PARAMETERS[key].sequence else 0.1
    )
    scales = [0, 1, *random.uniform(0.5, 1.5, WORLDS - 2)]
    return [(np.nan_to_num(usual, nan=1, posinf=100, neginf=-100) * scale).tolist() for scale in scales]


def test_worlds_resolved_together_have_the_bits_that_each_has_alone(tmp_path):
    random, compared, at_once = np.random.default_rng(0), 0, 0
    for part in parts(tmp_path):
        block = part.block
        common = {key: block.spread(key, value)[0] for key, value in block.arguments.items()}
        for key in (key for key, one in block.kind.PARAMETERS.items() if one.live and one.kind is float):
            accepted, alone = [], []
            for value in candidates(part, key, random):
                try:
                    alone.append(block.resolve_slot(common | {key: value}).values)
                    accepted.append([value])
                except ConfigError:
                    pass
            if len(accepted) < 2:
                continue
            resolve = lambda arguments, block=block: block.resolve_slot(arguments).values  # noqa: E731
            pieces = TableResolver(resolve, common, {key: np.array(accepted)}, {}, True).pieces()
            assert sorted(np.concatenate([entries for entries, _ in pieces])) == list(range(len(alone)))
            for entries, values in pieces:
                assert all(values.keys() == alone[entry].keys() for entry in entries)
                for name in (name for name, value in values.items() if not isinstance(value, str | None)):
                    found = joined([(entries, values)], name, (len(entries), 1))[:, 0]
                    expected = np.array([alone[entry][name] for entry in entries])
                    np.testing.assert_array_equal(*np.broadcast_arrays(found, expected), f"{block.path}.{key}: {name}")
            compared, at_once = compared + 1, at_once + (len(pieces) < len(alone) / 2)
    assert compared > 500 and at_once > 0.99 * compared


def test_a_refused_value_among_many_is_named_as_it_is_alone():
    block = load(POWERED).groups[0].motor.block
    table = np.array([[1.0], [2.0], [-3.5], [4.0]])
    with pytest.raises(ConfigError, match=r"resistance: -3\.5 is not allowed"):
        TableResolver(
            lambda given: block.resolve_slot(given).values, block.arguments, {"resistance": table}, {}, True
        ).pieces()
