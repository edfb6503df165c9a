"""Systems that lack what Linux has: POSIX itself, file locks, or any character beyond ASCII."""

import errno
import fcntl
import os

import pytest

import doe_ml
from doe_ml.errors import StoreError

LIKE_WINDOWS = """\
import signal, subprocess, sys
sys.modules["fcntl"] = None
del signal.SIGKILL, signal.SIGHUP, signal.SIGTSTP, signal.SIGSTOP
"""


@pytest.fixture
def study(tmp_path):
    text = "maximize: y\nfactors: {a: [1, 2, 3], b: [é, z]}\ndesign: factorial\nreplicates: 2"
    (path := tmp_path / "s.yaml").write_text(text, "utf-8")
    doe_ml.tell(path, [row | {"y": row["a"] + n / 99} for n, row in enumerate(doe_ml.ask(path))])
    return path


@pytest.mark.parametrize(
    ("command", "status"), [("run", 2), ("ask", 2), ("plan", 0), ("status", 0), ("analyze", 0)]
)
def test_without_posix_a_command_works_or_states_the_limit(doe, study, tmp_path, command, status):
    (tmp_path / "sitecustomize.py").write_text(LIKE_WINDOWS)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    done = doe(command, study, status=status, env=os.environ | {"PYTHONPATH": path})
    assert ("needs Linux or another POSIX system" in done.stderr) == bool(status)


def test_a_strict_ascii_locale_gets_the_findings(doe, study):
    strict = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert r"R\xb2" in doe("analyze", study, env=os.environ | strict).stdout


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_named(study, monkeypatch, code):
    def flock(file, kind):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(StoreError, match=r"does not support flock .* another disk"):
        doe_ml.run(study, lambda a, b: a)
