import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("doe an", ["analyze"]),
        ("doe init f", ["function"]),
        ("doe run study.yaml --re", ["--retry-failed", "--restart"]),
        ("doe report table.csv --max", ["--maximize"]),
        ("doe run stu", []),  # so the shell offers its files
    ],
)
def test_bash_completes(line, offered, tmp_path):
    script = f"""
        doe --install-completion >/dev/null && source ~/.bash_completions/doe.sh
        COMP_WORDS=({line}) COMP_CWORD={line.count(" ")}
        $(complete -p doe | grep -o '_doe\\w*') doe && echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"HOME": str(tmp_path), "PATH": path}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, offered), done.stderr
