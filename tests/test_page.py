"""The page and /docs in real Chromium. Set SCREENSHOTS to a folder to keep pictures of them."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import ROOT, SEVEN, cli, program, serving, shared

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
# No name resolves, so the browser itself cannot call out either.
QUIET.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
THREE = [
    (0.3, 0.25),
    (0.48, 0.17),
    (0.65, 0.24),
    (0.64, 0.38),
    (0.45, 0.48),
    (0.68, 0.57),
    (0.68, 0.74),
    (0.48, 0.83),
    (0.28, 0.76),
]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    faults = []

    def open_page(url, **options):
        page = browser.new_page(**options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1", "data:", "blob:")) or faults.append(r.url),
        )
        page.goto(url)
        return page

    yield open_page
    assert faults == []


def keep(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True, animations="disabled")


def upload(page, content):
    page.set_input_files("#file", {"name": "it's.png", "mimeType": "image/png", "buffer": content})


@pytest.mark.parametrize(("width", "scheme"), [(1100, "light"), (375, "dark")])
def test_drawing(visit, server, width, scheme):
    page = visit(server.url, viewport={"width": width, "height": 800}, color_scheme=scheme)
    box = page.locator("#pad").bounding_box()
    for index, (x, y) in enumerate(THREE):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        if not index:
            page.mouse.down()
    expect(page.locator("#verdict")).to_have_text("3")  # with the button still down
    page.mouse.up()
    expect(page.locator("#bars li")).to_have_count(10)
    expect(page.locator("#network circle")).to_have_count(448 + 256)
    expect(page.locator("#network path")).to_have_count(12)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.wait_for_timeout(300)
    keep(page, f"drawing-{scheme}")
    page.click("#clear")
    expect(page.locator("#network circle")).to_have_count(0)


def test_drawing_by_finger_and_by_keyboard(visit, server):
    page = visit(server.url, has_touch=True)
    touch, box = page.context.new_cdp_session(page), page.locator("#pad").bounding_box()
    for index, (x, y) in enumerate(THREE):
        point = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
        touch.send(
            "Input.dispatchTouchEvent",
            {"type": "touchMove" if index else "touchStart", "touchPoints": [point]},
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("#verdict")).to_have_text("3")
    page.reload()
    for key in ["Tab", "Tab", *["ArrowUp"] * 6, "Space", *["ArrowDown"] * 12]:
        page.keyboard.press(key)
    expect(page.locator("#verdict")).to_have_text("1")


def test_photos_and_errors(visit, server):
    page = visit(server.url, viewport={"width": 1100, "height": 800}, color_scheme="dark")
    upload(page, min(shared("pets/train/cat").iterdir()).read_bytes())
    expect(page.locator("#verdict")).to_have_text("cat")
    expect(page.locator("#curl")).to_have_text(f"curl --data-binary '@it'\\''s.png' '{server.url}/predict'")
    keep(page, "photo")
    upload(page, shared("neither/Granny_Smith.jpg").read_bytes())
    expect(page.locator("#verdict")).to_have_text("neither")
    upload(page, b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text("not an image")


@pytest.mark.parametrize(
    "event", ["new DragEvent('drop', {dataTransfer: d})", "new ClipboardEvent('paste', {clipboardData: d})"]
)
def test_drop_and_paste(visit, server, event):
    page = visit(server.url)
    transfer = "const d = new DataTransfer(); d.items.add(new File([Uint8Array.from(bytes)], 'a'))"
    page.evaluate(f"bytes => {{ {transfer}; dispatchEvent({event}) }}", list(SEVEN))
    expect(page.locator("#verdict")).to_have_text("7")


def test_a_key_and_a_label_with_markup(visit, digit_folder, tmp_path):
    label = '<img src=x onerror="alert(1)">'
    shutil.copytree(digit_folder / "7", tmp_path / "set" / label)
    shutil.copytree(digit_folder / "0", tmp_path / "set/plain")
    cli("train", "marks", "--data", "set", "--epochs", 10, cwd=tmp_path)
    with serving(
        "--models", tmp_path / "models", "--only", "marks", env={"INKPAW_API_KEYS": "sesame"}
    ) as server:
        page = visit(server.url)
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#model option")).to_have_count(2)
        upload(page, SEVEN)
        expect(page.locator("#verdict")).to_have_text(label)
        expect(page.locator("main img")).to_have_count(0)
        assert "sesame" not in page.locator("#curl").inner_text()


def test_an_upload_works_from_docs(visit, server):
    page = visit(f"{server.url}/docs")
    page.get_by_text("Classify one image", exact=True).click()
    page.set_input_files("input[type=file]", ROOT / "examples/seven.png")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"label": "7"')
    keep(page, "docs")
