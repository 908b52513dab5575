"""The quick refusal of a job that cannot fit in memory."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 2**26


def available_bytes() -> int:
    """Return what this process can still allocate, under any container or `ulimit -v` cap."""
    process = psutil.Process()
    held = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - held.vms)
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        room.append(int(text) - held.rss)
    return min(room)


def require_memory(n_bytes: float, job: str, alternative: str) -> None:
    """Raise `MemoryError`, naming the size and the alternative, unless `n_bytes` are free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := available_bytes()):
        raise MemoryError(
            f"{job} needs about {n_bytes / 2**30:.1f} GiB of working memory, "
            f"and {free / 2**30:.1f} GiB is available. {alternative}"
        )
