"""`make test-image`: builds the image on a local Debian base, and classifies a real file in it.

It needs root, podman, buildah and mmdebstrap, but no image registry. pytest does not collect this
file unless it is named.
"""

import json
import ssl
import subprocess

import pytest

from tests.k8s.manifests import ROOT

BASE = "localhost/tonearm-test-base"
IMAGE = "localhost/tonearm-test"

pytestmark = [pytest.mark.k8s, pytest.mark.timeout(1800)]


def output(*command):
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def import_base(folder):
    archive = folder / "base.tar"
    # pip in the build must trust what this machine trusts, such as a company's package mirror.
    authorities = ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt"
    output(
        "mmdebstrap",
        "--variant=essential",
        "--include=python3-venv,libstdc++6,ca-certificates",
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        "--dpkgopt=path-exclude=/usr/share/man/*",
        f"--customize-hook=upload {authorities} /etc/ssl/certs/ca-certificates.crt",
        "bookworm",
        archive,
    )
    output("podman", "import", "--change", "ENV PATH=/usr/sbin:/usr/bin", archive, BASE)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    if subprocess.run(["podman", "image", "exists", BASE]).returncode:
        import_base(tmp_path_factory.mktemp("base"))
    options = "BUILD_OPTIONS=--isolation chroot"
    output("make", "image", "ENGINE=podman", f"BASE={BASE}", f"IMAGE={IMAGE}", options)
    return json.loads(output("podman", "image", "inspect", IMAGE))[0]


@pytest.fixture(scope="module")
def run(image, real_data):
    container = output("buildah", "from", "--pull-never", IMAGE)
    songs = f"--volume={real_data / 'songs'}:/songs:ro"
    yield lambda *command: output(
        "buildah", "run", "--isolation=chroot", songs, container, "--", *command
    )
    output("buildah", "rm", container)


def test_the_image_classifies_a_real_song_as_a_user_who_is_not_root(image, run):
    command = [*image["Config"]["Entrypoint"], "classify", "--json", "/songs/vibe-ace.ogg"]
    answer = json.loads(run(*command))
    assert answer["genre"] in answer["genres"]
    assert run("id", "-u") == "10001"


def test_the_image_holds_no_compiler_no_torch_and_no_secret(run):
    unwanted = r".*/(bin/(cc|gcc|clang)|site-packages/(torch|librosa)|[^/]*\.(key|token|p12))"
    search = f"find /opt /usr /data -regextype posix-extended -regex '{unwanted}'"
    assert run("sh", "-c", search) == ""


def test_the_image_is_under_600_mb(image):
    print(f"\nThe image takes {image['Size'] / 1e6:.0f} MB.")
    assert image["Size"] < 600e6
