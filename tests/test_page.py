"""The page, /docs and the report, in Chromium and Firefox."""

import io
import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from browsers import PHONE, is_in_view, keep, only_chromium
from inkpaw.models.prediction import Prediction
from inkpaw_training.data.examples import Example
from inkpaw_training.report.files import write_files
from inkpaw_training.report.page import Report
from inkpaw_training.scores import Epoch, Marked
from redraw import saved
from support import ROOT, SEVEN, cli, free_port, serving, shared, tree, until

THREE = [(30, 25), (48, 17), (65, 24), (64, 38), (45, 48), (68, 57), (68, 74), (48, 83), (28, 76)]  # in %
FAMILY = "\U0001f468\u200d\U0001f469\u200d\U0001f467"  # one character of five code points
MARKUP = '<img src=x onerror="alert(1)">'


def points(page, stroke):
    box = page.locator("#pad").bounding_box()
    return [
        {"x": box["x"] + x * box["width"] / 100, "y": box["y"] + y * box["height"] / 100} for x, y in stroke
    ]


def draw(page, stroke=THREE, lift=True):
    for index, point in enumerate(points(page, stroke)):
        page.mouse.move(**point, steps=4 if index else 1)
        if not index:
            page.mouse.down()
    if lift:
        page.mouse.up()


def upload(page, content):
    page.set_input_files("#file", {"name": "it's.png", "mimeType": "image/png", "buffer": content})


def bring(page, event, content=None, link=None):
    """Firefox ignores the data that a script gives an event's constructor."""
    script = """([event, bytes, link]) => {
        const data = new DataTransfer();
        if (link) data.setData('text/uri-list', link);
        else data.items.add(new File([Uint8Array.from(bytes)], 'a'));
        dispatchEvent(Object.assign(new Event(event), {dataTransfer: data, clipboardData: data}));
    }"""
    page.evaluate(script, [event, list(content or b""), link])


def pad_pixels(page):
    return page.evaluate("document.getElementById('pad').toDataURL()")


def cat():
    return min(shared("pets/train/cat").iterdir()).read_bytes()


class Fingers:
    def __init__(self, page):
        self.page, self._session = page, page.context.new_cdp_session(page)

    def send(self, kind, *places):
        touches = [{**place, "id": number} for number, place in enumerate(places)]
        self._session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})

    def stroke(self, stroke, resting=None):
        first, *rest = points(self.page, stroke)
        self.send("Start", first)
        for index, point in enumerate(rest):
            others = points(self.page, [(resting[0] + index, resting[1])]) if resting else []
            self.send("Start" if others and not index else "Move", point, *others)
        self.send("End")


@pytest.mark.parametrize(
    ("size", "scheme"),
    [((1100, 800), "light"), ((390, 720), "dark"), ((720, 390), "light"), ((320, 640), "light")],
)
def test_a_drawing_and_its_answer_are_in_view_together(visit, server, size, scheme):
    page = visit(server.url, viewport=dict(zip(("width", "height"), size, strict=True)), color_scheme=scheme)
    draw(page, lift=False)
    expect(page.locator("#verdict")).to_have_text("3")  # with the button still down
    page.mouse.up()
    expect(page.locator("#bars li")).to_have_count(10)
    expect(page.locator("#network path")).to_have_count(12)
    assert all(is_in_view(page, each) for each in ("#pad", "#clear", "#verdict", "#bars"))
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    expect(page.locator("#legend")).to_be_visible()
    keep(page, f"drawing-{size[0]}")
    page.click("#clear")
    expect(page.locator("#network circle")).to_have_count(0)


def test_drawing_by_keyboard(visit, server):
    page = visit(server.url)
    page.focus("#pad")
    for key in [*["ArrowUp"] * 6, "Space", *["ArrowDown"] * 12]:
        page.keyboard.press(key)
    expect(page.locator("#verdict")).to_have_text("1")


