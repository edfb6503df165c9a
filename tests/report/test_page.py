"""The page in a real browser."""

import os
import shutil
from functools import cache

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import doe_ml
from doe_ml.analysis.views.profiler import profiler
from doe_ml.report.text.numbers import plus_minus, to_precision

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CASES = ["tuned", "odd", "switches", "empty_cell", "wide", "long", "cliff", "rivals", "crowded"]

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
    assert written(case).stat().st_size < 650_000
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
    return tuple(float(found[name]) for name in ("mean", "low", "high"))


# Moves each control to each of its stops in turn, and puts it back.
SWEEP = """columns => columns.flatMap(column => {
    const labels = [...document.querySelectorAll("#profiler label")];
    const input = label => label.querySelector("input, select");
    const own = labels.find(one => one.dataset.column == column);
    const move = to => {
        input(own).value = to;
        input(own).dispatchEvent(new Event("input", {bubbles: true}));
    };
    const [start, found] = [input(own).value, []];
    const count = own.hidden ? 0 : input(own).options?.length ?? Number(input(own).max) + 1;
    for (let stop = 0; stop < count; stop++) {
        move(stop);
        const output = document.getElementById("prediction");
        const stops = labels.filter(one => !one.hidden).map(one => [
            +one.dataset.column, +input(one).value, one.querySelector("b")?.textContent
        ]);
        found.push({stops, text: output.textContent, ...output.dataset});
    }
    move(start);
    return found;
})"""


@pytest.mark.parametrize("case", [case for case in CASES if case != "long"])
def test_the_profiler_agrees_with_predict_at_every_stop(visit, example, case):
    page, analysis = visit(case), example(case)
    model, draw = profiler(analysis.workings.near_best), np.random.default_rng(0)
    counts = [*map(len, model.stops), *[len(model.contexts)] * (len(model.contexts) > 1)]
    assert shown(page)[0] == pytest.approx(analysis.best.predicted)
    swept = list(range(len(counts)))[:6]
    seen = page.evaluate(SWEEP, swept)
    if case != "crowded":  # and again from elsewhere, with the other level of each pair
        for column, count in enumerate(counts):
            move(
                page, column, 1 - [*model.start, 0][column] if count == 2 else draw.integers(count)
            )
        seen += page.evaluate(SWEEP, swept)
    for one in seen:
        settings = {}
        for column, stop, label in one["stops"]:
            if column == len(model.stops):
                settings |= model.contexts[stop]
            else:
                factor = model.space.factors[column]
                settings[factor.name] = level = factor.domain.level(model.stops[column][stop])
                assert not label or float(label) == pytest.approx(level, rel=1e-5)
        wanted = analysis.predict(settings)
        if wanted.mean is None:
            assert one["text"] == "unknown"
            continue
        figures, half = [wanted.mean, wanted.low, wanted.high], (wanted.high - wanted.low) / 2
        found = [float(one[name]) for name in ("mean", "low", "high")]
        assert found == pytest.approx(figures, abs=1e-4 * half)
        assert one["text"] == "{} ({} to {})".format(*(to_precision(x, half) for x in figures))
    assert len({one["text"] for one in seen}) > 3


def test_the_profiler_gives_no_impossible_accuracy(visit):
    seen = visit("cliff").evaluate(SWEEP, [0, 1, 2, 3])
    figures = np.array([[one["low"], one["mean"], one["high"]] for one in seen], dtype=float)
    assert 0 <= figures.min() < 0.15
    assert 0.98 < figures.max() <= 1
    assert (np.diff(figures) >= 0).all()


def test_the_profiler_follows_the_compared_level_and_the_context(visit):
    page = visit("rivals")
    page.locator("label", has_text="x").locator("input").press("End")
    for method, dataset, truth in [
        ("a", "average", 1.735), ("a", "hard", 1.98), ("b", "easy", 1.19), ("b", "hard", 1.28),
    ]:  # fmt: skip
        page.get_by_label("method").last.select_option(label=method)
        page.get_by_label("dataset").last.select_option(label=dataset)
        assert shown(page)[0] == pytest.approx(truth, abs=0.05)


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
    assert page.inner_text("#prediction") == "unknown"
    decay.locator("input").press("Home")
    assert shown(page)[0] < start[0] - 0.08
    page.get_by_text("Back to the best").click()
    assert shown(page) == start


def test_the_profiler_predicts_nothing_where_trials_failed(visit):
    page = visit("tuned")
    page.locator("label", has_text="lr").locator("input").press("End")
    assert page.inner_text("#prediction") == "unknown"
    assert page.inner_text("#remark").startswith("The trials cannot predict these settings")
