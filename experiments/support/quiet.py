"""Keeps fkjax's warnings out of a study's output, where they would be about labels it made up."""

import contextlib
import logging
from collections.abc import Iterator


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Drops what fkjax logs meanwhile. It also serves as a decorator."""
    logger = logging.getLogger("fkjax")
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
