"""Checks that a jitted stage is fit for accelerators."""

import re

import jax


def assert_portable(function, *arguments):
    """Exports for CUDA and TPU: no float64, no host callback, no default-precision product."""
    for platform in ("cuda", "tpu"):
        text = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
        assert not re.search(r"[<x]f64>", text)
        assert not re.search(r"custom_call @\w*callback", text)
        for line in text.splitlines():
            if re.search(r"stablehlo\.(dot_general|convolution)", line):
                assert "HIGHEST" in line, line
