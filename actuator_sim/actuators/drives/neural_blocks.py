"""A neural drive's law for a block of worlds on the CPU: slots with a sample due run their network together.

It goes through memory one number at a time. ``entries`` has a row a slot, and ``rows`` a column a lane.
"""

# No postponed annotations here: Warp must evaluate the types of closures where they are defined.

from functools import cache, partial

import warp as wp

from actuator_sim.actuators.drives.neural_laws import (
    CUSTOM,
    EFFORT,
    POSITION,
    TARGET_POSITION,
    TARGET_VELOCITY,
    VELOCITY,
    NetworkLaws,
    keep,
    resume,
)
from actuator_sim.codegen.networks.arithmetic import LANES
from actuator_sim.codegen.networks.lanes import MAX_VALUES, compile_lanes
from actuator_sim.codegen.source import vector_type
from actuator_sim.codegen.steps import Law

LEAST_SLOTS = 2 * LANES
"""In a block. With fewer, too many lanes would be idle."""
_ROW_BYTES = 4 * LANES


@wp.func
def _fill_lane(rows: wp.array2d[float], lane: int, entries: wp.array2d[float], slot: int, driving: float) -> None:
    """Copy a slot's memory, past its inputs, to a lane."""
    entry = int(EFFORT)
    while entry < entries.shape[1]:
        rows[entry, lane] = resume(entries[slot, entry], driving)
        entry += 1


@wp.func
def _keep_lane(
    rows: wp.array2d[float], lane: int, entries: wp.array2d[float], slot: int, ticks: int, driving: float
) -> float:
    """Update a slot's memory from its lane, and return its output."""
    effort = rows[EFFORT, lane]
    entry = int(0)
    while entry < entries.shape[1]:
        entries[slot, entry] = keep(entries[slot, entry], rows[entry, lane], effort, ticks, driving)
        entry += 1
    return effort


@wp.func
def _hold(entries: wp.array2d[float], slot: int, ticks: int, driving: float) -> float:
    """Likewise for a slot that takes no sample."""
    effort = resume(entries[slot, EFFORT], driving)
    entry = int(0)
    while entry < entries.shape[1]:
        entries[slot, entry] = keep(entries[slot, entry], entries[slot, entry], effort, ticks, driving)
        entry += 1
    return effort


@cache
def with_block_form(laws: NetworkLaws, source: str, values: int) -> Law:
    """Return ``laws.step`` with a form for blocks, which is built around a `LaneSource` when a kernel asks for it."""
    return Law(laws.step.function, *laws.step.writes, block_form=partial(_block_law, laws, source, values))


@cache
def _block_law(laws: NetworkLaws, source: str, values: int, slots: int) -> Law | None:
    if slots < LEAST_SLOTS or values > MAX_VALUES:
        return None
    Memory, forward_lanes = laws.memory_type, compile_lanes(source)
    Reals, Counts, Queue = vector_type(slots, wp.float32), vector_type(slots, wp.int32), vector_type(LANES, wp.int32)
    size, room_size = Memory._length_, (values + 1) * LANES

    @wp.func(module="unique")
    def sample_block(
        position: Reals,
        velocity: Reals,
        target_position: Reals,
        target_velocity: Reals,
        custom_input: Reals,
        memory: wp.array[Memory],
        samples: Reals,
        ticks: Counts,
        driving: Reals,
        lane_weights: wp.array[wp.float32],
        block: wp.vec3i,
    ) -> Reals:
        first, slot, stop = block[0], block[1], block[2]
        # A row that lay across two cache lines would take two loads.
        room = wp.zeros(shape=room_size, dtype=wp.float32)
        address = (room.ptr // wp.uint64(_ROW_BYTES) + wp.uint64(1)) * wp.uint64(_ROW_BYTES)
        rows = wp.array(ptr=address, shape=(size, LANES), dtype=wp.float32)
        entries = wp.array(ptr=memory.ptr + wp.uint64(first) * wp.uint64(4 * size), shape=(slots, size), dtype=float)
        output, queue = Reals(), Queue()
        while slot < stop:
            # Fill the lanes with slots that have a sample due. The others hold their output.
            queued, most = int(0), int(0)
            while slot < stop and queued < LANES:
                if int(samples[slot]) > 0:
                    _fill_lane(rows, queued, entries, slot, driving[slot])
                    queue[queued] = slot
                    queued += 1
                    most = wp.max(most, int(samples[slot]))
                else:
                    output[slot] = _hold(entries, slot, ticks[slot], driving[slot])
                slot += 1
            for taken in range(most):
                lane = int(0)
                while lane < queued:
                    own = queue[lane]
                    rows[POSITION, lane] = position[own]
                    rows[VELOCITY, lane] = velocity[own]
                    rows[TARGET_POSITION, lane] = target_position[own]
                    rows[TARGET_VELOCITY, lane] = target_velocity[own]
                    rows[CUSTOM, lane] = custom_input[own]
                    lane = (lane + 1) & (2 * LANES - 1)  # the mask keeps the compiler from slow gathers
                forward_lanes(address, lane_weights)
                lane = int(0)
                while lane < queued:
                    own = queue[lane]
                    if int(samples[own]) == taken + 1:  # its last; the lane may run on, unread
                        output[own] = _keep_lane(rows, lane, entries, own, ticks[own], driving[own])
                    lane += 1
        return output

    return Law(sample_block, "output")