@only_chromium
def test_fingers(visit, server):
    page = visit(server.url, viewport=PHONE, has_touch=True, is_mobile=True)
    fingers, blank = Fingers(page), pad_pixels(page)
    fingers.stroke(THREE)
    expect(page.locator("#verdict")).to_have_text("3")
    alone = pad_pixels(page)
    page.tap("#clear")
    fingers.stroke(THREE, resting=(85, 90))
    assert pad_pixels(page) == alone
    for _ in range(10):
        fingers.stroke([(50, 90), (50, 70), (50, 40), (50, 5)])  # a flick
        page.tap("#clear")
        until(lambda: pad_pixels(page) == blank, 2)
    upload(page, cat())
    expect(page.locator("#verdict")).to_have_text("cat")
    fingers.stroke([(50, 90), (50, 70), (50, 40), (50, 5)])
    until(lambda: page.evaluate("scrollY"), 2)
    expect(page.locator("#verdict")).to_have_text("cat")


def test_photos(visit, server):
    page = visit(server.url, viewport={"width": 1100, "height": 800}, color_scheme="dark")
    blank = pad_pixels(page)
    page.click("#pad", button="right")
    assert pad_pixels(page) == blank
    upload(page, cat())
    expect(page.locator("#verdict")).to_have_text("cat")
    expect(page.locator("#curl")).to_have_text(f"curl --data-binary '@it'\\''s.png' '{server.url}/predict'")
    keep(page, "photo")
    shown = pad_pixels(page)
    page.click("#pad", button="right")
    assert pad_pixels(page) == shown != blank
    upload(page, shared("neither/Granny_Smith.jpg").read_bytes())
    expect(page.locator("#verdict")).to_have_text("neither")
    upload(page, saved(Image.open(io.BytesIO(cat())), "TIFF"))  # which no browser here can show
    expect(page.locator("#verdict")).to_have_text("cat")
    assert pad_pixels(page) != blank


def test_what_is_no_image_gets_advice_in_view(visit, server):
    page = visit(server.url, viewport=PHONE)
    for content, words in (
        (b"", "is empty"),
        (b"{a: 1}", "not an image"),
        (b"--x\n", "not an"),
        (SEVEN[:99], "cut"),
    ):
        upload(page, content)
        expect(page.get_by_role("alert")).to_contain_text(words)
        assert is_in_view(page, "#error")
        assert not {"curl", "JSON", "multipart"} & set(page.inner_text("#error").split())
    bring(page, "drop", link="http://127.0.0.1/cat.jpg")
    expect(page.get_by_role("alert")).to_contain_text("a link")


@only_chromium
def test_a_dropped_folder_gets_advice(visit, server):
    page = visit(server.url)
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(ROOT / "examples")], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 200, "data": data})
    expect(page.get_by_role("alert")).to_contain_text("a folder")


@pytest.mark.parametrize("way", ["drawing", "drop", "paste", "large paste"])
def test_the_copied_command_gives_the_same_answer(visit, server, way, tmp_path):
    page = visit(server.url)
    if way == "drawing":
        draw(page)
    else:
        large = saved(Image.open(io.BytesIO(SEVEN)).convert("RGB").resize((200, 200)), "BMP")
        bring(page, way.split()[-1], large if way == "large paste" else SEVEN)
    label = "3" if way == "drawing" else "7"
    expect(page.locator("#verdict")).to_have_text(label)
    page.wait_for_timeout(200)
    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    command = page.evaluate("String(getSelection())")
    reply = json.loads(
        subprocess.run("sh", input=command, capture_output=True, text=True, cwd=tmp_path).stdout
    )
    assert reply["label"] == label and f"{reply['confidence']:.1%} sure" in page.inner_text("#detail")


