"""One tick: the signals that laws share, and the order in which the laws run.

A law runs once a tick. Those that repeat keep no state between their turns: the bus solve takes its step twice, the
laws that limit effort also run on its least and its most, a battery reports before and after it advances, and
statistics are summed once for each window of time.
"""
