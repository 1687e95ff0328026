"""Run the benchmarks, and print their rows as Markdown."""

import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

# One thread for riskfold and for every peer, with the BLAS kernels that suit this processor.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
# Commands are timed as they are once installed, with their modules already compiled to bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

from benchmarks import harness  # noqa: E402
from benchmarks.harness import Row  # noqa: E402

#: What most laptops' processors have. Numba reads this when it is first imported.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt"}

BENCHMARKS = (
    "gam",
    "elastic_net",
    "svm",
    "cohort",
    "cart",
    "chaid",
    "boost",
    "joint",
    "competing",
    "metrics",
    "categories",
    "points",
    "imputation",
    "regression",
    "calculator",
    "workers",
    "commands",
    "full_examples",
    "scaling",
    "predict",
    "check",
)


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 1000 else f"{seconds:,.0f} s"


def cells(row: Row) -> list[str]:
    peer = ratio = goal = ""
    met = row.goal is None or row.seconds <= row.goal
    if row.peer and row.peer_seconds is None:
        peer, met = f"{row.peer}: not installed", True
    elif row.peer_seconds is not None:
        times = row.peer_seconds / row.seconds
        decimals = 2 if times < 1 else 1 if times < 20 else 0
        peer, ratio = f"{row.peer}: {duration(row.peer_seconds)}", f"{times:,.{decimals}f}×"
        met = row.goal is None or times >= row.goal
    if row.goal is not None:
        goal = (f"{row.goal:,.4g}×" if row.peer else duration(row.goal)) + ("" if met else ", **missed**")
    return [row.work, duration(row.seconds), peer, ratio, goal, row.note]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"By default all: {', '.join(BENCHMARKS)}.")
    parser.add_argument("--avx2", action="store_true", help="Compile the kernels without AVX-512.")
    parser.add_argument("--peers", type=Path, metavar="DIR", help="Keep R's times here, and use those kept.")
    options = parser.parse_args()
    names = options.names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"There is no benchmark `{unknown.pop()}`. They are: {', '.join(BENCHMARKS)}.")
    os.environ.update(AVX2 if options.avx2 else {})
    harness.kept_answers = options.peers
    held = ", kernels held to AVX2" * options.avx2
    print(f"{platform.platform()}, Python {platform.python_version()}, {os.cpu_count()} cores{held}\n")
    print("| Work | riskfold | Peer | Ratio | Goal | Note |\n|---|---|---|---|---|---|")
    for name in names:
        for row in import_module(f"benchmarks.{name}").run():
            print("|", " | ".join(cells(row)), "|", flush=True)


main()
