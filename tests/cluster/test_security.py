"""One broker that wants TLS and a password, and grants only the ACLs that docs/kafka.md lists."""

import asyncio
import os
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from kafka import admin as acls

from k8s.make_secrets import make_secrets
from tests.cluster.deployment import Deployment
from tests.cluster.inspection import is_emptied
from tests.cluster.kafka_cluster import KafkaCluster, java_command
from tests.relay.scenarios import consuming, in_event_loop, put, read_to_end, until
from tests.server_process import eventually
from tonearm_server.faults import Fault, SetupError
from tonearm_server.relay.interface import Entry
from tonearm_server.relay.kafka.cluster import Cluster
from tonearm_server.relay.kafka.opening import open_kafka_relay
from tonearm_server.runtime.settings import Settings

pytestmark = pytest.mark.cluster

PASSWORD = "correct-horse"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
GRANTS = {
    ("TOPIC", "test-", "PREFIXED"): ("CREATE", "READ", "WRITE", "DELETE", "DESCRIBE_CONFIGS"),
    ("GROUP", "test-", "PREFIXED"): ("READ",),
    ("CLUSTER", "kafka-cluster", "LITERAL"): ("IDEMPOTENT_WRITE",),
}


def write_certificate(folder):
    make_secrets(folder, ["127.0.0.1"])
    key = serialization.load_pem_private_key((folder / "tls.key").read_bytes(), None)
    certificate = x509.load_pem_x509_certificate((folder / "tls.crt").read_bytes())
    encryption = serialization.BestAvailableEncryption(PASSWORD.encode())
    store = pkcs12.serialize_key_and_certificates(b"broker", key, certificate, None, encryption)
    (folder / "broker.p12").write_bytes(store)


def broker_properties(folder):
    login = "org.apache.kafka.common.security.{}LoginModule required {};"
    users = f'user_tonearm="{PASSWORD}" user_stranger="{PASSWORD}"'
    # Kafka 2.4 brought one authorizer, and 3.0 dropped the other.
    is_old = any(Path(os.environ["KAFKA_HOME"], "libs").glob("kafka-clients-2.*"))
    authorizer = "auth.SimpleAclAuthorizer" if is_old else "authorizer.AclAuthorizer"
    return {
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": folder / "broker.p12",
        "ssl.keystore.password": PASSWORD,
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
        "authorizer.class.name": f"kafka.security.{authorizer}",
        "super.users": "User:ANONYMOUS",
    } | {
        f"listener.name.sasl_ssl.{mechanism.lower()}.sasl.jaas.config": (
            login.format("plain.Plain", users)
            if mechanism == "PLAIN"
            else login.format("scram.Scram", "")
        )
        for mechanism in MECHANISMS
    }


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    write_certificate(folder)
    properties = broker_properties(folder)
    with KafkaCluster(folder, 1, properties=properties, protocols=["SASL_SSL", "SSL"]) as cluster:
        secrets = ",".join(f"{mechanism}=[password={PASSWORD}]" for mechanism in MECHANISMS[1:])
        command = java_command(
            *("kafka.admin.ConfigCommand", "--zookeeper", cluster.zookeeper_address, "--alter"),
            *("--entity-type", "users", "--entity-name", "tonearm", "--add-config", secrets),
        )
        subprocess.run(command, check=True, capture_output=True)
        rules = [
            acls.ACL(
                "User:tonearm",
                "*",
                acls.ACLOperation[operation],
                acls.ACLPermissionType.ALLOW,
                acls.ResourcePattern(
                    acls.ResourceType[kind], name, acls.ACLResourcePatternType[pattern]
                ),
            )
            for (kind, name, pattern), operations in GRANTS.items()
            for operation in operations
        ]
        with cluster.admin() as admin:
            assert not admin.create_acls(rules)["failed"]
        yield cluster


@pytest.fixture
def access(secured, prefix):
    return {
        "kafka": secured.addresses["SASL_SSL"],
        "kafka_ca_file": secured.folder / "ca.crt",
        "kafka_sasl": "PLAIN",
        "kafka_user": "tonearm",
        "kafka_password": PASSWORD,
        "kafka_prefix": prefix,
        "kafka_replication": 1,
        "kafka_partitions": 1,
    }


@pytest.mark.parametrize("mechanism", MECHANISMS)
@in_event_loop
async def test_the_relay_works_over_tls_with_a_password(
    secured, access, mechanism, tmp_path, caplog
):
    settings = Settings(**access | {"kafka_sasl": mechanism})
    async with open_kafka_relay(settings) as relay, consuming(relay, tmp_path) as taker:
        await relay.jobs.append([Entry(b"event")])
        assert [record.value for record in await read_to_end(relay.jobs)] == [b"event"]
        await put(relay, tmp_path, "file", b"audio" * 600_000)
        await until(lambda: taker.names)
        if mechanism == "PLAIN":  # once is enough to prove the ACLs for committing and deleting
            with secured.admin() as admin:
                topic = f"{settings.kafka_prefix}.audio"
                await asyncio.to_thread(eventually, lambda: is_emptied(admin, topic))
    assert taker.files == {"file": b"audio" * 600_000}
    assert "Cannot check" not in caplog.text


@in_event_loop
async def test_the_relay_works_over_tls_alone(secured, access):
    changes = {"kafka": secured.addresses["SSL"], "kafka_sasl": None, "kafka_user": None}
    async with open_kafka_relay(Settings(**access | changes)) as relay:
        assert await relay.jobs.append([Entry(b"event")]) == 0


def test_a_wrong_password_stops_the_service_and_says_so(access, tmp_path):
    with Deployment(tmp_path, access.pop("kafka"), **access) as services:
        for mechanism in MECHANISMS[:2]:
            services.add("ingest", kafka_sasl=mechanism, kafka_password="wrong-horse")
        for ingest in services.processes:
            assert ingest.process.wait(60) != 0
            assert "Kafka refused the user name or password" in ingest.log
            assert "wrong-horse" not in ingest.log
            assert "Waiting" not in ingest.log
            assert "Traceback" not in ingest.log


@in_event_loop
async def test_a_user_without_acls_is_told_what_was_refused(access):
    with pytest.raises(SetupError, match=r"refused to create .*Authorization"):
        async with open_kafka_relay(Settings(**access | {"kafka_user": "stranger"})):
            pass


@in_event_loop
async def test_a_broker_that_no_authority_vouches_for_is_not_trusted(access, tmp_path):
    make_secrets(tmp_path)
    cluster = Cluster(Settings(**access | {"kafka_ca_file": tmp_path / "ca.crt"}))
    with pytest.raises(Fault, match="CERTIFICATE_VERIFY_FAILED"):
        await cluster.connect()
    cluster.close()
