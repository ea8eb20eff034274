"""Reads the ids of worlds that callers give, and reaches a few worlds' entries in an array on any device."""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.config.key_columns import on_host

Ids = NDArray[np.intp] | None
"""The numbers of some worlds, each once, or ``None`` for all."""


def world_ids(given: Any, worlds: int) -> Ids:
    """Return the worlds that ids, a slice or a mask of bools stand for. Raises `ValueError`."""
    if given is None:
        return None
    ids = np.arange(worlds)[given] if isinstance(given, slice) else np.atleast_1d(on_host(given))
    if ids.dtype == bool and ids.shape == (worlds,):
        return np.flatnonzero(ids)
    if ids.ndim != 1 or ids.dtype == bool or (ids.size and ids.dtype.kind not in "iu"):
        raise ValueError(
            f"worlds: give a list of whole numbers or {worlds} bools, not {ids.dtype} of shape {ids.shape}"
        )
    rising = np.sort(ids)
    if ids.size and not 0 <= rising[0] <= rising[-1] < worlds:
        raise ValueError(f"worlds: there is no world {rising[0 if rising[0] < 0 else -1]}: they are 0 to {worlds - 1}")
    if (again := rising[1:] == rising[:-1]).any():
        raise ValueError(f"worlds: {rising[1:][again][0]} is given twice. A mask must be of bools")
    return ids.astype(np.intp)


def scatter(array: Any, entries: NDArray[Any], values: Any) -> None:
    """Write ``values`` at these flat ``entries`` of a Warp array. Only they travel to its device."""
    values = np.broadcast_to(values, entries.shape).astype(wp.dtype_to_numpy(array.dtype)).ravel()
    target, source = _picked(array, entries), wp.array(values, dtype=array.dtype, device=array.device)
    wp.copy(target, source)
    wp.synchronize_device(array.device)  # the two are freed here, and that does not wait for every kind of stream


def gather(array: Any, entries: NDArray[Any]) -> NDArray[Any]:
    """Return these flat ``entries`` of a Warp array. Only they travel from its device."""
    picked = _picked(array, entries)
    return np.reshape(picked.contiguous().numpy(), entries.shape)


def _picked(array: Any, entries: NDArray[Any]) -> Any:
    return wp.indexedarray(array.flatten(), [wp.array(entries.ravel(), dtype=wp.int32, device=array.device)])


class Columns:
    """Some ``places`` among the ``width`` slots that an array has for each of its ``worlds``.

    With ``staged``, the array is taken to be out of the host's reach, as a GPU's is.
    """

    def __init__(self, places: Any, width: int, worlds: int, staged: bool) -> None:
        self.places, self.width, self._worlds, self._staged = np.asarray(places, np.intp), width, worlds, staged
        self._whole = np.array_equal(self.places, np.arange(width))

    def write(self, array: Any, values: Any, ids: Ids = None) -> None:
        """Store ``values``, which broadcast to (worlds, places, ...), in these worlds."""
        if not array.size:
            return
        if not self._staged:
            self._view(array)[self._index(ids)] = values
        elif ids is None and self._whole:
            shape = self._worlds, self.width, *array.shape[1:]
            array.assign(np.broadcast_to(values, shape).astype(wp.dtype_to_numpy(array.dtype)).reshape(array.shape))
        else:
            scatter(array, self._entries(array, ids), values)

    def read(self, array: Any, ids: Ids = None) -> NDArray[Any]:
        """Return a copy of the values in these worlds, with the shape (worlds, places, ...)."""
        if self._staged and ids is not None and len(ids):
            return gather(array, self._entries(array, ids))
        return np.array(self._view(array)[self._index(ids)])

    def _view(self, array: Any) -> NDArray[Any]:
        return np.reshape(array.numpy(), (self._worlds, self.width, *array.shape[1:]))

    def _index(self, ids: Ids) -> Any:
        if self._whole:
            return slice(None) if ids is None else ids
        return slice(None) if ids is None else ids[:, None], self.places

    def _entries(self, array: Any, ids: Ids) -> NDArray[np.intp]:
        slots = np.add.outer((np.arange(self._worlds) if ids is None else ids) * self.width, self.places)
        return slots if array.ndim == 1 else np.add.outer(slots * array.shape[1], np.arange(array.shape[1]))
