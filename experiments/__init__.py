"""The studies. Run one with ``python -m experiments.NAME``."""
