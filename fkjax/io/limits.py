"""How much input is accepted. Each limit is checked before the memory is allocated."""

import math
from collections.abc import Sequence

MAX_PIXELS = 80_000_000
MAX_PHOTO_PIXELS = 260_000_000  # Of a JPEG or HEIC file, which is reduced as it is decoded.
MAX_BYTES = 4 * 2**30
MAX_EMBEDDING_BYTES = 2**30
MAX_UPLOAD_BYTES = 512 * 2**20
MAX_BZ2_BYTES = 64 * 2**20
MAX_TABLE_BYTES = 256 * 2**20


def check_image(shape: Sequence[int], what: object = "An image") -> None:
    """Refuses one image, [H, W] or [H, W, bands], that is too large to work on."""
    if math.prod(shape[:2]) > MAX_PIXELS or math.prod(shape) > 4 * MAX_PIXELS:
        raise ValueError(
            f"{what} is {' x '.join(map(str, shape))}, over the limit of {MAX_PIXELS:,} pixels. "
            "Make it smaller."
        )


def check_memory(needed: int, remedy: str) -> None:
    """Refuses a data set that would take more than `MAX_BYTES`."""
    if needed > MAX_BYTES:
        raise ValueError(
            f"The images would take {needed / 2**30:.1f} GiB, over the limit of "
            f"{MAX_BYTES / 2**30:.0f} GiB. {remedy}"
        )
