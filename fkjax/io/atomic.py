"""Writing a file so that a reader, or a crash, finds either the old one or the whole new one."""

import contextlib
import glob
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yields a stream whose content takes the place of `path` once the block has ended well.

    A symbolic link is followed. The new file has `mode`, less the umask, from its first byte.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is not a plain file.")
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb", opener=lambda name, how: os.open(name, how, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def discard_drafts(target: Path) -> None:
    """Deletes what killed writers of a file have left. No other writer may be at work."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.part"):
        draft.unlink(missing_ok=True)
