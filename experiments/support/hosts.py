"""Several processes under `jax.distributed`. Each takes whole repeats, on its own devices."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
from absl import flags
from jax.experimental import multihost_utils

FLAGS = ("coordinator_address", "bind_address", "num_processes", "process_id", "local_device_ids")
_DONE, _FAILED = b"0", b"1"


def define(values: flags.FlagValues) -> None:
    """Defines the flags that place this process among the others."""
    flags.DEFINE_string(
        "coordinator_address", None, "HOST:PORT of process 0, the same in every process.", values
    )
    flags.DEFINE_string(
        "bind_address",
        None,
        "HOST:PORT on which process 0 listens, if not --coordinator_address.",
        values,
    )
    flags.DEFINE_integer("num_processes", 1, "Processes that share the repeats.", 1, None, values)
    flags.DEFINE_integer("process_id", 0, "This process, from 0. Only 0 writes.", 0, None, values)
    flags.DEFINE_multi_integer(
        "local_device_ids",
        None,
        "A GPU of this process, where several processes share a host.",
        lower_bound=0,
        flag_values=values,
    )
    for name in "coordinator_address", "bind_address":
        flags.register_validator(name, _is_address, "give HOST:PORT of process 0.", values)
    flags.register_multi_flags_validator(FLAGS, _check_together, flag_values=values)


def _is_address(address: str | None) -> bool:
    match = re.fullmatch(r"\S+:([0-9]+)", address or "")
    return 0 < int(match[1]) < 2**16 if match else not address


def _check_together(given: Mapping[str, Any]) -> bool:
    if given["process_id"] >= given["num_processes"]:
        raise flags.ValidationError("--process_id must be under --num_processes.")
    if given["num_processes"] > 1 and not given["coordinator_address"]:
        raise flags.ValidationError("--coordinator_address must be HOST:PORT of process 0.")
    placed = given["coordinator_address"] or given["bind_address"] or given["local_device_ids"]
    if given["num_processes"] == 1 and placed:
        raise flags.ValidationError(
            "these are for several processes; give --num_processes and --process_id too."
        )
    return True


@contextlib.contextmanager
def connected(values: flags.FlagValues) -> Iterator[None]:
    """Joins the other processes, if there are any. Nothing is detected or guessed."""
    if values.num_processes == 1:
        yield
        return
    jax.distributed.initialize(
        values.coordinator_address,
        values.num_processes,
        values.process_id,
        values.local_device_ids,
        cluster_detection_method="deactivate",
        # JAX's own default is every interface.
        coordinator_bind_address=values.bind_address or values.coordinator_address,
    )
    gather(bytes)  # Connecting has a short time limit, so do it before anyone has work.
    try:
        yield
    finally:
        jax.distributed.shutdown()


def gather(work: Callable[[], bytes]) -> list[bytes]:
    """Returns what `work` gave in each process. Bad input in one is raised in all: none hangs."""
    if not jax.distributed.is_initialized():
        return [work()]
    try:
        message = _DONE + work()
    except (ValueError, OSError) as error:
        message = _FAILED + str(error).encode(errors="replace")
    lengths = multihost_utils.process_allgather(np.int32(len(message)))
    padded = np.frombuffer(message.ljust(int(lengths.max()), b"\0"), np.uint8)
    rows = multihost_utils.process_allgather(padded)
    messages = [row[:length].tobytes() for row, length in zip(rows, lengths, strict=True)]
    for process, message in enumerate(messages):
        if message.startswith(_FAILED):
            raise ValueError(f"Process {process}: {message[1:].decode()}")
    return [message[1:] for message in messages]
