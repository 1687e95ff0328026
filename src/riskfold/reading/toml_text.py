"""Lines of a study file, for a draft or for a message that says what to add."""

import json
import re
from typing import Any

from riskfold.reading.cells import label


def setting(key: str, value: Any, comment: str = "") -> str:
    return f"{written_key(key)} = {written(value)}" + (f"  # {comment}" if comment else "")


def written_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else written(name)


def written(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(setting(key, inner) for key, inner in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(written, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else label(value)
