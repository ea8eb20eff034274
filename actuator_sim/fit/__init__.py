"""Fits of batteries and servos to measured logs."""
