"""What a real API server makes of the manifests."""

import json
import os
import shutil
import subprocess

import pytest

from k8s.make_secrets import make_secrets
from tests.k8s.cluster import secrets_kustomization
from tests.k8s.manifests import DEPLOYMENTS, K8S, pod_spec, render, workloads
from tests.manual import PAGES, commands

pytestmark = pytest.mark.k8s


def kubectl(*arguments, document=None):
    command = ["kubectl", "--warnings-as-errors", *arguments]
    return subprocess.run(command, input=json.dumps(document), capture_output=True, text=True)


def accepted(*arguments, document=None):
    result = kubectl(*arguments, document=document)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module", autouse=True)
def empty_server(real_data):
    # These tests must never reach someone's real cluster.
    assert os.environ.get("KUBECONFIG"), "run these tests with `make test-k8s`"
    assert accepted("config", "current-context").strip() == "test"
    assert accepted("get", "nodes", "--output=name") == ""
    accepted("apply", "--server-side", "-f", real_data / "gateway-api")
    accepted("wait", "--for=condition=Established", "crd", "--all")


@pytest.mark.parametrize("folder", DEPLOYMENTS, ids=lambda folder: folder.name)
def test_each_folder_is_accepted_under_the_restricted_profile_without_a_warning(folder):
    assert accepted("apply", "-k", folder).count("\n") == len(render(folder))
    # No controller runs here, so make the pods' admission check happen by hand.
    kubectl("create", "serviceaccount", "default", "--namespace=tonearm")
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": with_claims(one)}
        for name, one in workloads(render(folder)).items()
    ]
    document = {"apiVersion": "v1", "kind": "List", "items": pods}
    accepted("create", "--dry-run=server", "--namespace=tonearm", "-f", "-", document=document)


def with_claims(workload):
    names = [one["metadata"]["name"] for one in workload["spec"].get("volumeClaimTemplates", [])]
    claims = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]
    return pod_spec(workload) | {"volumes": pod_spec(workload)["volumes"] + claims}


def test_the_secrets_are_accepted_and_leave_the_namespace_restricted(tmp_path):
    accepted("apply", "-k", secrets_kustomization(tmp_path))
    ingest = json.loads(json.dumps(workloads(render(K8S))["ingest"]))
    pod_spec(ingest)["securityContext"]["runAsUser"] = 0
    ingest["metadata"]["name"] = "as-root"
    result = kubectl("create", "--dry-run=server", "-f", "-", document=ingest)
    assert result.returncode != 0
    assert 'violate PodSecurity "restricted' in result.stderr


def test_the_commands_of_the_docs_that_need_no_node_succeed(tmp_path, monkeypatch):
    shutil.copytree(K8S, tmp_path / "k8s", ignore=shutil.ignore_patterns("private"))
    make_secrets(tmp_path / "k8s/secrets/private")
    monkeypatch.chdir(tmp_path)
    accepted("create", "namespace", "my-app")
    for command in (one for page in PAGES for block in commands(page) for one in block):
        if command.startswith(("kubectl apply ", "kubectl label ")):
            accepted(*command.split()[1:])
    assert "my-app" in accepted("get", "namespaces", "--selector=tonearm/clients=allowed")
