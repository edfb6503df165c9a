import stat
import subprocess
import time
from contextlib import closing

import psutil
import pytest
from distributed import Client, Security

from doe_ml.errors import DoeError
from doe_ml.execution.cluster import slurm as module
from doe_ml.execution.cluster.slurm import SlurmCluster
from doe_ml.study.file.schema import ClusterSection

WAITS = """\
import os, time, psutil
def train(a):
    dask = psutil.Process().parent().ppid()
    print(dask, os.environ["SLURM_JOB_ID"], file=open("job", "w"), flush=True)
    while not os.path.exists("go"):
        time.sleep(0.05)
    return a
"""


def queued(job):
    listed = subprocess.run(["squeue", "-h", "-o", "%i"], capture_output=True, text=True)
    return job in listed.stdout.split()


def test_a_cluster_is_on_loopback_admits_no_stranger_and_replaces_a_job(home, slurm):
    home.write(WAITS, factors={"a": [1, 2]}, cluster=slurm | {"jobs": 1})
    with home.running() as run:
        home.until(lambda: home.read("job"))
        worker, first = home.read("job").split()
        worker = psutil.Process(int(worker))
        sockets = [*worker.net_connections(), *psutil.Process(run.pid).net_connections()]
        assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
        assert stat.S_IMODE((home.folder / "study.doe/jobs/keys").stat().st_mode) == 0o700
        (address,) = (word for word in worker.cmdline() if word.startswith("tls://127.0.0.1:"))
        with pytest.raises(OSError):
            Client(address, security=Security.temporary(), timeout=2)

        subprocess.run(["scancel", first], check=True)  # as at the end of its walltime
        home.until(lambda: home.read("job").split()[1:] not in ([], [first]))
        second = home.read("job").split()[1]
        (home.folder / "go").touch()
        assert run.wait(600) == 0, home.read("said")
    home.until(lambda: not queued(second))
    assert not (home.folder / "study.doe/jobs/keys").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"queue": "absent"}, "invalid partition"),
        ({"job_script_prologue": ["echo no such module; exit 1"], "jobs": 3}, "no such module"),
        ({"interface": "absent0"}, "'absent0' is not a valid network interface"),
    ],
)
def test_jobs_that_cannot_start_are_explained(home, slurm, keys, message):
    home.write(WAITS, factors={"a": [1, 2, 3]}, cluster=slurm | keys)
    assert message in home.run(status=2)


def test_jobs_follow_the_demand(slurm, tmp_path, monkeypatch):
    def jobs():
        return list(cluster._jobs)

    section = ClusterSection(**slurm, job_extra_directives=["--hold"])
    with closing(SlurmCluster(section, 3, tmp_path)) as cluster, cluster.connect() as client:
        cluster.adapt(client, 10, ())
        cluster.adapt(client, 1, ())
        assert len(submitted := jobs()) == 3
        monkeypatch.setattr(module, "LINGER", 0.01)
        time.sleep(0.02)
        cluster.adapt(client, 1, ())
        assert list(filter(queued, submitted)) == jobs() == submitted[-1:]
    assert not queued(submitted[-1])


@pytest.mark.parametrize(("memory", "asked"), [("16GB", "16384M"), ("1.5 g", "1536M")])
def test_a_job_asks_for_what_the_study_says(slurm, tmp_path, memory, asked):
    section = ClusterSection(memory=memory, cores=4, gpus=2, walltime="04:00:00", account="lab")
    lines = SlurmCluster(section, 1, tmp_path)._job_script("tls://127.0.0.1:1", []).splitlines()
    wanted = [f"--mem={asked}", "--cpus-per-task=4", "--gres=gpu:2", "-t 04:00:00", "-A lab"]
    assert {f"#SBATCH {option}" for option in wanted} <= set(lines)


def test_a_machine_without_slurm_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DoeError, match="sbatch is not on the PATH"):
        SlurmCluster(ClusterSection(memory="1GB"), 1, tmp_path)
