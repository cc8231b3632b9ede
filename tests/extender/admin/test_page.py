"""The page in a real browser."""

import pytest
from playwright.sync_api import expect

from extender.local import objects
from tests.extender.browser import chromium
from tests.extender.calling import scores

PIXEL = "canvas => [...canvas.getContext('2d').getImageData(100, 0, 1, 1).data]"


# The default of 5 s is too short on a busy machine.
expect.set_options(timeout=30_000)


@pytest.fixture
def browser():
    with chromium() as browser:
        yield browser


def test_zoom_to_a_node_read_a_decision_and_see_names_as_text(extender, browser):
    scores(extender, objects.pod("<b>bold<script>", 1), extender.shares)
    page, requested, complaints = browser.new_page(viewport={"width": 1280, "height": 900}), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(extender.admin_url)
    expect(page.locator("#status")).to_contain_text("dilation, active · metrics from api · 300 nodes")

    cells = page.locator("#cells .line")
    expect(cells).to_have_text([f"#0: 256 nodes, from {extender.markup}", "#1: 44 nodes, from node-255"])
    cells.nth(1).click()
    expect(cells).to_have_count(3)
    cells.nth(2).press("Enter")
    expect(cells).to_have_text([f"node-{index}" for index in range(287, 299)])
    busy = cells.last.locator("canvas").evaluate(PIXEL)
    cells.last.locator("canvas").hover()
    assert cells.last.locator("canvas").get_attribute("title").endswith(": 110 %")

    with page.expect_response(lambda response: "resource=memory" in response.url):
        page.get_by_label("Resource").select_option("memory")
    expect(cells.last.locator("canvas")).to_have_attribute("aria-label", "peak 13 %")
    assert sum(cells.last.locator("canvas").evaluate(PIXEL)) > sum(busy) + 300
    page.get_by_role("button", name="All nodes").click()
    expect(cells).to_have_count(2)

    decisions = page.locator("#decisions details")
    expect(decisions).to_contain_text(["default/<b>bold<script>", "shop/web"])
    decisions.last.locator("summary").click()
    expect(decisions.last).to_contain_text("Landed    on node-298")
    decisions.first.locator("summary").click()
    expect(decisions.first.locator("pre")).to_contain_text("Pod       default/<b>bold<script>")

    assert (page.title(), page.locator("img, b, body script").count(), complaints) == ("Dovetail", 0, [])
    assert all(url.startswith(extender.admin_url) for url in requested)
