import os
import subprocess
import sys

import pytest

from doe_ml.errors import DoeError
from doe_ml.execution.local.environment import (
    THREAD_LIMITS,
    VISIBLE,
    read_gpus,
    worker_environments,
)


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    for name in (*THREAD_LIMITS, VISIBLE):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(12), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 12)


def devices(workers, gpus):
    return [one[VISIBLE] for one in worker_environments(workers, gpus)]


def test_cores_are_divided_unless_the_user_has_chosen(monkeypatch):
    assert "OMP_NUM_THREADS" not in worker_environments(1)[0]
    assert [worker_environments(n)[0]["OPENBLAS_NUM_THREADS"] for n in (4, 32)] == ["3", "1"]
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert worker_environments(4)[0]["MKL_NUM_THREADS"] == "5"


def test_xla_keeps_to_its_share():
    count = (
        "import jax, pathlib; jax.numpy.ones(3).sum().block_until_ready(); "
        "names = pathlib.Path('/proc/self/task').glob('*/comm'); "
        "print(sum('XLAEigen' in name.read_text() for name in names))"
    )
    environment = worker_environments(4)[0] | {"JAX_PLATFORMS": "cpu"}
    assert subprocess.check_output([sys.executable, "-c", count], env=environment) == b"3\n"


def test_gpus_are_dealt_out_within_an_allocation(monkeypatch):
    monkeypatch.setenv(VISIBLE, "0,1,2")
    assert devices(3, [0, 2]) == ["0", "2", "0"]
    monkeypatch.setenv(VISIBLE, "4,GPU-8f6e")
    assert devices(2, [1, 0]) == ["GPU-8f6e", "4"]
    with pytest.raises(DoeError, match=r"no GPU 2: .* leaves 2"):
        devices(1, [2])


@pytest.mark.parametrize(
    ("visible", "found"),
    [
        (None, ["MIG-a", "MIG-b", "GPU-22"]),
        ("MIG-b,GPU-2", ["MIG-b", "GPU-22"]),
        ("0", ["MIG-a", "MIG-b"]),
        ("1,7,0", ["GPU-22"]),
        ("1,-1,0", ["GPU-22"]),
        ("-1", []),
        ("", []),
        ("NoDevFiles", []),
    ],
)
def test_devices_are_those_that_cuda_would_see(tmp_path, monkeypatch, visible, found):
    (tool := tmp_path / "nvidia-smi").write_text("""#!/bin/sh
echo 'GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-11)
  MIG 3g.20gb     Device  0: (UUID: MIG-a)
  MIG 3g.20gb     Device  1: (UUID: MIG-b)
GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-22)'""")
    tool.chmod(0o755)
    if visible is not None:
        monkeypatch.setenv(VISIBLE, visible)
    assert [devices(1, [gpu])[0] for gpu in range(len(found))] == found
    with pytest.raises(DoeError, match=f"no GPU {len(found)}"):
        devices(1, [len(found)])


def test_a_gpu_that_the_machine_lacks_is_refused(tmp_path):
    with pytest.raises(DoeError, match="no GPU 0: nvidia-smi is missing"):
        devices(1, [0])
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A100 (UUID: GPU-1)'")
    tool.chmod(0o755)
    assert devices(1, [0]) == ["0"]
    with pytest.raises(DoeError, match="no GPU 1: nvidia-smi lists 1"):
        devices(2, [0, 1])


@pytest.mark.parametrize("given", ["", "all", "0,,1", "0,0", "-1", "0-3", 2, [], [0.5], [True]])
def test_a_bad_list_of_gpus_is_refused(given):
    with pytest.raises(DoeError, match="gpus"):
        read_gpus(given)


def test_no_two_trials_share_a_gpu_even_after_a_crash(home, monkeypatch):
    monkeypatch.setenv(VISIBLE, "0,1,2,3,4,5")
    script = """\
import ctypes, os, time
def train(a):
    os.mkdir(gpu := os.environ["CUDA_VISIBLE_DEVICES"])  # fails if another trial holds it
    time.sleep(0.1)
    os.rmdir(gpu)
    if a % 4 == 0: ctypes.string_at(0)
    return int(gpu)
"""
    home.write(script, factors={"a": list(range(1, 13))})
    home.run("--gpus", "2, 5", status=1)
    found = {(row["status"], row.get("y")) for row in home.rows()}
    assert found == {("done", 2), ("done", 5), ("crashed", None)}
