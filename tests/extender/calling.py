"""Talking to a running extender as kube-scheduler, Prometheus and people do."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families


def request(base, method, path, body=None, headers=None):
    connection = HTTPConnection(urlsplit(base).netloc, timeout=30)
    try:
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        connection.request(method, path, content, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


def question(pod, names):
    return {"Pod": pod, "Nodes": None, "NodeNames": list(names)}


def scores(extender, pod, names):
    status, body = request(extender.webhook_url, "POST", "/prioritize", question(pod, names))
    assert status == 200, body
    return {entry["Host"]: entry["Score"] for entry in json.loads(body)}


def admin(extender, path):
    status, body = request(extender.admin_url, "GET", path)
    assert status == 200, body
    return json.loads(body)


def metric(extender, name, **labels):
    """The sum of the samples of `dovetail_NAME` that have these labels."""
    text = request(extender.admin_url, "GET", "/metrics")[1].decode()
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"dovetail_{name}" and labels.items() <= sample.labels.items()
    )
