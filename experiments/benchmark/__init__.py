"""Times fkjax beside its peers.

`groups` lists the cases. `ours` and `peers` hold their two sides; no peer imports JAX, so none
pays for its memory. `measure` times one side in a process of its own.
"""
