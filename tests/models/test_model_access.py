"""Who can open a model after it was rewritten."""

import contextlib
import os
import struct
import tempfile
from pathlib import Path

import numpy as np
import pytest

import fkjax
from fkjax.models import model_file

ANN, BOB, STAFF = 40_001, 40_002, 40_003
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as other users.")


@pytest.fixture(scope="module")
def model():
    images = np.random.default_rng(0).integers(256, size=(6, 16, 16), dtype=np.uint8)
    return fkjax.fit(images, list("aabbcc"), recipe=fkjax.recipes.pca(), false_accept_rate=None)


@pytest.fixture
def file(model):
    with tempfile.TemporaryDirectory() as folder:  # Other users cannot enter pytest's own.
        Path(folder).chmod(0o777)
        fkjax.save(model, file := Path(folder, "people.fkjax"))
        yield file


@contextlib.contextmanager
def acting_as(user, *groups):
    before = os.getegid(), os.getgroups()
    os.setgroups(groups)
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(before[0])
        os.setgroups(before[1])


def give(file, owner, group, mode):
    os.chown(file, owner, group)
    file.chmod(mode)


def access(file):
    status = file.stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o777


@pytest.mark.parametrize("mode", [0o640, 0o664, 0o400])
def test_a_rewritten_model_keeps_its_mode(model, file, mode):
    assert access(file)[2] == 0o600
    file.chmod(mode)
    fkjax.save(model, file)
    model_file.update(file, lambda model: fkjax.remove(model, ["c"]))
    assert access(file)[2] == mode and len(fkjax.load(file).classes) == 2


def test_a_model_in_place_of_another_kind_of_file_is_private(model, file):
    file.write_text("notes")
    file.chmod(0o644)
    fkjax.save(model, file)
    assert access(file)[2] == 0o600


def test_an_access_list_is_kept(model, file):
    # The owner and Bob may read, and the group may not, though the mode shows the mask: 0640.
    entries = (1, 6, -1), (2, 4, BOB), (4, 0, -1), (16, 4, -1), (32, 0, -1)
    listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(file, "system.posix_acl_access", listed)
    except (OSError, AttributeError):
        pytest.skip("This file system has no access lists.")
    fkjax.save(model, file)
    assert os.getxattr(file, "system.posix_acl_access") == listed


@as_root
def test_root_leaves_the_model_and_its_lock_to_the_owner(model, file):
    give(file, ANN, STAFF, 0o640)
    model_file.update(file, lambda model: fkjax.remove(model, ["c"]))
    assert access(file) == (ANN, STAFF, 0o640)
    with acting_as(ANN, STAFF):
        model_file.update(file, lambda _: model)
    assert access(file) == (ANN, STAFF, 0o640) and len(fkjax.load(file).classes) == 3


@as_root
def test_a_member_of_the_group_keeps_it_shared(model, file):
    give(file, ANN, STAFF, 0o660)
    with acting_as(BOB, STAFF):
        fkjax.save(model, file)
    assert access(file) == (BOB, STAFF, 0o660)


@as_root
@pytest.mark.parametrize(("writer", "mode"), [(BOB, 0o600), (ANN, 0o640)])
def test_a_write_that_would_change_who_can_read_is_refused(model, file, writer, mode):
    give(file, ANN, STAFF, mode)
    with acting_as(writer), pytest.raises(OSError, match="cannot keep its owner and group"):
        fkjax.save(model, file)
    assert access(file) == (ANN, STAFF, mode) and not list(file.parent.glob(".*.part"))
