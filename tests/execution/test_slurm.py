import math
import stat
import subprocess
import time
from contextlib import closing

import psutil
import pytest
from distributed import Client, Security

import doe_ml
from doe_ml.errors import DoeError, StudyError
from doe_ml.execution.cluster import slurm as module
from doe_ml.execution.cluster import walltime
from doe_ml.execution.cluster.job_script import job_script
from doe_ml.execution.cluster.slurm import SlurmCluster
from doe_ml.study.file.load import load_study
from doe_ml.study.file.schema import ClusterSection
from doe_ml.study.file.slurm_time import limit_seconds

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
def test_a_job_asks_for_what_the_study_says(memory, asked):
    section = ClusterSection(memory=memory, cores=4, gpus=2, walltime="04:00:00", account="lab")
    lines = job_script(section, "tls://127.0.0.1:1", []).splitlines()
    wanted = [f"--mem={asked}", "--cpus-per-task=4", "--gres=gpu:2", "-t 04:00:00", "-A lab"]
    assert {f"#SBATCH {option}" for option in wanted} <= set(lines)


def test_a_machine_without_slurm_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DoeError, match="sbatch is not on the PATH"):
        SlurmCluster(ClusterSection(memory="1GB"), 1, tmp_path)


def test_memory_may_be_given_by_the_cpu_and_numbers_need_no_quotes(home, slurm):
    script = "import os\ndef train(a): return int(os.environ['SLURM_MEM_PER_CPU'])"
    cluster = {"job_extra_directives": ["--mem-per-cpu=300"], "walltime": 60, "account": 12345}
    home.write(script, factors={"a": [1, 2]}, cluster=cluster | {"scheduler_interface": "lo"})
    home.run()
    assert {row["y"] for row in home.rows()} == {300}


def test_the_nodes_may_have_an_interface_that_this_machine_lacks(slurm, tmp_path):
    section = ClusterSection(interface="ib9", scheduler_interface="lo")
    assert SlurmCluster(section, 1, tmp_path)._host == "127.0.0.1"
    assert "--interface ib9" in job_script(section, "tls://127.0.0.1:1", [])


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ({"walltime": 1}, "walltime of 60 s, so its jobs would end before the timeout of 61 s"),
        ({"walltime": "4h"}, "walltime must be minutes, or a time such as 04:00:00"),
        ({"memory": "1GB", "job_extra_directives": ["--mem-per-gpu=1G"]}, "has --mem-per-gpu"),
    ],
)
def test_a_section_that_cannot_work_is_refused_at_once(cluster, message):
    with pytest.raises(StudyError, match=message):
        load_study({"factors": {"a": [1, 2]}, "maximize": "y", "timeout": 61, "cluster": cluster})


def test_times_are_read_as_sbatch_reads_them():
    minutes = {"90": 90, "1:30": 2, "2:03:00": 123, "1-2": 1560, "1-2:03": 1563, "1-0:0:1": 1441}
    for text, length in (minutes | {"0": math.inf, "UNLIMITED": math.inf}).items():
        assert limit_seconds(text) == 60 * length


def test_a_limit_that_only_slurm_knows_is_held_against_the_timeout(home, slurm):
    cluster = {"job_extra_directives": ["--time=5"]}
    home.write(WAITS, factors={"a": [1, 2]}, cluster=cluster, timeout=301)
    assert "a walltime of 5:00, so it would end before the timeout" in home.run(status=2)


def test_a_job_with_too_little_time_left_is_replaced(home, slurm, monkeypatch):
    monkeypatch.setattr(walltime, "FRESH", 1)
    script = "import os, time\ndef train(a): time.sleep(1); return int(os.environ['SLURM_JOB_ID'])"
    home.write(script, factors={"a": [1, 2]}, cluster={"walltime": 10}, timeout=600)
    doe_ml.run(home.folder / "study.yaml")
    assert len({row["y"] for row in home.rows()}) == 2


def test_a_trial_that_its_job_does_not_outlast_names_the_walltime(home, slurm, monkeypatch):
    monkeypatch.setattr(walltime, "SLACK", 600)  # so the job's time is up as soon as it starts
    monkeypatch.setattr("doe_ml.campaign.run.TRIES", 1)
    script = """\
import os, time
def train(a):
    if a == 2:
        os.system("scancel $SLURM_JOB_ID")
        time.sleep(60)
    return a
"""
    home.write(script, factors={"a": [1, 2]}, cluster={"walltime": 10, "jobs": 2})
    doe_ml.run(home.folder / "study.yaml")
    (error,) = (row["error"] for row in home.rows(details=True) if row["a"] == 2)
    assert error == "the Slurm job reached its walltime of 10:00. Raise cluster.walltime."
