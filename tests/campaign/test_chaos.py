import subprocess
import sys
from pathlib import Path


def test_random_kills_lose_and_double_nothing():
    script = Path(__file__).parents[2] / "benchmarks" / "chaos.py"
    done = subprocess.run([sys.executable, script, "--kills", "10"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("10 kills")
