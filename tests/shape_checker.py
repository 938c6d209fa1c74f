"""Checks the shapes in fkjax's annotations at every call. Other types are left to mypy."""

import functools
import inspect

import jaxtyping
from beartype import beartype

PACKAGES = ["eigen", "images", "kernels", "modular", "recognition", "selection", "subspaces"]
_jaxtyped = jaxtyping.jaxtyped


def _checked(function):
    if inspect.isclass(function):  # A pytree's fields gain axes under vmap.
        return function
    hints = function.__annotations__
    shapes = {name: hint for name, hint in hints.items() if "jaxtyping." in repr(hint)}
    if not shapes:
        return function
    function.__annotations__ = shapes
    strict = _jaxtyped(function, typechecker=beartype)
    function.__annotations__ = hints

    @functools.wraps(function)
    def call(*arguments, **options):
        try:
            return strict(*arguments, **options)
        except jaxtyping.TypeCheckError:
            function(*arguments, **options)  # The error that a user would get comes first.
            raise

    return call


def install():
    """Must run before the packages are imported. The hook decorates with `jaxtyping.jaxtyped`."""
    jaxtyping.jaxtyped = lambda typechecker: _checked
    jaxtyping.install_import_hook([f"fkjax.{name}" for name in PACKAGES], None)
