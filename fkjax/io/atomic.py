"""Writing a file so that a reader, or a crash, finds either the old one or the whole new one."""

import contextlib
import glob
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_ACCESS_LIST = "system.posix_acl_access"


@contextlib.contextmanager
def replacing(
    path: str | os.PathLike[str], *, mode: int = 0o666, keep_access: bool = False
) -> Iterator[BinaryIO]:
    """Yields a stream whose content takes the place of `path` once the block has ended well.

    A symbolic link is followed. From its first byte the new file has `mode`, less the umask, or
    with `keep_access` the owner, group and mode of the file that it replaces.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is not a plain file.")
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb", opener=lambda name, how: os.open(name, how, mode)) as stream:
            if keep_access and os.name == "posix":
                _copy_access(target, stream.fileno())
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _copy_access(source: Path, draft: int) -> None:
    """Only root can give a file away, so another writer may go on if the group shares the file."""
    old = source.stat()
    for owner, group in (-1, old.st_gid), (old.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(draft, owner, group)
    new, mode = os.fstat(draft), stat.S_IMODE(old.st_mode)
    shuts_out_owner = new.st_uid != old.st_uid and not mode & stat.S_IRGRP
    moves_group_rights = new.st_gid != old.st_gid and (mode >> 3) & 0o7 != mode & 0o7
    if shuts_out_owner or moves_group_rights:
        raise PermissionError("you cannot keep its owner and group. Write it as root, or chown it")
    with contextlib.suppress(OSError, AttributeError):  # Most files have none, and only on Linux.
        os.setxattr(draft, _ACCESS_LIST, os.getxattr(source, _ACCESS_LIST))
    if stat.S_IMODE(new.st_mode) != mode:  # Where all files have one mode, as on FAT, this fails.
        os.fchmod(draft, mode)


def discard_drafts(target: Path) -> None:
    """Deletes what killed writers of a file have left. No other writer may be at work."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.part"):
        draft.unlink(missing_ok=True)
