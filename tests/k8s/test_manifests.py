"""What the manifests promise that neither an API server nor a local run would notice."""

import dataclasses
import itertools

import pytest

from tests.k8s.manifests import (
    DEPLOYMENTS,
    K8S,
    by_name,
    container,
    pod_labels,
    pod_spec,
    quantity,
    render,
    replica_count,
    selects,
    workloads,
)
from tests.runtime.test_tokens import SERVICES as API_SERVICES
from tonearm_server.classify.worker import MAX_MEMORY_BYTES
from tonearm_server.runtime.settings import MEBIBYTE, SERVICES, Settings

pytestmark = pytest.mark.k8s

OURS = {"kubernetes.io/metadata.name": "tonearm"}
# Each outsider's namespace labels and pod labels.
OUTSIDERS = {
    "client": ({"tonearm/clients": "allowed"}, {}),
    "prometheus": ({"tonearm/monitoring": "allowed"}, {}),
    "dns": ({"kubernetes.io/metadata.name": "kube-system"}, {}),
    "gateway": (OURS, {"gateway.networking.k8s.io/gateway-name": "tonearm"}),
    "neighbour": (OURS, {}),
    "namesake": ({}, {"app.kubernetes.io/name": "recommend"}),
}
PORTS = (53, 443, 2181, 2182, 2888, 3888, 9092, 9093, 9464, 50051, 50052)


@pytest.fixture(params=DEPLOYMENTS, ids=lambda folder: folder.name)
def objects(request):
    return render(request.param)


def settings_of(objects):
    (settings,) = [one for name, one in by_name(objects, "ConfigMap").items() if "tonearm" in name]
    return settings["data"]


def lets_through(objects, direction, own, other, port):
    """One side's verdict on a connection, by the rules of NetworkPolicy."""
    policies = [
        policy["spec"]
        for policy in by_name(objects, "NetworkPolicy").values()
        if own[0] == OURS
        and selects(policy["spec"]["podSelector"], own[1])
        and direction in policy["spec"]["policyTypes"]
    ]
    return not policies or any(
        port in [one["port"] for one in rule["ports"]]
        and "ipBlock" not in peer
        and selects(peer.get("namespaceSelector", {"matchLabels": OURS}), other[0])
        and selects(peer.get("podSelector", {}), other[1])
        for policy in policies
        for rule in policy.get(direction.lower(), [])
        for peer in rule["from" if direction == "Ingress" else "to"]
    )


def test_network_policies_allow_only_the_arrows_of_the_design(objects):
    ours = {name: (OURS, pod_labels(workload)) for name, workload in workloads(objects).items()}
    pods = ours | OUTSIDERS
    allowed = {
        (source, target, port)
        for source, target, port in itertools.product(pods, pods, PORTS)
        if (source in ours or target in ours)
        and lets_through(objects, "Egress", pods[source], pods[target], port)
        and lets_through(objects, "Ingress", pods[target], pods[source], port)
    }
    arrows = {("recommend", "classify", 50051), *((name, "dns", 53) for name in ours)}
    for name in SERVICES:
        arrows |= {("client", name, 50051), ("prometheus", name, 9464)}
        if by_name(objects, "Gateway"):
            arrows.add(("gateway", name, 50051))
    if "kafka" in ours:
        arrows |= {(name, "kafka", 9092) for name in SERVICES}
        arrows |= {("kafka", "kafka", 9093), ("kafka", "zookeeper", 2182)}
        arrows |= {("zookeeper", "zookeeper", port) for port in (2888, 3888)}
    assert allowed == arrows


