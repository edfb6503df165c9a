import json

import pytest

import doe_ml
from doe_ml.errors import StoreError
from doe_ml.secrets import Masker, masked
from doe_ml.store.reader import read_stored
from doe_ml.study.file.load import load_study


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
        ("api_key", "12345678"),
        ("OPENAI_API_KEY_2", "sk-aaaa1111bbbb"),
        ("HF_TOKEN_WRITE", "hf_aaaa1111bbbb"),
        ("AZURE_KEY", "/abcDEF123456xyz"),
        ("hf_key", "hf_abcdefghijk"),
        ("openai_key", "supersecretvalue"),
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


@pytest.mark.parametrize(
    "source",
    [
        {"run": "python t.py --api-key zqzq1111 --seed {seed}"},
        {"run": ["python", "t.py", "--api-key", "zqzq1111"]},
        {"run": "python t.py hub.token='zqzq1111'"},
        {"api_keys": ["zqzq1111"]},
        {"api_keys": {"hub": "zqzq1111"}},
        {"headers": {"Authorization": "Bearer zqzq1111"}},
    ],
)
def test_a_secret_is_found_inside_a_value(source):
    mask = Masker(source)
    assert mask("failed: ['t.py', 'zqzq1111']") == "failed: ['t.py', '***']"
    assert "zqzq" not in json.dumps([mask.within(source), masked({"fixed": source})])


def test_harmless_settings_are_stored_and_shown_as_they_are():
    fixed = {"max_token": 2048, "n_pass": 1000, "key": 1234, "start_token": "<s>"}
    fixed |= {"sort_key": "val-loss", "metric_key": "eval_F1", "token_pooling": "attention"}
    assert Masker(fixed).within(fixed) == masked({"fixed": fixed})["fixed"] == fixed


@pytest.mark.parametrize(
    ("name", "levels"), [("max_token", [2048, 4096]), ("hub_token", ["zqzq1111", "other"])]
)
def test_a_fixed_setting_that_becomes_a_factor_keeps_its_trials(tmp_path, name, levels):
    path, factors = tmp_path / "s.yaml", {"x": {"low": 0, "high": 1}}
    study = {"maximize": "y", "budget": 20, "factors": factors}
    path.write_text(json.dumps(study | {"fixed": {name: levels[0]}}))
    doe_ml.tell(path, [row | {"y": 1} for row in doe_ml.ask(path)])
    assert b"zqzq" not in (tmp_path / "s.doe/results.sqlite").read_bytes()
    path.write_text(json.dumps(study | {"factors": factors | {name: levels}}))
    assert {one.settings[name] for one in read_stored(load_study(path)).past} == {levels[0]}


@pytest.mark.parametrize("name", ["password", "DB_PASS"])
def test_a_password_of_digits_is_a_secret(tmp_path, name):
    def train(x, **fixed):
        if x == 1:
            raise ValueError(f"refused {fixed}")
        return x

    study = {"factors": {"x": [1, 2, 3]}, "maximize": "y", "fixed": {name: 73915048}}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    doe_ml.write_report(doe_ml.run(tmp_path / "s.yaml", train), tmp_path / "s.html")
    files = [tmp_path / "s.html", *(p for p in (tmp_path / "s.doe").rglob("*") if p.is_file())]
    assert [path.name for path in files if b"73915048" in path.read_bytes()] == []


def test_a_number_that_only_sounds_like_a_password_stays():
    fixed = {"low_pass": 4000, "highPass": 8000, "bypass": 1234, "pass": 2, "password": True}
    assert Masker(fixed).within(fixed) == masked({"fixed": fixed})["fixed"] == fixed


def test_only_ask_shows_the_login_of_a_level(doe, tmp_path):
    urls = [f"db://me:{'zq' * 45}{n}@host/a" for n in (1, 22)]
    study = {"factors": {"url": urls}, "maximize": "y", "design": "factorial", "replicates": 2}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    rows = doe_ml.ask(tmp_path / "s.yaml")
    assert {row["url"] for row in rows} == set(urls)
    doe_ml.tell(tmp_path / "s.yaml", [row | {"y": len(row["url"])} for row in rows])
    for command in ("plan", "status", "analyze"):
        for options in ((), ("--json",)):
            shown = doe(command, "s.yaml", *options).stdout
            assert "db://***" in shown and "zqzq" not in shown, (command, options)

    doe("export", "s.yaml", "-o", "out.csv")
    assert "zqzq" not in (tmp_path / "out.csv").read_text()
    assert doe_ml.tell(tmp_path / "s.yaml", tmp_path / "out.csv").known == 4
    assert doe_ml.analyze(tmp_path / "out.csv", maximize="y").best.observed == len(urls[1])


@pytest.mark.parametrize(
    "text",
    [
        "+ export HF_TOKEN=zqzq1111aaaa",
        "++ OPENAI_KEY='zqzq-1111'",
        "{'wandb': {'token': 'zqzq1111aaaa'}}",
        '{"db": {"password": "zqzq zqzq"}}',
        "wandb:\n  api_key: zqzq1111aaaa\nlogged in with zqzq1111aaaa",
        "+ python t.py --hub-token zqzq1111aaaa --lr 1",
        "Authorization: Bearer zqzq1111aaaa",
        "invalid: hf_zqzqAbCdEfGhIjKlMnOpQrSt",
    ],
)
def test_a_text_gives_its_own_secrets_away(text):
    assert "zq" not in Masker()(text)


