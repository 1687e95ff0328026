"""Real Dask schedulers and workers, on loopback."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from distributed import Client

from tests.manual.pages import ROOT, blocks
from tests.studies import command, simulate, study, write_study
from tests.study.running import LONG, run, saved_folds, shareable, wait_until

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def cluster(tmp_path):
    """A client of a scheduler, and the processes of its two workers."""
    address_file, processes = tmp_path / "scheduler.json", []

    def start(role, *options):
        arguments = [f"distributed.cli.dask_{role}", *LOOPBACK, "--scheduler-file", address_file, *options]
        processes.append(subprocess.Popen([sys.executable, "-m", *arguments], stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        wait_until(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        with Client(json.loads(address_file.read_text())["address"], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cluster, tmp_path):
    client, workers = cluster
    path, out = write_study(tmp_path, study("svm", validation=LONG)), tmp_path / "out"
    run(path, tmp_path / "local")
    driver = subprocess.Popen(command("run", path, "--out", out, "--scheduler", client.scheduler.address))
    try:
        wait_until(lambda: saved_folds(out) >= 6)
        workers[0].kill()
        assert saved_folds(out) < 150
        assert driver.wait(timeout=200) == 0
    finally:
        driver.kill()
        driver.wait()
    assert shareable(out) == shareable(tmp_path / "local")


def test_patients_reach_each_worker_once_and_without_their_ids(cluster, monkeypatch):
    client, sent, submit = cluster[0], {}, Client.submit

    def recording(self, function, *arguments, **options):
        future = submit(self, function, *arguments, **options)
        assert all(isinstance(argument, bytes | type(future)) for argument in arguments)
        sent[future.key] = b"".join(argument for argument in arguments if isinstance(argument, bytes))
        return future

    monkeypatch.setattr(Client, "submit", recording)
    content = study("logistic", predictors=["age"], validation={"repeats": 10, "folds": 5})
    run(content, scheduler=client.scheduler.address)

    patients = simulate()[0]
    assert not [id_ for id_ in patients.id if any(id_.encode() in message for message in sent.values())]
    with_ages = [key for key, message in sent.items() if patients.age.to_numpy().tobytes() in message]
    assert len(with_ages) == 1
    assert len(sent) > 5
    for transfers in client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log)).values():
        assert Counter(key for transfer in transfers for key in transfer["keys"])[with_ages[0]] <= 1


#: Stand-ins for SLURM's commands. A job's id is its group of processes.
SLURM = {
    "sbatch": 'set -m\ncp "$1" job$$.sh\nbash job$$.sh >/dev/null 2>&1 &\necho "Submitted batch job $!"',
    "scancel": 'kill -KILL -- "-$1"',
}


def test_the_manuals_slurm_example_gives_the_local_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, script in SLURM.items():
        Path(name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        Path(name).chmod(0o700)
    (example,) = (text for _, text in blocks(ROOT / "docs/running.md") if "SLURMCluster" in text)
    Path("example.py").write_text(example)
    run(write_study(tmp_path, study("svm")), "local")
    # The site's own settings: everything on loopback, and one worker to a job.
    site = {
        "scheduler-options": {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "worker-extra-args": [*LOOPBACK, "--nworkers", "1"],
    }
    Path("site.json").write_text(json.dumps({"jobqueue": {"slurm": site}}))
    environment = {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "DASK_CONFIG": f"{tmp_path}/site.json",
    }
    subprocess.run([sys.executable, "example.py"], env=os.environ | environment, check=True, timeout=300)

    assert shareable(Path("results")) == shareable(Path("local"))
    jobs = [path.read_text() for path in Path().glob("job*.sh")]
    assert len(jobs) == 4
    assert all("#SBATCH --cpus-per-task=16" in job and "--nthreads 1 " in job for job in jobs)