def test_every_workload_is_probed_bounded_read_only_spread_and_has_a_disruption_budget(objects):
    budgets = by_name(objects, "PodDisruptionBudget").values()
    for workload in workloads(objects).values():
        main, labels = container(workload), pod_labels(workload)
        assert {"readinessProbe", "livenessProbe"} <= main.keys()
        assert all(
            {"cpu", "memory"} <= main["resources"][one].keys() for one in ("requests", "limits")
        )
        assert main["securityContext"]["readOnlyRootFilesystem"]
        assert sum(selects(budget["spec"]["selector"], labels) for budget in budgets) == 1
        assert any(
            rule["topologyKey"] == "kubernetes.io/hostname"
            and selects(rule["labelSelector"], labels)
            for rule in pod_spec(workload)["topologySpreadConstraints"]
        )


def test_the_manifests_hold_no_secret_and_set_only_settings_that_exist_but_never_insecure(objects):
    assert by_name(objects, "Secret") == {}
    names = set(settings_of(objects))
    for name in SERVICES:
        names |= {variable["name"] for variable in container(workloads(objects)[name])["env"]}
    known = {f"TONEARM_{field.name.upper()}" for field in dataclasses.fields(Settings)}
    assert names <= known - {"TONEARM_INSECURE"}


def test_a_pod_is_given_time_to_drain(objects):
    for name in SERVICES:
        workload = workloads(objects)[name]
        pause = container(workload)["lifecycle"]["preStop"]["sleep"]["seconds"]
        drain = float(settings_of(objects)["TONEARM_DRAIN_SECONDS"])
        assert pause + drain < pod_spec(workload)["terminationGracePeriodSeconds"]


def test_the_volumes_hold_all_that_the_limits_let_in(objects):
    def limit(name):
        return int(settings_of(objects)[f"TONEARM_{name}_MIB"]) * MEBIBYTE

    def size(name):
        workload = workloads(objects)[name]
        for claim in workload["spec"].get("volumeClaimTemplates", []):
            return quantity(claim["spec"]["resources"]["requests"]["storage"])
        (volume,) = [one for one in pod_spec(workload)["volumes"] if one["name"] == "data"]
        return quantity(volume["emptyDir"]["sizeLimit"])

    # The oldest upload may overrun the spool, and uploads under way may overrun the backlog.
    spool = limit("SPOOL") + limit("MAX_UPLOAD")
    backlog = limit("BACKLOG") + replica_count(objects, "ingest") * spool
    assert size("ingest") > spool
    assert size("classify") > spool + backlog
    if "kafka" in workloads(objects):
        assert size("kafka") > 2 * backlog


def test_each_worker_meets_its_own_memory_limit_before_the_container_meets_its(objects):
    limits = container(workloads(objects)["classify"])["resources"]["limits"]
    rest_bytes = quantity("1Gi")
    assert quantity(limits["memory"]) >= quantity(limits["cpu"]) * MAX_MEMORY_BYTES + rest_bytes


def test_classify_does_not_scale_beyond_the_audio_partitions(objects):
    scaler = by_name(objects, "HorizontalPodAutoscaler")["classify"]["spec"]
    partitions = settings_of(objects).get("TONEARM_KAFKA_PARTITIONS", Settings().kafka_partitions)
    assert scaler["maxReplicas"] <= int(partitions)
    assert "replicas" not in workloads(objects)[scaler["scaleTargetRef"]["name"]]["spec"]


def test_the_gateway_routes_each_service_of_the_api_to_its_pods_over_tls():
    objects = render(K8S / "overlays/gateway")
    rules = by_name(objects, "GRPCRoute")["tonearm"]["spec"]["rules"]
    routes = {rule["matches"][0]["method"]["service"]: rule["backendRefs"] for rule in rules}
    secured = {
        policy["spec"]["targetRefs"][0]["name"]: policy["spec"]["validation"]["hostname"]
        for policy in by_name(objects, "BackendTLSPolicy").values()
    }
    for service in API_SERVICES:
        name = service.name.lower()
        (port,) = by_name(objects, "Service")[name]["spec"]["ports"]
        assert routes[service.full_name] == [{"name": name, "port": port["port"]}]
        assert secured[name] == f"{name}.tonearm.svc"
