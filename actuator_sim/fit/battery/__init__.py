"""``fit battery``: from logs of current and voltage to the keys of an equivalent-circuit battery."""
