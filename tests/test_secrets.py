import json

import pytest

import doe_ml
from doe_ml.secrets import Masker, masked


@pytest.mark.parametrize(
    "study",
    [
        {"runner": {"env": {"ANYTHING": "hunter2"}}},
        {"runner": {"env": {"A": "xx-hunter2"}, "run": "train xx-hunter2"}},
        {"runner": {"run": "python t.py --api-key hunter2 --lr {lr}"}},
        {"runner": {"run": "python t.py --fast --hf_token=hunter2"}},
        {"runner": {"run": "python t.py --password 'two hunter2'"}},
        {"runner": {"run": "python t.py logger.apiKey=hunter2"}},
        {"runner": {"run": "env WANDB=hunter2 python t.py"}},
        {"runner": {"run": "sh -c 'export A_B=\"x hunter2\"; t'"}},
        {"runner": {"run": "curl -H 'Authorization: Bearer hunter2' -u me:hunter2"}},
        {"runner": {"run": 't --config \'{"secret": "hunter2"}\''}},
        {"runner": {"run": "t hf_hunter2AbCdEfGhIjKlMnOpQrSt"}},
        {"runner": {"arguments": ["--token", "hunter2"]}},
        {"runner": {"data": "postgres://me:p@hunter2@db/table"}},
        {"runner": {"data": "https://store/file.csv?sig=hunter2&x=1"}},
        {"fixed": {"client": {"accessToken": "hunter2"}}},
        {"fixed": {"OPENAI_API_KEY": "hunter2"}},
        {"factors": {"data": ["https://me:hunter2@store/a.csv"]}},
        {"cluster": {"job_script_prologue": ["login hunter2"]}},
        {"cluster": {"job_extra_directives": ["--export=a=hunter2"]}},
    ],
)
def test_a_secret_is_masked(study):
    text = json.dumps(masked(study))
    assert "hunter2" not in text
    assert "***" in text


def test_what_explains_a_study_stays():
    study = {
        "runner": {"run": "python t.py --lr {lr} --pad-token {pad_token} --max-tokens 9 N={n} a=1"},
        "factors": {"env": ["CartPole-v1", "Ant-v4"], "pad_token": ["a", "b"], "C": ["K=1", "K=2"]},
        "baseline": {"pad_token": "a"},
        "fixed": {"env": "Ant-v4", "tokenizer": "bpe", "max_tokens": 512, "keys": 3},
    }
    assert masked(study) == study


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HF_TOKEN", "plainword"),
        ("PGPASSWORD", "/starts/like/a/path"),
        ("AWS_SECRET_ACCESS_KEY", "/wJalrXUtnFEMI"),
        ("privateKey", "plainword"),
        ("OPENAI_KEY", "sk-abcdefgh123"),
        ("openai_key", "sk-abcdefgh"),
        ("DB_PASS", "hunter2"),
        ("dbPass", "swordfish"),
        ("api_key", 12345678),
        ("WANDB_KEY", "3f9a0c1b77"),
        ("MYSQL_PWD", "Tr0ub4dor&3"),
    ],
)
def test_an_error_and_a_report_agree_on_a_secret(name, value):
    assert Masker({name: value})(f"{value} at db://me:x@host") == "*** at db://***@host"
    assert masked({"fixed": {name: value}}) == {"fixed": {name: "***"}}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/home/me/Project2"),
        ("OLDPWD", "/home/me/Project2"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-X1/agent.7"),
        ("TLS_KEY_FILE", "keys/Server1.pem"),
        ("SLURM_JOB_ACCOUNT", "project_2001234"),
        ("max_tokens", 10_000_000),
        ("sort_key", "val_accuracy"),
        ("MONKEY", "Capuchin-22"),
        ("HF_TOKEN", "short"),
    ],
)
def test_an_error_keeps_what_is_no_secret(name, value):
    assert Masker({name: value})(f"no {value}") == f"no {value}"


LEAKS = """
import os, sys
def train(x, wandb, url):
    secrets = [os.environ["OPENAI_KEY"], os.environ["DB_PASS"], wandb["token"], url]
    print(*secrets, url.split(":")[2].split("@")[0])
    if x == 1:
        raise ValueError(secrets)
    if x == 2:
        raise ValueError("." * 975 + wandb["token"])
    return wandb["token"] * 2 if x == 3 else x
if __name__ == "__main__":
    print("y=1", os.environ["HF_TOKEN"] + "." * 190)
    sys.exit(sys.argv[1] == "1")
"""
FUNCTION = {
    "runner": {"type": "function", "target": "t.py:train"},
    "fixed": {"wandb": {"token": "zq" * 20}, "url": "db://me:zqzq9@host/table"},
}
COMMAND = {
    "runner": {"type": "command", "run": "{python} t.py {x}", "env": {"HF_TOKEN": "zq" * 20}}
}


@pytest.mark.parametrize("keys", [FUNCTION, COMMAND])
def test_no_secret_reaches_the_store_or_what_is_read_from_it(doe, tmp_path, monkeypatch, keys):
    monkeypatch.setenv("OPENAI_KEY", "sk-zqzqzqzq1")
    monkeypatch.setenv("DB_PASS", "zqzqab")
    (tmp_path / "t.py").write_text(LEAKS)
    study = {"factors": {"x": [1, 2, 3, 4]}, "maximize": "y", "design": "factorial", **keys}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    ran = doe("run", "s.yaml", status=1)
    shown = doe("status", "s.yaml", "--json").stdout + doe("export", "s.yaml", "--details").stdout
    assert "***" in shown and "zqzq" not in shown + ran.stdout + ran.stderr
    files = [path for path in (tmp_path / "s.doe").rglob("*") if path.is_file()]
    assert [path.name for path in files if b"zqzq" in path.read_bytes()] == []


def test_a_level_with_a_password_is_stored_without_it_and_resumes(tmp_path):
    urls, calls = ["db://me:zqzq1@host/a", "db://me:zqzq22@host/a"], []
    study = {"factors": {"url": urls}, "maximize": "y", "design": "factorial", "confirm": 2}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    for _ in range(2):
        analysis = doe_ml.run(tmp_path / "s.yaml", lambda url: calls.append(url) or len(url))
        assert (analysis.best.settings, len(calls)) == ({"url": urls[1]}, 4)
    assert b"zqzq" not in (tmp_path / "s.doe/results.sqlite").read_bytes()
