"""The quick refusal of a job that cannot fit in memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from .arrays import Array
from .devices import in_host_memory

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_ALWAYS_FITS = 2**26


class _Accounts(NamedTuple):
    """Where a version of Linux's control groups keeps a group's memory figures."""

    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # lines of memory.stat: caches, and the pages of mapped files


# By the controller that names the hierarchy. Version 2 has only one, with no name.
_ACCOUNTS = {
    "": _Accounts("max", "current", ("active_file", "inactive_file", "slab_reclaimable")),
    "memory": _Accounts(
        "limit_in_bytes", "usage_in_bytes", ("total_active_file", "total_inactive_file")
    ),
}


def available_bytes() -> int:
    """Return what this process can still allocate, under any container or `ulimit -v` cap."""
    process = psutil.Process()
    room = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - process.memory_info().vms)
    for group, accounts in _control_groups():
        with suppress(OSError, ValueError):  # The group is hidden from us, or its limit is "max".
            room.append(_room_in(group, accounts))
    return max(min(room), 0)


def require_memory(n_bytes: float, job: str, alternative: str, beside: Array = None) -> None:
    """Raise `MemoryError`, naming the size and the alternative, unless `n_bytes` are free.

    Work `beside` an array on a GPU is left to the GPU's allocator, which refuses at once.
    """
    if n_bytes <= _ALWAYS_FITS or not (beside is None or in_host_memory(beside)):
        return
    if n_bytes > (free := available_bytes()):
        raise MemoryError(
            f"{job} needs about {n_bytes / 2**30:.1f} GiB of working memory, "
            f"and {free / 2**30:.1f} GiB is available. {alternative}"
        )


def _control_groups() -> Iterator[tuple[Path, _Accounts]]:
    """Yield this process's groups and all those above them, since any one may set the limit."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for name in _ACCOUNTS.keys() & controllers.split(","):
            for group in own, *own.parents:
                yield _CGROUPS / name / group, _ACCOUNTS[name]


def _room_in(group: Path, accounts: _Accounts) -> int:
    """Return the group's limit, less what all its processes hold that cannot be reclaimed."""
    limit, usage = (int((group / f"memory.{name}").read_text()) for name in accounts[:2])
    sizes = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    return limit - usage + sum(int(sizes.get(name, 0)) for name in accounts.reclaimable)
