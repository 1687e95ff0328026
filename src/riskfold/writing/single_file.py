"""The one file that `init`, `predict` or `calculator` writes."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from riskfold.core.errors import RiskfoldError


def write_file(
    path: Path, content: bytes | Iterable[bytes], replaces: bytes | None = None, mode: int = 0o666
) -> None:
    """Write all of `content` or none. An earlier file is replaced only if its start matches `replaces`."""
    parts = [content] if isinstance(content, bytes) else content
    partial = path.parent / f".{path.name}.{os.getpid()}"
    try:
        if path.exists() and not path.is_file():
            _write(path, parts)  # A pipe or a device.
            return
        if path.exists() and path.stat().st_size:
            with path.open("rb") as earlier:
                if replaces is None or not re.match(replaces, earlier.read(1000)):
                    raise RiskfoldError(f"{path} exists, and will not be overwritten. Choose another --out.")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(mode=mode)
        _write(partial, parts)
        partial.replace(path)
    except OSError as error:
        raise RiskfoldError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def _write(path: Path, parts: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(parts)
