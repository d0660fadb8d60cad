"""Images at and past the stated limits, and the preparation on whatever can be drawn."""

import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inkpaw import limits
from inkpaw.errors import Refusal
from inkpaw.images.decode import decode
from inkpaw.images.preparation import prepare
from redraw import saved
from support import ROOT, SEVEN, shared

QUICKEST = {
    "JPEG": {},
    "PNG": {"compress_level": 1},
    "WEBP": {"lossless": True, "method": 0},
    "GIF": {"optimize": False},
    "BMP": {},
    "TIFF": {"compression": "packbits"},
    "AVIF": {"speed": 10},
    "HEIF": {},
}


def code(data):
    with pytest.raises(Refusal) as caught:
        decode(data)
    return caught.value.code


def chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


def png_claiming(width, height):
    return SEVEN[:8] + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)) + SEVEN[33:]


@pytest.mark.parametrize("format", QUICKEST)
@pytest.mark.slow
def test_every_format_is_read_just_under_the_pixel_limit(format):
    page = Image.new("L", (9664, 7232), 240)
    page.paste(10, (0, 0, 4832, 7232))
    assert 0.99 * limits.PIXELS < page.width * page.height <= limits.PIXELS
    if format == "HEIF":
        file = io.BytesIO()
        pillow_heif.from_pillow(page).save(file, enc_params={"preset": "ultrafast"})
        data = file.getvalue()
    else:
        data = saved(page.convert("RGB") if format == "AVIF" else page, format, **QUICKEST[format])
    pixels = decode(data)
    assert pixels[:, :100].mean() == pytest.approx(10, abs=4)
    assert pixels[:, -100:].mean() == pytest.approx(240, abs=4)


@pytest.mark.slow
def test_a_48_megapixel_avif_is_turned_upright():
    page, tags = Image.new("RGB", (8000, 6000), "red"), Image.Exif()
    page.paste("blue", (0, 0, 4000, 6000))
    tags[0x0112] = 6  # the left side is the top
    pixels = decode(saved(page, "AVIF", exif=tags, **QUICKEST["AVIF"]))
    assert pixels.shape == (2000, 1500, 3)
    assert (pixels[0, 0].argmax(), pixels[-1, 0].argmax()) == (2, 0)


def test_a_large_webp_is_still_turned_upright_and_gives_its_first_frame():
    page, tags = Image.new("RGB", (3000, 2100), "red"), Image.Exif()
    tags[0x0112] = 6
    more = {"save_all": True, "append_images": [Image.new("RGB", page.size)]}
    for options in ({}, more):
        pixels = decode(saved(page, "WEBP", lossless=True, method=0, exif=tags, **options))
        assert pixels.shape == (1500, 1050, 3) and pixels[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    "size", [(1, 69_000_000), (69_000_000, 1), (9000, 9000), (12000, 12000), (60000, 60000)]
)
def test_too_large_or_too_long_is_refused_from_the_header_also_inside_an_icon(size):
    png = png_claiming(*size)
    icon = struct.pack("<3H4B2H2I", 0, 1, 1, 16, 16, 0, 0, 1, 32, len(png), 22) + png
    assert code(png) == code(icon) == "too_many_pixels"


def test_files_built_to_waste_time_are_refused():
    jpeg = saved(np.full((64, 64), 99, np.uint8), "JPEG", progressive=True)
    last_scan = jpeg[jpeg.rindex(b"\xff\xda") : -2]
    assert code(jpeg[:-2] + last_scan * 500 + jpeg[-2:]) == "too_complex"
    assert code(jpeg[:2] + b"\xff\xfe\0\2" * 50_000 + jpeg[2:]) == "too_complex"
    assert code(SEVEN[:33] + chunk(b"abCd", b"") * 50_000 + SEVEN[33:]) == "too_complex"
    motion_photo = jpeg + np.random.default_rng(0).bytes(20 * limits.MIB)
    assert decode(motion_photo).shape == (64, 64)


def test_classify_leaves_its_host_program_as_it_was(tmp_path):
    script = f"""
import cv2, warnings, PIL.Image as I
I.init()
state = lambda: (I.MAX_IMAGE_PIXELS, cv2.getNumThreads(), sorted(I.OPEN), "PIL" in str(warnings.filters))
before = state()
import inkpaw
assert [r.label for r in inkpaw.classify({str(ROOT / "examples/seven.png")!r})] == ["7"]
print(state() == before)
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "True\n"


@pytest.mark.parametrize("kind", ["ink", None])
def test_lines_along_an_edge_can_be_prepared(kind):
    assert all(prepare(path.read_bytes(), kind).kind for path in shared("faults").iterdir())


@st.composite
def pages(draw):
    """Ruling, borders, strokes, blots and noise, on a page of any shape and shade."""
    height, width = (
        draw(st.sampled_from([1, 3, 16, 39, 40, 41, 118, 131, 200, 201, 400, 900])) for _ in "hw"
    )
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    page = np.full((height, width), draw(st.sampled_from([0, 128, 230, 255])), np.uint8)
    for shape in draw(st.lists(st.sampled_from(["ruling", "border", "stroke", "blot", "slope"]), max_size=5)):
        shade, pen = int(rng.integers(256)), int(rng.choice([1, 1, 2, 5, 20]))
        points = (rng.uniform(-0.1, 1.1, (4, 2)) * (width, height)).astype(np.int32)
        if shape == "ruling":
            for y in range(int(rng.integers(3)), height, int(rng.integers(5, 80))):
                cv2.line(page, (0, y), (width, y + int(rng.integers(-2, 3))), shade, pen)
        elif shape == "border":
            cv2.rectangle(
                page, (0, 0), (width - int(rng.integers(3)), height - int(rng.integers(3))), shade, pen
            )
        elif shape == "stroke":
            cv2.polylines(page, [points], False, shade, pen)
        elif shape == "blot":
            cv2.fillPoly(page, [points], shade)
        else:
            page = (page * np.linspace(0.4, 1, width)).astype(np.uint8)
    noisy = page + rng.normal(0, draw(st.sampled_from([0, 2, 12])), page.shape)
    return np.rot90(noisy.clip(0, 255).astype(np.uint8), draw(st.integers(0, 3))).copy()


@settings(max_examples=1500)
@given(pages(), st.sampled_from(["ink", None]))
def test_any_page_can_be_prepared(page, kind):
    prepared = prepare(page, kind)
    assert prepared.is_blank or prepared.pixels.shape in ((28, 28), (320, 320, 3))
