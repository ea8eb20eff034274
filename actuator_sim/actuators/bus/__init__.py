"""The bus: the voltage at which a battery and its loads agree."""
