"""The harness under `runner`: flags, splits, rows, the output folder and several hosts."""
