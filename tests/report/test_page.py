"""The page in a real browser."""

import os
import shutil
from functools import cache

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import doe_ml
from doe_ml.report.page.controls import winners_profiler
from doe_ml.report.text.numbers import plus_minus

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CASES = ["tuned", "odd", "switches", "empty_cell", "wide", "long"]

# Whatever sticks out of the window or of its own box. An ellipsis is no accident.
CLIPPED = """() => [
    ...document.querySelectorAll("main *:not(option, select, path)")
].filter(one => {
    const box = one.getBoundingClientRect();
    const spills = one.clientWidth && one.scrollWidth > one.clientWidth + 1;
    const meant = getComputedStyle(one).textOverflow == "ellipsis";
    return box.width && (box.left < 0 || box.right > innerWidth || (spills && !meant));
}).map(one => one.outerHTML.slice(0, 100))"""

# Each drawing's texts, as the browser sets them.
DRAWN_TEXTS = """() => [...document.images].flatMap(image => {
    const source = new TextDecoder().decode(
        Uint8Array.from(atob(image.src.split(",")[1]), letter => letter.charCodeAt(0)));
    const svg = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    const frame = document.body.appendChild(svg).getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map(text => {
        const box = text.getBoundingClientRect();
        const out = Math.max(frame.left - box.left, box.right - frame.right,
                             frame.top - box.top, box.bottom - frame.bottom);
        return {figure: image.closest("figure").id, text: text.textContent, clipped: out > 1};
    });
    svg.remove();
    return texts;
})"""


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        assert os.environ.get("CI") != "true", "CI must install chromium"
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=chromium, args=QUIET))
        launched.close()


@pytest.fixture(scope="module")
def written(example, tmp_path_factory):
    @cache
    def write(case):
        doe_ml.write_report(example(case), path := tmp_path_factory.mktemp(case) / "report.html")
        return path

    return write


@pytest.fixture
def visit(browser, written):
    """Opens a report. Afterwards, it must have asked for nothing and complained of nothing."""
    page, events = browser.new_page(), []
    page.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
    page.on("request", lambda one: one.is_navigation_request() or events.append(one.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("dialog", lambda dialog: (events.append("a dialog"), dialog.dismiss()))

    def opened(case):
        page.goto(written(case).as_uri())
        return page

    yield opened
    page.close()
    assert events == []


@pytest.mark.parametrize("case", CASES)
def test_a_page_is_small_and_nothing_in_it_is_clipped(visit, written, case):
    assert written(case).stat().st_size < 1_000_000
    page = visit(case)
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    for width in (340, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CLIPPED) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    texts = page.evaluate(DRAWN_TEXTS)
    assert len(texts) > 20
    assert [one for one in texts if one["clipped"]] == []


def test_the_decision_is_on_the_first_screen(visit, example):
    page, best = visit("tuned"), example("tuned").best
    text = page.inner_text("#decision")
    assert plus_minus(best.confirmed.mean, best.confirmed.low, best.confirmed.high, "") in text
    assert plus_minus(best.gain.mean, best.gain.low, best.gain.high) in text
    assert "Replace the baseline with the best settings" in text
    for case in ("tuned", "wide"):
        assert visit(case).get_by_text("What to do next").bounding_box()["y"] < 720


def test_long_names_stay_apart_in_a_figure(visit):
    texts = visit("wide").evaluate(DRAWN_TEXTS)
    names = [one["text"] for one in texts if one["figure"] == "shares" and "block" in one["text"]]
    assert len(set(names)) == len(names) == 20


def test_markup_in_a_level_stays_text(visit, odd_levels):
    page = visit("odd")
    options = page.locator("label", has_text="<b>kind</b>").locator("option").all_text_contents()
    assert sorted(options) == sorted(odd_levels)
    assert page.locator("main script, main img:not([alt])").count() == 0
    assert page.title().startswith("What matters for $x$")
    assert "<script>alert(1)</script>" in [one["text"] for one in page.evaluate(DRAWN_TEXTS)]


def move(page, column, stop):
    control = page.locator(f"label[data-column='{column}']").locator("input, select")
    control.evaluate(
        "(one, to) => { one.value = to; one.dispatchEvent(new Event('input', {bubbles: true})) }",
        int(stop),
    )


def shown(page):
    found = page.locator("#prediction").evaluate("one => ({...one.dataset})")
    return float(found["mean"]), float(found["half"])


@pytest.mark.parametrize("case", ["tuned", "odd", "empty_cell", "wide"])
def test_the_profiler_agrees_with_python(visit, example, case):
    page, analysis = visit(case), example(case)
    model, space = winners_profiler(analysis), analysis.workings.results.space
    draw, stops, seen = np.random.default_rng(0), list(model.start), set()
    for _ in range(16):
        column = draw.integers(len(stops))
        stops[column] = draw.integers(len(model.stops[column]))
        move(page, column, stops[column])
        point = space.mask([[own[stop] for own, stop in zip(model.stops, stops, strict=True)]])[0]
        mean, half = model.predict(point)
        if np.isnan(mean):
            assert page.inner_text("#prediction") == "unknown"
        else:
            assert shown(page) == (pytest.approx(mean, rel=1e-10), pytest.approx(half, rel=1e-6))
            assert page.inner_text("#prediction") == plus_minus(mean, mean - half, mean + half, "")
        seen.add(str(mean))
    assert len(seen) > 3


def test_the_profiler_knows_branches_constraints_and_the_way_back(visit):
    page = visit("tuned")
    lr, decay, momentum = (page.locator("label", has_text=n) for n in ("lr", "decay", "momentum"))
    start = shown(page)
    assert not momentum.is_visible()
    page.get_by_label("optimizer").last.select_option(label="sgd")
    assert momentum.is_visible()
    lr.locator("input").press("Home")
    assert lr.locator("b").inner_text() == "0.0001"
    assert page.inner_text("#remark") == ""
    decay.locator("input").press("End")
    assert "break the constraint decay < 0.5 or lr > 0.0005" in page.inner_text("#remark")
    assert shown(page)[0] < start[0] - 0.1
    page.get_by_text("Back to the best").click()
    assert shown(page) == start


def test_the_profiler_predicts_nothing_in_an_empty_cell(visit):
    page = visit("empty_cell")
    move(page, 0, 2)
    move(page, 1, 1)
    assert page.inner_text("#remark") == "The trials cannot predict these settings."