def test_a_whole_number(visit, server):
    page = visit(server.url, viewport=PHONE)
    page.get_by_label("Whole number").check()
    draw(page, [(20 + x * 0.4, y) for x, y in THREE])
    draw(page, [(55, 20), (70, 20), (60, 82)])
    expect(page.locator("#verdict")).to_have_text("37")
    expect(page.locator("#boxes rect")).to_have_count(2)
    expect(page.locator("#numbers small")).to_have_count(2)
    keep(page, "number")
    photo = min(shared("numbers/photos").iterdir())
    text = server.call("/read", photo.read_bytes()).json["text"]
    for content in (photo.read_bytes(), saved(Image.open(io.BytesIO(photo.read_bytes())), "TIFF")):
        upload(page, content)
        expect(page.locator("#verdict")).to_have_text(text)
        expect(page.locator("#boxes rect")).to_have_count(len(text))


def test_a_drawing_is_answered_though_the_browser_is_never_idle(visit, server):
    page = visit(server.url)
    page.evaluate("""() => {
        HTMLCanvasElement.prototype.toBlob = () => {};
        OffscreenCanvas.prototype.convertToBlob = () => new Promise(() => {});
    }""")
    draw(page)
    expect(page.locator("#verdict")).to_have_text("3")


def test_no_old_answer_outlasts_its_image(visit, server):
    page = visit(server.url)
    upload(page, SEVEN)
    expect(page.locator("#verdict")).to_have_text("7")
    held = []
    page.route("**/explain", lambda route: held.append(route))
    upload(page, cat())
    expect(page.locator("#verdict")).to_have_text("…")
    expect(page.locator("#network circle")).to_have_count(0)
    page.click("#clear")
    page.unroute("**/explain")
    page.wait_for_timeout(500)
    expect(page.locator("#detail")).to_have_text("Waiting for an image.")


@pytest.mark.slow
def test_a_server_that_is_away_or_hangs_gets_plain_words_and_then_answers(visit):
    options = ("--only", "digits", "--workers", 1, "--drain-seconds", 0, "--port", free_port())
    with serving(*options) as server:
        page = visit(server.url)
        server.process.terminate()
        server.process.wait()
    upload(page, SEVEN)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    with serving(*options) as server:
        expect(page.locator("#verdict")).to_have_text("7")
        page.route(
            "**/explain", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1
        )
        upload(page, SEVEN)
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        expect(page.locator("#verdict")).to_have_text("7")
        server.workers[0].suspend()
        upload(page, SEVEN)
        expect(page.get_by_role("alert")).to_contain_text("not answering", timeout=15_000)
        server.workers[0].resume()
        expect(page.locator("#verdict")).to_have_text("7")


@pytest.fixture(scope="module")
def birds(digits, tmp_path_factory):
    """A model of 40 classes with awkward names, for a server to find. A 7 is FAMILY or MARKUP."""
    root = tmp_path_factory.mktemp("birds")
    names = [f"{FAMILY * 5}", MARKUP, *(f"a bird with a very long name, number {n}" for n in range(38))]
    sevens, others = digits[0][digits[1] == 7], digits[0][digits[1] == 0]
    files = {
        f"{name}/{n}.png": saved(others[5 * row + n]) for row, name in enumerate(names[2:]) for n in range(5)
    }
    files |= {f"{names[0]}/{n}.png": saved(image) for n, image in enumerate(sevens[:60])}
    files |= {f"{MARKUP}/{n}.png": saved(image) for n, image in enumerate(digits[0][digits[1] == 1][:5])}
    cli(
        "train",
        "birds",
        "--data",
        tree(root / "set", files),
        "--features",
        "strokes",
        "--epochs",
        8,
        cwd=root,
    )
    return root / "models/birds"


