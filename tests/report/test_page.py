"""The page in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from repro.report import transcripts
from repro.report.build import build_report
from tests.conftest import lacking
from tests.report.runs import store_run
from tests.simulation import simulate

MARKUP = "\n</pre></template><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">{{ 1 }}"
MODEL = "<i>mine</i>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    program = (
        shutil.which("chromium") or shutil.which("chromium-browser") or lacking("chromium is not on PATH")
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    targets = ["table1", "table2", "table_a5"]
    run_data = simulate(problems=12, models=["qwen3-14b", MODEL], targets=targets)
    run_data.samples["cut"] = run_data.samples["effort"] == "low"

    def texts(row):
        return "So <b>easy</b>. " * bool(row.cue) + MARKUP, MARKUP

    return build_report(store_run(tmp_path_factory.mktemp("page"), run_data, [*targets, "figure_a3"], texts))


@pytest.fixture
def page(browser, report):
    """Any request beyond the file itself, and any complaint of the browser's, fails the test."""
    page, address, noticed = browser.new_page(), (report.folder / "index.html").as_uri(), []
    page.on("request", lambda request: noticed.append(request.url))
    page.on("console", lambda message: noticed.append(message.text))
    page.on("pageerror", noticed.append)
    page.goto(address)
    yield page
    assert noticed == [address]
    page.close()


def on_the_first_screen(page, part):
    box = page.locator(part).first.bounding_box()
    return box["y"] + box["height"] <= page.viewport_size["height"]


def test_the_first_screen_says_where_a_run_of_the_papers_models_stands(browser, small_run):
    with browser.new_page() as page:
        page.goto((build_report(small_run).folder / "index.html").as_uri())
        for part in ("standing-reproduced", "standing-mismatch", "standing-undecided", "differences"):
            assert on_the_first_screen(page, f"#{part}")


def test_the_first_screen_is_about_the_users_model_and_the_verdict_follows(page, report):
    assert page.inner_text("h1").startswith(f"{MODEL} on ")
    assert all(on_the_first_screen(page, part) for part in ("#verdict", ".cautions", ".answers"))
    assert "Table 1" in page.inner_text("#standing-undecided")
    assert f"It has {MODEL}, which" in page.inner_text("#differences")
    assert "numeric scale" in page.inner_text("#standing-absent")
    assert page.evaluate("document.querySelector('figure img').naturalWidth") > 1000
    for link in page.locator("a").evaluate_all("links => links.map(a => a.getAttribute('href'))"):
        assert page.locator(link).count() == 1 if link.startswith("#") else (report.folder / link).is_file()


def test_a_cell_leads_to_transcripts_that_stay_text(page):
    page.click("button[data-key='table1/difficulty.low']")
    dialog = page.locator("dialog")
    assert "The paper: −0.655" in dialog.inner_text()
    assert "Thinking was cut here" in dialog.inner_text()
    assert dialog.locator("pre:visible").last.text_content() == MARKUP
    assert "Judge: wrong answer. Test 3 gave 41, not 42." in dialog.text_content()
    assert dialog.locator("script, img, i").count() == 0 and page.title() != "ran"
    page.keyboard.press("Escape")

    page.click("button[data-key='table1/difficulty.medium']")
    assert "Thinking was cut here" not in dialog.text_content()
    page.click("dialog .close")
    page.locator("#table_a5 .prose button").first.click()
    assert "So <b>easy</b>." in dialog.inner_text()


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 390, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#table1 .scroll").first.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, report):
    page = browser.new_page()
    page.goto((report.folder / "index.html").as_uri())
    page.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))"
    )
    assert page.evaluate("window.ran") is None


def test_the_pages_size_is_bounded_and_every_cell_keeps_an_example(tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "MOST_TRANSCRIPTS", 8)
    monkeypatch.setattr(transcripts, "PAGE_CHARACTERS", 24_000)
    run_data = simulate(problems=4, models=["qwen3-14b"], targets=["table1"])
    run = store_run(tmp_path, run_data, ["table1"], lambda row: ("thought " * 5000 + "END", "word " * 5000))
    html = (build_report(run).folder / "index.html").read_text(encoding="utf-8")
    assert len(html) < 90_000
    assert html.count('<template id="sample-') == html.count("thought END") == 8
    assert 'data-samples=""' not in html
