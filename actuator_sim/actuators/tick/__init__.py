"""One tick: the signals that laws share, and the order in which the laws run."""
