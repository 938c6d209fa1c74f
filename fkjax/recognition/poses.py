"""Learns a training set's registration, and finds and undoes each image's pose.

An image has up to two views: shifted, scaled and turned; and then also warped for yaw and pitch.
The warp matches turned heads better but also flattens what tells faces apart, so both are used.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from fkjax.images import registration
from fkjax.images.jitter import cover, displacements, move
from fkjax.parallel import chunked, one_at_a_time
from fkjax.tracing import AnyArray, concatenate, on_host, scan, take, traced

Poses = tuple[Float[AnyArray, "images _freedom"], ...]  # One for each view.

_COVERS = 256  # Partly covered copies, which show a step the changes that should move nothing.


def no_steps(freedom: int) -> np.ndarray:
    """Returns steps that are absent."""
    return np.zeros((0, 1, freedom), np.float32)


def _covered_maps(rows: tuple[AnyArray, AnyArray]) -> jax.Array:
    return registration.pose_maps(cover(*rows))


def _advance(rows: tuple[AnyArray, ...], step: AnyArray) -> tuple[jax.Array, ...]:
    images, poses, maps = rows
    poses = registration.advance(poses, maps, step, images.shape[2])
    moved = move(images, poses)
    return moved, poses, registration.pose_maps(moved)


def learn_steps(
    images: AnyArray, labels: np.ndarray, counts: tuple[int, int], mirror: bool
) -> tuple[AnyArray, AnyArray]:
    """Returns `counts` plain steps and steps of the warp.

    All are dropped if they make people less distinct, as on images that are already well aligned.
    """
    before, seeds = chunked(registration.pose_maps, images), np.arange(_COVERS, dtype=np.int32)
    originals, their_maps = take((images, before), seeds % len(images))
    nuisances = on_host(chunked(_covered_maps, (originals, seeds))) - their_maps

    def learn_step(state: tuple, _: Any) -> tuple[tuple, AnyArray]:
        moved, poses, maps = state
        seen = maps
        if mirror:
            seen = concatenate(
                [maps, chunked(registration.pose_maps, take(moved, np.s_[:, :, ::-1]))]
            )
        size, freedom = np.array(images.shape[1:3]), poses.shape[1]
        step = one_at_a_time(registration.learn_step)(seen, nuisances, size, freedom=freedom)
        return chunked(_advance, (images, poses, maps), step), step

    zeros = np.zeros((len(images), 4), images.dtype)
    (moved, poses, after), plain = scan(learn_step, (images, zeros, before), np.arange(counts[0]))
    warp = no_steps(8)
    if counts[1]:
        start = moved, concatenate([poses, zeros], 1), after
        (_, _, after), warp = scan(learn_step, start, np.arange(counts[1]))
    separation = one_at_a_time(registration.separation)
    helps = on_host(separation(after, labels)) >= on_host(separation(before, labels))
    if traced(helps):
        return jnp.where(helps, plain, 0), jnp.where(helps, warp, 0)
    return (plain, warp) if helps else (no_steps(4), no_steps(8))


def locate(images: AnyArray, plain: AnyArray, warp: AnyArray) -> Poses:
    """Returns the poses of each view of float `images`."""
    if not len(plain):
        return (np.zeros((len(images), 4), np.float32),)
    first = registration.locate(images, plain)
    return (first, registration.locate(images, warp, first)) if len(warp) else (first,)


def restore_boxes(boxes: np.ndarray, pose: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Moves boxes [windows, 4], in fractions, from a view to the image as it came."""
    (height, width), (right, down, scale) = size, pose[:3]
    zoom, shift = 1 + scale / (width / 2), np.array([down / height, right / width])
    start = 0.5 + zoom * (boxes[:, :2] - 0.5) + shift
    start, end = np.clip([start, start + zoom * boxes[:, 2:]], 0, 1)
    return np.concatenate([start, end - start], 1)


def restore_picture(picture: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Moves a picture [height, width] from a view to the image as it came. The rest is zero."""
    offsets = np.asarray(displacements(jnp.asarray(pose[None]), picture.shape))[0]
    here = places = np.indices(picture.shape)
    last = np.array(picture.shape)[:, None, None] - 1
    for _ in range(8):  # Finds the place that reads each pixel; poses are small, so this settles.
        rows, columns = places.clip(0, last)
        places = np.rint(here - offsets[:, rows, columns]).astype(int)
    return np.where((places == places.clip(0, last)).all(0), picture[*places.clip(0, last)], 0)
