"""An environment gets its secrets, and no file or message does."""

import json
import shutil
import zipfile
from pathlib import Path

import gymnasium as gym
import pytest

import meta_mb
from meta_mb.api.grids import study
from meta_mb.cli import main
from meta_mb.core.secrets import WITHHELD, expanded, redacted, without_secrets
from toy_envs import Slider

SECRET = "hunter2-9f3b"
TINY = {"total_steps": 1, "final_episodes": 1, "horizon": 3, "evaluation": {"episodes": 0}}


class Locked(Slider):
    def __init__(self, login, gain=1):
        if login != {"user": "ann", "apiKey": SECRET}:
            raise PermissionError(f"{login} is refused")
        super().__init__()


gym.register("Locked-v0", Locked, max_episode_steps=20)


def train(key):
    kwargs = {"login": {"user": "ann", "apiKey": key}, "gain": 2}
    return meta_mb.train("ars", "Locked-v0", env_kwargs=kwargs, out="run", **TINY)


def leaks(folder="."):
    def contents(path):
        if not zipfile.is_zipfile(path):
            return path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return [path for path in files if SECRET.encode() in contents(path) + bytes(path)]


@pytest.mark.parametrize(
    "value",
    [
        *(
            {key: SECRET}
            for key in ["token", "PASSWORD", "passwd", "secret", "api_key", "apiKey", "APIKEY"]
        ),
        *({key: SECRET} for key in ("private-key", "X-Auth-Token", "client_secret", "authtoken")),
        {"auth": ["ann", SECRET]},
        {"credentials": {"word": SECRET}},
        {"arms": [{"db_password": SECRET}]},
        {"url": f"tcp://ann:{SECRET}@arm:80/a"},
        {"url": f"https://arm/a?b=1&access_token={SECRET}"},
    ],
)
def test_secrets_are_withheld_and_asked_for(value):
    stored = without_secrets(value)
    assert SECRET not in json.dumps(stored)
    assert without_secrets(stored) == stored
    assert expanded(value) == value
    assert redacted(f"no {SECRET}!") == f"no {WITHHELD}!"
    with pytest.raises(meta_mb.UserError, match=f"argument {next(iter(value))}.*--env-kwargs"):
        expanded(stored)


def test_innocent_arguments_and_references_are_stored():
    kept = {"num_tokens": 5, "keyframe": "home", "author": "Ann", "tokenizer": "bpe", "auth": False}
    kept |= {"token_file": "a.txt", "url": "ssh://pi@arm:22/a?b=c", "token": "${A}", "secret": None}
    assert without_secrets(kept) == kept


def test_a_run_stores_no_secret_and_later_commands_ask_for_it(capsys):
    train(SECRET)
    given = ["--env-kwargs", json.dumps({"login": {"apiKey": SECRET}})]
    for command in (
        "eval run --episodes 1",
        "collect run --episodes 1 --out a.npz",
        "resume run --total-steps 2",
        "train ars --config run/params.json --out again",
    ):
        assert main(command.split()) == 2
        assert "argument login.apiKey" in capsys.readouterr().err
        assert main([*command.split(), *given]) == 0
        assert SECRET not in "".join(capsys.readouterr())
    with pytest.raises(meta_mb.UserError, match=r"env_kwargs.gain \(3 against 2\)"):
        meta_mb.resume("run", env_kwargs={"login": {"apiKey": SECRET}, "gain": 3})
    assert (
        main(["resume", "run", "--env-kwargs", given[1].replace('{"api', '{"user": 1, "api')]) == 2
    )
    assert SECRET not in capsys.readouterr().err
    assert leaks() == []


def test_a_reference_is_stored_as_it_is(monkeypatch):
    monkeypatch.setenv("ARM_KEY", SECRET)
    run = train("${ARM_KEY}")
    assert "${ARM_KEY}" in (run / "params.json").read_text()
    meta_mb.evaluate(run, 1)
    monkeypatch.delenv("ARM_KEY")
    with pytest.raises(meta_mb.UserError, match="ARM_KEY, which is not set"):
        meta_mb.resume(run)
    meta_mb.resume(run, 2000, env_kwargs={"login": {"apiKey": SECRET}})
    assert leaks() == []


def test_an_old_run_with_a_stored_secret_goes_on_and_sheds_it():
    run = train(SECRET)
    (run / "params.json").write_text((run / "params.json").read_text().replace(WITHHELD, SECRET))
    old = shutil.move(run / "snapshots/latest.npz", "old.npz")
    with zipfile.ZipFile(old) as source, zipfile.ZipFile(run / "snapshots/latest.npz", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(WITHHELD.encode(), SECRET.encode()))
    meta_mb.evaluate(run, 1)
    meta_mb.load_policy(run).save("policy.npz")
    meta_mb.resume(run, 2000)
    assert leaks() == []


@pytest.mark.parametrize(
    "words",
    [
        [f'{{"token": "{SECRET}x"'],
        ["{token:", f"{SECRET}y}}"],
        [f'{{"token": "{SECRET}z", "g": 1, "g": 2}}'],
        [f'{{"token": "{SECRET}"}}'],
    ],
)
@pytest.mark.parametrize("command", ["train ars --env", "check-env"])
def test_no_refusal_repeats_a_secret(command, words, capsys):
    assert main([*command.split(), "Pendulum-v1", "--env-kwargs", *words]) == 2
    assert "hunter2" not in capsys.readouterr().err


def test_a_sweep_names_no_folder_after_a_secret():
    logins = [{"user": "ann", "apiKey": key} for key in (SECRET, f"{SECRET}2")]
    runs = study({"env_kwargs.login": logins}, None, {"method": "ars", "env": "Locked-v0"})
    assert len({run.name for run in runs}) == 2
    assert SECRET not in str([(run.name, run.values) for run in runs])


def test_a_sweep_stores_no_secret_and_asks_for_it():
    def sweep(**login):
        kwargs = {"login": {"user": "ann", **login}}
        return meta_mb.sweep(method="ars", env=make, env_kwargs=kwargs, **TINY)[0]["status"]

    def make(login):
        assert len(login["apiKey"]) == 12
        return Slider()

    assert sweep(apiKey=SECRET) == sweep(apiKey=SECRET) == "finished"
    with pytest.raises(meta_mb.UserError, match=r"argument login\.apiKey"):
        sweep()
    assert leaks() == []