def test_keys_new_models_and_awkward_classes(visit, birds, backbones, tmp_path):
    with serving("--models", tmp_path, "--workers", 1, env={"INKPAW_API_KEYS": "sésame"}) as server:
        page = visit(server.url, viewport={"width": 720, "height": 390})

        def enter(key):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")

        for key in ("wrong", "ключ"):
            enter(key)
            expect(page.locator("#key-message")).to_have_text("That key was not accepted.")
        enter("sésame")
        expect(page.locator("#bars li")).to_have_count(10)
        shutil.copytree(birds, tmp_path / "birds")
        expect(page.locator("#model option")).to_have_count(4, timeout=10_000)
        page.click("#clear")
        expect(page.locator("#bars li").first).to_have_text("00.0%")  # those of digits, and not of birds
        page.select_option("#model", "birds")
        enter("wrong")
        enter("sésame")
        upload(page, SEVEN)
        expect(page.locator("#verdict")).to_have_text(FAMILY * 5)
        expect(page.locator("#more")).to_contain_text("30 more classes")
        expect(page.locator("#network .answer")).to_have_text(f"{FAMILY * 2}…")
        expect(page.locator("main img")).to_have_count(0)
        assert "sésame" not in page.inner_text("#curl")
        page.set_viewport_size(PHONE)
        # In one step, because the page replaces this element when it redraws for the new width.
        left = "document.querySelector('#network .answer').getBoundingClientRect().x"
        until(lambda: page.evaluate(left) < PHONE["width"], 2)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        keep(page, "birds")
        page.get_by_role("link", name="API").click()
        page.wait_for_url("**/docs")
        page.evaluate("history.back()")
        expect(page.get_by_label("API key")).to_be_visible()


@only_chromium
def test_docs_send_a_file_its_own_json_and_the_key(visit):
    with serving("--only", "digits", "--workers", 1, env={"INKPAW_API_KEYS": "sesame"}) as server:
        page = visit(f"{server.url}/docs")
        expect(page.locator(".opblock-summary-path").first).to_have_text("/predict")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".modal-ux input").fill("sesame")
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux .btn-done").click()

        def execute(block, expected):
            block.get_by_role("button", name="Execute").click()
            expect(block.locator(".live-responses-table")).to_contain_text(expected)

        block = page.locator(".opblock").first
        block.get_by_text("Classify one image", exact=True).click()
        block.locator("input[type=file]").set_input_files(ROOT / "examples/seven.png")
        execute(block, '"label": "7"')
        block.get_by_role("button", name="Clear").click()
        block.locator(".body-param-content-type select").select_option("application/json")
        execute(block, '"label": "7"')
        keep(page, "docs")
        block = page.locator(".opblock", has_text="What is loaded")
        block.get_by_text("What is loaded").click()
        execute(block, '"name": "digits"')


def test_a_report_of_40_classes_can_be_used_on_a_phone(visit, tmp_path):
    rng, names = np.random.default_rng(0), [f"a_class_with_a_long_name_number_{n}" for n in range(40)]
    picture, marked = np.zeros((8, 8), np.uint8), []
    for n in range(1200):
        truth = names[n % 40]
        guess = names[3] if n % 40 == 25 else rng.choice(names) if n % 23 == 0 else truth
        marked.append(
            Marked(Example(f"{n}.png", truth, picture), Prediction("", "", guess, None, 0.9, {guess: 0.9}))
        )
    report = Report("birds", [], marked, histories={"strokes": [Epoch(1 / n, 1.0) for n in range(1, 9)]})
    page = visit(write_files(report, tmp_path, "birds").paths["report"].as_uri(), viewport=PHONE)
    keep(page, "report")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    classes, pairs = (page.locator("body > table").nth(index).locator("tr").nth(1) for index in (0, 1))
    expect(classes).to_contain_text(names[25])
    expect(pairs).to_contain_text(f"{names[25]}, taken for {names[3]}")
    wrong = sum(not each.is_guessed for each in marked)
    expect(page.get_by_text(f"The first 48 of {wrong}.")).to_be_visible()
    page.evaluate("document.querySelector('.matrix').scrollLeft = 9999")
    assert page.locator(".matrix th.name").first.bounding_box()["x"] >= 0
    chart = page.locator("svg").last
    assert min(text.bounding_box()["height"] for text in chart.locator("text").all()) >= 11
    shares = [float(text[:-1]) for text in chart.locator("text").all_text_contents() if text.endswith("%")]
    assert max(shares) == 100 > min(shares)
