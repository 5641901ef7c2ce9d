"""The page of report.html, filled with generated data and driven in headless Chromium."""

import json
import random

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.paths import BUILD

pytestmark = pytest.mark.slow

TEMPLATE = BUILD / "generated" / "report" / "page" / "page_template.h"
SCRIPT_NAME = "<script>alert(1)</script>"
IMAGE_NAME = "<img src=x onerror=alert(2)>"
CHARTS = ["#heat-map", "#breakdown", "#timeline", "#memory", "#whole-job"]
HAS_COLOUR = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let coloured = 0;
    for (let i = 0; i < data.length; i += 4) coloured += Math.abs(data[i] - data[i + 2]) > 60;
    return coloured > 500;
}"""


def assemble(data):
    template = TEMPLATE.read_text().partition('R"template(')[2].partition(')template"')[0]
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return template.replace("{{data}}", text)


def split(input_ms, waiting_ms):
    return {
        "input_seconds": input_ms / 1e3,
        "compute_seconds": 0.06,
        "communication_seconds": (waiting_ms + 10) / 1e3,
        "idle_seconds": 0.005,
        "waiting_seconds": waiting_ms / 1e3,
        **dict.fromkeys(["python_seconds", "compilation_seconds", "garbage_collection_seconds"], 0),
        **dict.fromkeys(["evaluation_seconds", "checkpoint_seconds"], 0),
    }


def make_rank(rank, steps, slow):
    """Steps of 110 ms, of which the slow rank spends 30 in its loader while the others wait."""
    noise = random.Random(rank)
    late = [(29 if slow else 0) + noise.randrange(10) / 10 for _ in range(steps)]
    segments, marks, collectives = [], [], []
    for step, late_ms in enumerate(late):
        start, input_us = step * 110_000, 5000 + int(late_ms * 1000)
        segments += [input_us, 0, 60_000, 1, 45_000 - input_us, 2, 5000, 3]
        marks.append([10 + step, start, start + 110_000])
        collectives.append([start + input_us + 60_000, start + 95_000, start + 105_000])
    points = [[step * 110_000, 900 + rank % 50 + step * 8 * slow] for step in range(steps + 1)]
    return {
        "rank": rank,
        "host": f"node{rank // 8}",
        "step_ms": [110] * steps,
        "late_ms": late,
        "input_ms": [5 + ms for ms in late],
        "compute_ms": [60] * steps,
        "communication_ms": [40 - ms for ms in late],
        "idle_ms": [5] * steps,
        "start_us": 0,
        "segments": segments,
        "marks": marks,
        "collectives": collectives,
        "memory": [{"name": "host", "points": points}],
    }


def make_rows(names):
    """The first name takes the most time and has the fewest calls."""
    return [
        {
            "name": name,
            "device": "GPU",
            "thread": "stream 7",
            "calls": place + 0.5,
            "forward_seconds": 0.004 / place,
            "backward_seconds": 0.008 / place,
            "self_seconds": 0.012 / place,
            "total_seconds": 0.015 / place,
            "least_seconds": 0.011 / place,
            "most_seconds": 0.013 / place,
            "slowest_rank": 0,
        }
        for place, name in enumerate(names, 1)
    ]


def make_data(count, slow_rank, steps=10):
    ranks = [make_rank(rank, steps, rank == slow_rank) for rank in range(count)]
    clock = {"method": "zmq", "offset_ns": -41_000, "drift_ppm": 1.5, "error_bound_ns": 9000}
    captured = {"steps": steps, "events": 5000, "lost_events": 0, "mean_step_seconds": 0.11}
    captured |= {"framework": "pytorch", "capture_path": "record_function"}
    captured |= {"stack_samples": 100, "dropped_stack_samples": 0}
    finding = {
        "kind": "straggler",
        "rank": slow_rank,
        "ranks": [slow_rank],
        "predicted": True,
        "seconds_lost_per_step": 0.03,
        "text": f"Rank {slow_rank} is late because of its input.",
        "source": {"file": "/home/me/data.py", "line": 41, "function": "decode"},
        "evidence": IMAGE_NAME,
        "advice": "Check its loader.",
    }
    return {
        "run": SCRIPT_NAME,
        "verdict": {"split": "It was not recorded.", "shares": [30 / 110], "unchecked": []},
        "columns": [[10 + step, 10 + step] for step in range(steps)],
        "ranks": ranks,
        "critical_path": [[slow_rank, 0, steps * 110_000]],
        "summary": {
            "step_times": [
                {
                    "step": 100 * point,
                    "median_seconds": 0.11,
                    "slowest_seconds": 9 if point > 47 else 0.14,
                    "slowest_rank": slow_rank,
                    "spread_seconds": 0.03,
                }
                for point in range(1, 51)
            ],
            "job": "slurm-4711.0",
            "complete": True,
            "steps": {"first": 10, "last": 9 + steps},
            "warnings": [],
            "notes": [IMAGE_NAME],
            "hosts": [{"name": one["host"], "clock": clock} for one in ranks[::8]],
            "ranks": [
                captured
                | {"rank": rank, "host": one["host"]}
                | {"grid_row": rank // 8, "grid_column": rank % 8}
                | {"breakdown": split(35, 0) if rank == slow_rank else split(5, 30)}
                for rank, one in enumerate(ranks)
            ],
            "findings": [finding],
            "unchecked": [],
            "analysis": {
                "step_seconds": 0.11,
                "median_step_seconds": 0.11,
                "breakdown": split(12.5, 22.5),
                "grid_rows": "group",
                "collectives": [],
                "products": [],
                "layers": make_rows(f"model/block_{block}/dense" for block in range(30)),
                "ops": make_rows([SCRIPT_NAME, IMAGE_NAME, "MatMul"]),
                "kernels": make_rows(["gemm_" * 60, "softmax"]),
            },
        },
    }


@pytest.fixture(scope="module")
def tab():
    with browser.opened("about:blank") as page:
        page.on("dialog", lambda dialog: (page.problems.append(dialog.message), dialog.dismiss()))
        yield page


@pytest.fixture
def show(tab, tmp_path):
    """Opens the report of some data. No test may leave an error or an outside request."""

    def load(data):
        file = tmp_path / "report.html"
        file.write_text(assemble(data))
        tab.goto(file.as_uri())
        return tab

    tab.problems.clear()
    tab.outside_requests.clear()
    tab.emulate_media(color_scheme="light")
    yield load
    assert tab.problems == []
    assert tab.outside_requests == []


def wait_for_charts(page):
    for section in CHARTS:
        page.wait_for_function(HAS_COLOUR, arg=page.query_selector(f"{section} canvas"))


def hover(canvas, x, y):
    """Scrolling hides the tooltip, and its event comes a frame later. So scroll first."""
    canvas.evaluate("""async canvas => {
        canvas.scrollIntoView({block: "center", behavior: "instant"});
        for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    }""")
    box = canvas.bounding_box()
    canvas.page.mouse.move(box["x"] + x, box["y"] + y)


def assert_opens_with_the_answer(page, text):
    answer = page.locator("section").first.locator("article").first
    for part in (text, "30 ms", "27% of the time", "110 ms → 80 ms", "data.py:41", "Check its"):
        expect(answer).to_contain_text(part)
    box = answer.bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"] / 2


def test_a_job_of_one_rank_is_told_of_no_rank_or_host(show):
    data = make_data(1, slow_rank=0)
    data["summary"]["findings"][0]["text"] = "Training waits for data."
    data["summary"]["step_times"] = [
        entry | {"spread_seconds": 0} for entry in data["summary"]["step_times"]
    ]
    data["summary"]["ranks"][0]["grid_row"] = data["ranks"][0]["late_ms"] = None
    data["summary"]["analysis"]["breakdown"] = split(35, 0)
    page = show(data)
    assert_opens_with_the_answer(page, "Training waits for data.")
    expect(page.locator("h1")).to_have_text("Steps 10\N{EN DASH}19 of Slurm job 4711.0")
    text = page.locator("body").inner_text().lower()
    assert ("rank" in text, "node0" in text) == (False, False)


def set_in(*path):
    """The last item is the value."""

    def change(data):
        for key in path[:-2]:
            data = data[key]
        data[path[-2]] = path[-1]

    return change


GAPS = {
    "Incomplete: 1 warning": set_in("summary", "warnings", ["rank 9: no steps arrived."]),
    "Incomplete: data lost": set_in("summary", "complete", False),
    "Incomplete: events lost": set_in("summary", "ranks", 3, "lost_events", 7),
    "Incomplete: GPU not seen": set_in("summary", "ranks", 3, "gpu", {"unseen": True}),
    "Limited: no breakdown": set_in("summary", "ranks", 3, "breakdown", None),
    "Limited: not all ranks": lambda data: (data["ranks"].pop(3), data["summary"]["ranks"].pop(3)),
    "Limited: no steps": set_in("summary", "analysis", "step_seconds", 0),
    "Limited: no Python samples": set_in("summary", "ranks", 3, "stack_samples", 0),
    "Limited: Python samples dropped": set_in("summary", "ranks", 3, "dropped_stack_samples", 50),
    "Limited: clocks not aligned": set_in("summary", "hosts", 1, "clock", None),
    "Limited: not all steps compared": set_in(
        "summary", "analysis", "replayed_steps", {"first": 12, "last": 15}
    ),
    "Limited: some checks not made": set_in("verdict", "unchecked", ["Leaks were not checked."]),
}


def test_only_a_run_that_lacks_nothing_is_headed_complete(show):
    page = show(make_data(16, slow_rank=2))
    expect(page.locator("header .status")).to_contain_text("Complete")
    assert page.locator("#gaps").count() == 0
    for status, change in GAPS.items():
        data = make_data(16, slow_rank=2)
        change(data)
        page = show(data)
        expect(page.locator("header .status")).to_have_text(status)
        expect(page.locator("#gaps li")).to_have_count(1)


def test_names_stay_text_and_tables_sort_filter_and_page(show):
    page = show(make_data(4, slow_rank=2))
    expect(page.locator("#ops td.name")).to_have_text([SCRIPT_NAME, IMAGE_NAME, "MatMul"])
    expect(page.locator("#details code")).to_have_text(SCRIPT_NAME)
    expect(page.locator("#findings")).to_contain_text(IMAGE_NAME)
    assert page.locator("img, main script").count() == 0

    layers = page.locator("#layers")
    names = layers.locator("td.name")
    layers.get_by_text("Next").click()
    expect(names.first).to_have_text("model/block_12/dense")
    for first in ["model/block_29/dense", "model/block_0/dense"]:
        layers.locator("th", has_text="Calls").click()
        expect(names.first).to_have_text(first)
    layers.locator("input").fill("BLOCK_17")
    expect(names).to_have_text(["model/block_17/dense"])


def test_the_timeline_zooms_and_pans(show):
    page = show(make_data(4, slow_rank=2))
    visible, canvas = page.locator("#timeline-range"), page.locator("#timeline canvas")
    whole = "0 ms to 1,100 ms (1,100 ms)"
    expect(visible).to_have_text(whole)
    page.get_by_text("Zoom in").click()
    expect(visible).to_have_text("275 ms to 825 ms (550 ms)")
    canvas.press("ArrowRight")
    expect(visible).to_have_text("385 ms to 935 ms (550 ms)")
    hover(canvas, 100, 30)
    expect(page.locator("#tooltip")).to_contain_text("Step 13: 110 ms")
    page.mouse.down()
    hover(canvas, 1000, 30)
    page.mouse.up()
    expect(visible).to_have_text("0 ms to 550 ms (550 ms)")
    canvas.press("0")
    expect(visible).to_have_text(whole)
    page.mouse.wheel(0, -250)
    expect(visible).to_contain_text("(550 ms)")


def test_the_whole_job_names_the_rank_of_its_worst_moment(show):
    page = show(make_data(4, slow_rank=2))
    chart = page.locator("#whole-job canvas")
    wait_for_charts(page)
    hover(chart, chart.bounding_box()["width"] - 20, 50)
    expect(page.get_by_text("Slowest: rank 2, 9,000 ms")).to_be_visible()


def test_charts_follow_the_colour_scheme(show):
    page = show(make_data(2, slow_rank=0))
    wait_for_charts(page)
    picture = "document.querySelector('#heat-map canvas').toDataURL()"
    background = "getComputedStyle(document.body).backgroundColor"
    light_picture, light_background = page.evaluate(f"[{picture}, {background}]")
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"light => {picture} !== light", arg=light_picture)
    assert page.evaluate(background) != light_background


def test_one_slow_rank_stands_out_among_1024(show):
    page = show(make_data(1024, slow_rank=700))
    wait_for_charts(page)
    assert_opens_with_the_answer(page, "Rank 700 is late")
    assert page.evaluate("document.body.scrollHeight") < 7000
    heat_map = page.locator("#heat-map")
    expect(heat_map).to_contain_text("worst of 8 ranks")
    hover(heat_map.locator("canvas").first, 100, 6 + 700 // 8 * 3 + 1)
    expect(page.locator("#tooltip")).to_contain_text("Rank 700 on node87, step 10")
    heat_map.locator("input").fill("700")
    heat_map.locator("input").press("Enter")
    expect(page.locator("#timeline").get_by_role("textbox")).to_have_value("692-707")
    expect(heat_map).not_to_contain_text("worst of")


def test_empty_sections_take_no_room(show):
    data = make_data(0, slow_rank=None, steps=0)
    data["summary"] |= {"findings": [], "steps": None, "notes": [], "step_times": []}
    data["summary"]["analysis"] |= {"layers": [], "ops": [], "kernels": [], "breakdown": None}
    page = show(data)
    expect(page.locator("header .status")).to_have_text("Incomplete: no ranks")
    expect(page.locator("#findings")).to_contain_text("Nothing was recorded.")
    expect(page.locator("nav a")).to_have_text(["Findings", "Missing", "Details"])
    assert page.locator("section").count() == 3
