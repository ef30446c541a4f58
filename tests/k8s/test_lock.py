import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.k8s.manifests import K8S, ROOT

pytestmark = pytest.mark.k8s

LOCK = (K8S / "requirements.lock").read_text()
PINS = [Requirement(line) for line in re.findall(r"^(\S.*) \\$", LOCK, re.M)]
NOT_SERVING = re.search(r"NOT_SERVING := (.*)", (K8S / "targets.mk").read_text())[1].split()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
WANTED = [one for one in map(Requirement, PROJECT["dependencies"]) if one.name not in NOT_SERVING]


@pytest.mark.parametrize("wanted", WANTED, ids=lambda wanted: wanted.name)
def test_the_lock_satisfies_each_dependency(wanted):
    pins = [pin for pin in PINS if pin.name == canonicalize_name(wanted.name)]
    versions = [specifier.version for pin in pins for specifier in pin.specifier]
    assert versions, "run `make lock`"
    assert all(version in wanted.specifier for version in versions), "run `make lock`"


def test_the_lock_holds_nothing_that_only_training_and_pictures_need():
    assert {pin.name for pin in PINS}.isdisjoint(
        {"torch", "librosa", "onnx", "matplotlib", "plotly", *NOT_SERVING}
    )


@pytest.mark.parametrize("file", ["k8s/requirements.lock", "examples/node/package-lock.json"])
def test_no_lock_names_a_registry_or_a_local_path(file):
    places = r'"resolved".*|^-.*|.*file:.*|^[^"\n]*://.*'
    assert re.findall(places, (ROOT / file).read_text(), re.M) == []
