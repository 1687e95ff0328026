"""Where machine code is kept between runs.

A compiled kernel holds copies of the functions that it calls and of the constants that it reads, but numba's
own cache watches only the kernel's file. Here each kernel is filed under a digest of all that code, so an edit
or an upgrade can never run what was compiled before it.
"""

import getpass
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name
from platformdirs import user_cache_path

#: A folder must take a file of this size, about that of the largest kernel. A quota shows in no other way.
_ROOM = 1_000_000


@cache
def digest(module: str) -> str:
    """Of a module's source and imported constants, and likewise of each module whose functions it imports."""
    names = vars(sys.modules[module])
    found = hashlib.sha256(Path(names["__file__"]).read_bytes())
    for name, value in list(names.items()):
        # A package gains a name for each of its modules that anything imports, which differs between processes.
        if name.startswith("__") or (isinstance(value, ModuleType) and value.__name__ == f"{module}.{name}"):
            continue
        home = _home(value)
        if home != module and home.startswith("riskfold."):
            found.update(digest(home).encode())
        else:
            found.update(_constant(value))
    return found.hexdigest()[:20]


def _home(value: Any) -> str:
    """The module that defines this, if it is something that compiled code could call."""
    if isinstance(value, ModuleType):
        return value.__name__
    compilable = issubclass(value, tuple) if isinstance(value, type) else callable(value)
    return (getattr(value, "__module__", None) or "") if compilable else ""


def _constant(value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, tuple):
        return b"(" + b",".join(map(_constant, value)) + b")"
    return repr(value).encode() if isinstance(value, int | float | str | np.generic) else b""


@cache
def cache_folder() -> Path | None:
    """The first folder with room for kernels. Without one, each process compiles them for itself."""
    for folder in _candidates():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder) as probe:
                probe.write(bytes(_ROOM))
            return folder
    return None


def _candidates() -> Iterator[Path]:
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "riskfold")
    yield user_cache_path("riskfold", appauthor=False) / "kernels"
    # Machine code must come from a folder that nobody else can write to: one like a fresh temporary folder.
    with suppress(OSError, KeyError), tempfile.TemporaryDirectory() as fresh:
        folder = Path(tempfile.gettempdir(), f"riskfold-kernels-{getpass.getuser()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found, private = folder.lstat(), os.lstat(fresh)
        if (found.st_uid, found.st_mode) == (private.st_uid, private.st_mode):
            yield folder


class Locator:
    """Tells numba where a kernel is cached: the interface that `NUMBA_CACHE_LOCATOR_CLASSES` asks for."""

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._line, self._digest = function.__code__.co_firstlineno, digest(function.__module__)
        # The nodes of a cluster may share a home folder, and differ in their processors.
        processor = numba.config.CPU_NAME or get_host_cpu_name()
        self._folder = folder / f"{function.__module__}-{self._digest}-{processor}"

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self | None:
        folder = cache_folder()
        return None if folder is None else cls(function, folder)

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line)
