import base64
import json
import re
import ssl
from urllib.parse import urlsplit

import pytest
import yaml

from extender.local import Client, program
from extender.local.certificates import Authority
from extender.local.processes import Process
from tests.e2e.cluster import eventually
from tests.e2e.workloads import place, sleeper


def test_a_scheduler_of_ones_own_reaches_the_extender_by_the_printed_stanza(
    cluster, release, namespace, cleanup, tmp_path
):
    host = f"dovetail-webhook.{release.namespace}.svc"
    authority = Authority(tmp_path)
    server, client = authority.issue("server", [host, "127.0.0.1"]), authority.issue("client", [])
    files = {"tls.crt": server.certificate, "tls.key": server.key, "ca.crt": authority.certificate}
    cluster.client.create(
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "webhook", "namespace": release.namespace},
            "data": {name: base64.b64encode(path.read_bytes()).decode() for name, path in files.items()},
        }
    )
    notes = release.install(
        # kubectl's port-forward can end for good when a client gives up on a connection.
        "scheduler.enabled=false,replicas=1,scheduler.extenderTimeout=30s",
        "webhook.tls.existingSecret=webhook,webhook.allowFrom[0].ipBlock.cidr=10.0.0.0/8",
    )
    (pod,) = release.pods()
    forward = ["port-forward", f"--namespace={release.namespace}", "service/dovetail-webhook", ":443"]

    with cluster.listening(*forward) as port:
        anonymous = Client(f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=files["ca.crt"]))
        with pytest.raises((ssl.SSLError, ConnectionError)):
            anonymous.request("POST", "/prioritize", {})
    assert release.metric(pod, "dovetail_requests_total") == 0

    # The scheduler runs here, so only the address and the folder of the certificates differ from the notes.
    printed = re.search(r"^extenders:\n(?: +\S.*\n)+", notes, re.MULTILINE)[0]
    (stanza,) = yaml.safe_load(printed.replace("/etc/kubernetes/dovetail", str(tmp_path)))["extenders"]
    assert urlsplit(stanza["urlPrefix"]).hostname == host
    assert stanza["tlsConfig"]["certFile"] == str(client.certificate)
    stanza["urlPrefix"] = f"https://127.0.0.1:{cleanup.enter_context(cluster.listening(*forward))}"
    configuration = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(cluster.kubeconfig)},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": namespace}],
        "extenders": [stanza],
    }
    (tmp_path / "scheduler.json").write_text(json.dumps(configuration))
    version = re.search(r"\d+\.\d+", cluster.client.get("/version")["gitVersion"])[0]
    command = [
        program("kube-scheduler", version),
        f"--config={tmp_path / 'scheduler.json'}",
        "--secure-port=0",
    ]
    cleanup.enter_context(Process(command, tmp_path / "scheduler.log"))

    def answered():
        place(cluster, sleeper(namespace, scheduler=namespace))
        return release.metric(pod, "dovetail_requests_total", verb="prioritize", code="200")

    eventually(answered, "the scheduler to get a reply")
    assert release.refusals() == []
