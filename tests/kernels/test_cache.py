"""The cache never returns machine code that was compiled from other source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import riskfold
from riskfold.kernels import cache
from tests.study.running import with_room

CALLER = """
from riskfold.called import called
from riskfold.constants import OFFSET
from riskfold.kernels.compiling import kernel

@kernel
def caller(x):
    return called(x) + OFFSET

print(caller(2), sum(caller.stats.cache_hits.values()))
"""
CALLED = """
from riskfold.kernels.compiling import inline

@inline
def called(x):
    return 3 * x
"""


@pytest.fixture
def package(tmp_path):
    folder = shutil.copytree(Path(riskfold.__file__).parent, tmp_path / "riskfold")
    for name, text in {"caller": CALLER, "called": CALLED, "constants": "OFFSET = 0"}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def answer_and_hits(package, settings=(), **options):
    environment = os.environ | dict(settings)
    environment |= {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(package / "cache")}
    command = [sys.executable, "-B", "-c", "import riskfold.caller"]
    return subprocess.check_output(command, text=True, env=environment, **options).split()


def test_an_edit_to_a_called_function_or_a_constant_compiles_anew_and_no_other_edit_does(package):
    assert answer_and_hits(package) == ["6", "0"]
    (package / "constants.py").write_text("OFFSET = 0\nUNUSED = 1")
    assert answer_and_hits(package) == ["6", "1"]
    (package / "called.py").write_text(CALLED.replace("3", "5"))
    assert answer_and_hits(package) == ["10", "0"]
    (package / "constants.py").write_text("OFFSET = 1")
    assert answer_and_hits(package) == ["11", "0"]


def test_code_for_another_processor_is_kept_apart(package):
    other = {"NUMBA_CPU_NAME": "generic"}
    hits = [answer_and_hits(package, settings)[1] for settings in ({}, other, {}, other)]
    assert hits == ["0", "0", "1", "1"]


def test_a_kernel_runs_though_the_disk_is_full(package):
    assert answer_and_hits(package, preexec_fn=with_room(3000)) == ["6", "0"]
    assert not list(package.rglob("*.nb?"))


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """No cache folder can be made, and as on Windows there is no `os.getuid`."""
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path / "file")
    monkeypatch.setattr(cache.numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("LOGNAME", "someone")
    monkeypatch.delattr(os, "getuid", raising=False)
    return tmp_path / "riskfold-kernels-someone"


def test_without_a_home_kernels_go_to_a_private_temporary_folder(homeless):
    assert cache.cache_folder.__wrapped__() == homeless


def test_a_temporary_folder_that_others_can_write_to_is_not_trusted(homeless):
    homeless.mkdir()
    homeless.chmod(0o777)
    assert cache.cache_folder.__wrapped__() is None


def test_a_kernel_is_found_again_whatever_else_a_process_has_imported(package):
    (package / "called.py").unlink()
    (package / "called").mkdir()
    (package / "called" / "__init__.py").write_text(CALLED)
    (package / "called" / "extra.py").write_text("")
    assert answer_and_hits(package) == ["6", "0"]
    with (package / "constants.py").open("a") as constants:
        constants.write("\nimport riskfold.called.extra")
    assert answer_and_hits(package) == ["6", "1"]
