"""Guards: parts that switch their joint off."""
