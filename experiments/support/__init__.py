"""The harness under `runner`: flags, splits, rows, the output folder and several hosts."""

from experiments.support import provenance as provenance  # First, as it notes what is imported.
