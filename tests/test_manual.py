"""Every example in the docs works as it is written. tests/cluster/test_manual.py has Kafka's."""

import io
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import tonearm
from tests.manual import PAGES, ROOT, Shell, blocks, commands, is_elsewhere
from tests.runtime.secured import SecuredServer
from tests.server_process import run_command

pytestmark = pytest.mark.real_audio

NAMES = ["a.mp3", "b.mp3", "c.mp3", "song.mp3", "new.mp3", "mix.m4a", "input.mkv"]
MAKE_SECRETS = f"python {shlex.quote(str(ROOT))}/k8s/make_secrets.py k8s/secrets/private "
TYPED = [
    page
    for page in PAGES
    if page.name != "kafka.md"
    and not all(is_elsewhere(one) for block in commands(page) for one in block)
]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, real_data):
    """A home with the files that the docs speak of. Some are in the catalogue."""
    home = tmp_path_factory.mktemp("manual")
    rows = ["path,genre"]
    for genre in ("jazz", "metal"):
        (home / "Labelled" / genre).mkdir(parents=True)
        for clip in sorted((real_data / "gtzan" / genre).iterdir())[:6]:
            rows.append(f"{shutil.copy(clip, home / 'Labelled' / genre)},{genre}")
    shutil.copytree(home / "Labelled/jazz", home / "Music")
    for name, clip in zip(NAMES, sorted((real_data / "gtzan/pop").iterdir()), strict=False):
        shutil.copy(clip, home / name)
    shutil.copy(real_data / "songs/lets-go-fishin.ogg", home)
    (home / "labels.csv").write_text("\n".join(rows))
    (home / "edits.csv").write_text("path,mood\nc.mp3,dark")
    (home / "tracks.csv").write_text("id,url\n42,a.mp3")
    shutil.copytree(ROOT / "protos", home / "protos")
    for arguments in (["add", *NAMES[:3]], ["train", "Labelled", "--out", "house-styles"]):
        assert run_command(*arguments, "--data", "data", cwd=home).returncode == 0
    return home


@pytest.mark.parametrize("page", TYPED, ids=lambda page: page.name)
def test_the_commands_succeed(page, prepared, server):
    stand_ins = {
        "tonearm.example.com:443": server.address,
        "music.example.com": "localhost",
        "curl -sN https://radio.example/stream.mp3": "cat song.mp3",
        # The targets' own recipes: make would install packages, and write in the checkout.
        "make run MUSIC=~/Music/Some-Albums": "python -m tonearm_server.cli.tour ~/Music",
        "make secrets NAMES=": MAKE_SECRETS,
        "make secrets": MAKE_SECRETS,
        # Debian has its own name for the plugin.
        "--java_out": "--plugin=protoc-gen-grpc-java=/usr/bin/grpc_java_plugin --java_out",
    }
    with tonearm.Client(server.address) as client:
        client.add(prepared / "a.mp3").wait()
    for block in commands(page):
        with Shell(prepared, stand_ins) as shell:
            if any("port-forward" in command for command in block):
                shell.type("cd k8s/secrets/private")
                shell.type(
                    "tonearm serve --tls-cert tls.crt --tls-key tls.key --tokens-file tokens"
                )
                shell.type("cd ../../..")
            for command in block:
                shell.type(command)


def test_the_python_examples_run(prepared, client, server, monkeypatch, capsys):
    monkeypatch.chdir(prepared)
    client.add("b.mp3", track_id="7").wait()
    mirror = {}
    names = {
        "tonearm": tonearm,
        "Path": Path,
        "rows": [SimpleNamespace(id="42", url="a.mp3", etag="1", territory="UK")],
        "urllib": SimpleNamespace(
            request=SimpleNamespace(urlopen=lambda _: io.BytesIO(Path("c.mp3").read_bytes()))
        ),
        "saved_cursor": "",
        "store": lambda track: mirror.update({track.track_id: track}),
        "forget": mirror.pop,
    }
    for page in PAGES:
        for _, code in blocks(page, "python") if page.name != "kubernetes.md" else ():
            code = code.replace("localhost:50051", server.address).replace(", follow=True", "")
            exec(code, names | {"client": client})
    assert mirror["42"].labels == {"mood": "dark", "territory": "UK"}
    assert "'7'" in capsys.readouterr().out


def test_the_client_of_a_cluster_connects(tmp_path, monkeypatch):
    ((_, code),) = blocks(ROOT / "docs/kubernetes.md", "python")
    with SecuredServer(tmp_path / "data") as secured:
        monkeypatch.chdir(secured.secrets)
        exec(re.sub(r"\w+\.tonearm:50051", secured.address, code), names := {"tonearm": tonearm})
        with names["client"] as connected:
            assert connected.models()