def test_an_ordinary_log_stays_as_it_is():
    log = """KeyError: 'val_F1-score'; Missing key: encoder.layer0.weight; tokens=123456789012
    Unexpected token: identifier. eval_pass=0.1234 first pass: done, loss_per_token=0.123456789012
    MAX_TOKENS=100000000 PWD=/home/me/Project2 password: None hf_hub_download sk-learn
    commit 3f2b8c1e9d4a4b7f8a6c5d4e3f2a1b0c, tokenizer=Llama2Tokenizer7b, basic training"""
    assert Masker()(log) == log


OWN_KEY = """
import os
os.environ["WANDB_API_KEY"] = "zqzq1111"
def train(x):
    os.environ["HUB_TOKEN"] = "zqzq2222" if x < 3 else ""
    print("using", os.environ["WANDB_API_KEY"], os.environ["HUB_TOKEN"])
    return x if x < 3 else os._exit(1)
"""


def test_a_key_that_the_function_sets_stays_out_of_the_logs(tmp_path):
    (tmp_path / "t.py").write_text(OWN_KEY)
    study = {"factors": {"x": [1, 2, 3]}, "maximize": "y", "runner": FUNCTION["runner"]}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    doe_ml.run(tmp_path / "s.yaml")
    logs = "".join(path.read_text() for path in (tmp_path / "s.doe/logs").iterdir())
    assert logs.count("using ***") == 3 and "zqzq" not in logs


def test_a_replaced_key_is_no_edit_but_a_setting_that_sounds_like_one_is(tmp_path):
    def run(key, mode):
        (tmp_path / ".env").write_text(f"export HUB_TOKEN={key}\n")
        runner = {"type": "command", "run": "bash job.sh {x}"}
        runner["env"] = {"HF_TOKEN": key, "MULTI_PASS": mode}
        study = {"factors": {"x": [1, 2]}, "maximize": "y", "runner": runner}
        (tmp_path / "s.yaml").write_text(json.dumps(study))
        return doe_ml.run(tmp_path / "s.yaml")

    (tmp_path / "job.sh").write_text(". .env; echo y=$1; echo >> calls")
    run("zqzq1111aaaa", "greedy")
    run("zqzq2222bbbb", "greedy")
    assert (tmp_path / "calls").read_text() == "\n\n"
    with pytest.raises(StoreError, match=r"^the runner section changed"):
        run("zqzq2222bbbb", "beams")


def test_a_replaced_key_under_fixed_repeats_nothing(tmp_path):
    def run(key, size=1):
        def train(x, hub, db, size):
            used.append(hub["token"])
            return size - (x - 0.3) ** 2

        used, fixed = [], {"hub": {"token": key}, "db": f"db://me:{key}@host/a", "size": size}
        study = {"factors": {"x": {"low": 0, "high": 1}}, "maximize": "y", "budget": 14}
        (tmp_path / "s.yaml").write_text(json.dumps(study | {"fixed": fixed}))
        doe_ml.run(tmp_path / "s.yaml", train)
        return set(used)

    assert run("zqzq1111aaaa") == {"zqzq1111aaaa"}
    assert run("zqzq2222bbbb") == set()
    assert run("zqzq2222bbbb", size=2) == {"zqzq2222bbbb"}


@pytest.mark.parametrize("runner", [True, False])
@pytest.mark.parametrize(
    "line",
    [
        "API_TOKEN = 'zqzq{}aaaa'",
        "V = {{'password': 'zqzq{}'}}",
        "V = 'hf_AAAAbbbbCCCCddddEEEE{}'",
        "V = {{'Authorization': 'Bearer zqzq{}aaaa'}}",
    ],
)
def test_a_replaced_key_in_python_code_is_no_edit(tmp_path, line, runner):
    def run(key, size):
        name = line.split()[0]
        text = f"{line.format(key)}\nN = {size}\n"
        (tmp_path / "t.py").write_text(text := f"{text}def f(x): return x * N * len({name})")
        exec(text, names := {"__name__": "__main__"})
        doe_ml.run(tmp_path / "s.yaml", None if runner else names["f"])

    study = {"factors": {"x": [1, 2]}, "maximize": "y", "design": "factorial"}
    study["runner"] = {"type": "function", "target": "t.py:f"}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    run(1111, 1)
    run(2222, 1)
    with pytest.raises(StoreError, match="changed since"):
        run(2222, 2)


@pytest.mark.parametrize("name", ["hf_{}ForSequenceClassification", "sk-{}GradientBoosting-Tuned"])
def test_a_model_that_is_named_like_a_key_is_part_of_the_trial(tmp_path, name):
    study = {"factors": {"x": [1, 2]}, "maximize": "y", "design": "factorial"}
    for model in map(name.format, ["Hist", "Roberta"]):
        (tmp_path / "s.yaml").write_text(json.dumps(study | {"fixed": {"model": model}}))
        found = doe_ml.run(tmp_path / "s.yaml", lambda x, model: x + len(model))
        assert found.best.observed == 2 + len(model)
