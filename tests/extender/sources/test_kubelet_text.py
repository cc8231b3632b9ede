import math

import pytest
from prometheus_client.parser import text_string_to_metric_families

from extender.sources.kubelet_text import read_kubelet
from tests.extender.offline import NOW
from tests.extender.sources.kubelet_pages import kubelet_page


def second_reading(first, second):
    node, pods, _ = read_kubelet("n0", second, read_kubelet("n0", first, None)[2])
    return node.values.tolist()[0], dict(zip(pods.names, pods.values.tolist(), strict=True))


def test_the_pages_of_these_tests_are_valid_prometheus_text():
    families = text_string_to_metric_families(kubelet_page(NOW, (2.0, 100.0), {"web": (1.0, 10.0)}))
    assert sum(len(family.samples) for family in families) == 10


def test_a_first_reading_has_no_rate():
    node, _, _ = read_kubelet("n0", kubelet_page(NOW, (2.0, 100.0)), None)
    assert math.isnan(node.values[0, 0])


def test_a_pod_with_a_restarted_container_has_no_rate_while_its_neighbour_has():
    first = kubelet_page(NOW, (4.0, 100.0), {"crashing": (1.0, 8.0), "steady": (2.0, 8.0)})
    second = kubelet_page(NOW + 10, (4.0, 100.0), {"crashing": (0.001, 8.0), "steady": (2.0, 8.0)})
    node, pods = second_reading(first, second)
    assert node == pytest.approx([4, 100, NOW + 10])
    assert pods["default/steady"] == pytest.approx([2, 8, NOW + 10])
    assert math.isnan(pods["default/crashing"][0])


def test_a_reported_scrape_error_is_refused():
    page = kubelet_page(NOW, (2.0, 100.0)).replace("scrape_error 0", "scrape_error 1")
    with pytest.raises(ValueError, match="scrape error"):
        read_kubelet("n0", page, None)
