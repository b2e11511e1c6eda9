"""The HTML report in headless Chromium."""

import contextlib
import shutil

import pytest

from plugins.plugin_utils._report import files
from tests.generated import HOSTILE, sweep


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=chromium)) as browser,
    ):
        yield browser


@pytest.fixture
def open_report(browser, tmp_path):
    page = browser.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))

    def open_(nodes):
        report = sweep(tmp_path / "store", nodes)
        files.write(report, tmp_path)
        page.goto((tmp_path / "report.html").as_uri())
        return page, report

    yield open_
    page.close()
    assert faults == []


def column(page, number):
    return page.locator(f"tr.finding td:nth-child({number})").all_inner_texts()


def test_finding_opens_to_its_evidence_and_markup_stays_text(open_report):
    page, _ = open_report(3)

    page.fill("#search", "ONERROR")
    page.locator("tr.finding").click()

    evidence = page.locator("tr.evidence").inner_text()
    assert HOSTILE in evidence
    assert "JOB=" in evidence
    assert page.locator("img").count() == 0
    assert page.locator("#map button").all_inner_texts() == ["n00000", "n00001", "n00002"]


def test_2000_nodes_are_mapped_and_their_findings_sort_and_filter(open_report):
    page, report = open_report(2000)
    for outcome, count in report["totals"]["nodes"].items():
        assert page.locator(f"#map .{outcome}").count() == count
    colours = page.locator("#legend .tag").evaluate_all(
        "tags => tags.map(tag => getComputedStyle(tag).backgroundColor)"
    )
    assert len(set(colours)) == len(colours) > 4
    assert column(page, 5)[0] == "survived"

    page.get_by_role("button", name="Processes", exact=True).click()
    assert int(column(page, 6)[0]) == max(len(each["processes"]) for each in report["findings"])
    page.select_option("#verdict", "stray")
    assert set(column(page, 4)) == {"stray"}
    page.click("#reset")
    page.locator("#map .survivors").first.click()
    assert set(column(page, 1)) == {page.inner_text("#node").partition(":")[0]}
    worst = page.locator("#users tbody td").first
    worst.click()
    assert set(column(page, 3)) == {worst.inner_text()}
