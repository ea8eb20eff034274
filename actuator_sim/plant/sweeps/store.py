"""Keeps a sweep's variants in little memory, and writes them as JSON one at a time."""

from __future__ import annotations

import pickle
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from actuator_sim.report.output import json_text

Entry = dict[str, Any]


class PackedVariants(Sequence[Entry]):
    """Reads like a list of ``count`` variants. Each is kept compressed, in a tenth of its size."""

    def __init__(self, count: int) -> None:
        self._packed = [b""] * count

    def put(self, number: int, variant: Entry) -> None:
        self._packed[number] = zlib.compress(pickle.dumps(variant), 1)

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[number] for number in range(len(self))[place]]
        return pickle.loads(zlib.decompress(self._packed[place]))


def write_json(file: TextIO, results: Mapping[str, Any]) -> None:
    """Write what `json_text` would give, with ``variants`` last."""
    head = json_text({key: value for key, value in results.items() if key != "variants"})
    file.write(head.removesuffix("\n}") + ',\n  "variants": [')
    for number, variant in enumerate(results["variants"]):
        file.write(("," if number else "") + "\n" + textwrap.indent(json_text(variant), "    "))
    file.write("\n  ]\n}\n")
