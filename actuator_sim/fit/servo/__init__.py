"""Fit a servo to pendulum logs in the JSON format of BAM (github.com/Rhoban/bam)."""
