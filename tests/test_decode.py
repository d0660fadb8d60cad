import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from inkpaw.errors import Refusal
from inkpaw.images.decode import decode, decode_with_opencv, upright_frame
from inkpaw.images.header import glance, is_plain_png, open_image, read_header
from inkpaw.images.preparation import prepare
from redraw import saved
from support import SEVEN, shared

FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "ICO"]
PICTURE = Image.open(io.BytesIO(SEVEN)).convert("RGB").resize((128, 128))
FILES = {format: saved(PICTURE, format) for format in FORMATS}
sides = st.integers(1, 40)
pictures = arrays(np.uint8, st.tuples(sides, sides) | st.tuples(sides, sides, st.sampled_from([2, 3, 4])))


def code(data):
    with pytest.raises(Refusal) as caught:
        decode(data)
    return caught.value.code


def by_pillow(data):
    assert decode_with_opencv(data) is not None  # or `decode` would fall back on Pillow too
    return upright_frame(open_image(data), data, 0)


def difference(one, other):
    return np.abs(np.atleast_3d(one).astype(int) - np.atleast_3d(other)).mean()


@given(pictures)
def test_the_fast_decoder_agrees_with_the_general_one(pixels):
    data = saved(pixels)
    assert is_plain_png(data, 1024)
    assert np.array_equal(decode(data, plain=True), by_pillow(data))


def test_they_agree_on_pngsuite():
    files = [
        data
        for path in shared("formats/pngsuite").glob("*.png")
        if is_plain_png(data := path.read_bytes(), 1024)
    ]
    assert len(files) > 30
    assert all(np.array_equal(decode(data, plain=True), by_pillow(data)) for data in files)


@pytest.mark.parametrize("format", FORMATS)
def test_a_format_is_read_whole_and_refused_when_cut(format):
    assert difference(decode(FILES[format]), np.asarray(PICTURE)) < 3
    assert code(FILES[format][: len(FILES[format]) * 9 // 10]) == "damaged_image"


@pytest.mark.parametrize("format", ["PPM", "TGA", "PCX", "EPS", "JPEG2000"])
def test_other_decoders_are_off(format):
    assert code(saved(PICTURE, format)) == "not_an_image"


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "MPO"])
def test_an_animation_gives_its_first_frame(format):
    data = saved(PICTURE, format, save_all=True, append_images=[Image.new("RGB", PICTURE.size)])
    assert difference(decode(data), np.asarray(PICTURE)) < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_orientation_is_applied_once(format):
    tags = Image.Exif()
    tags[0x0112] = 6
    data = saved(PICTURE.transpose(Image.Transpose.ROTATE_90), format, exif=tags)
    assert difference(decode(data), np.asarray(PICTURE)) < 3


def test_every_shared_format_is_read():
    files = [path for path in shared("formats").rglob("*.*") if path.suffix != ".txt"]
    assert len(files) >= 200
    assert all(decode(path.read_bytes()).dtype == np.uint8 for path in files)
    portraits = [decode(path.read_bytes()) for path in shared("formats/exif_orientation").glob("*.jpg")]
    assert all(difference(portrait, portraits[0]) < 6 for portrait in portraits)


def test_pixels_are_counted_from_the_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 9000, 9000, 8, 0, 0, 0, 0)
    assert code(SEVEN[:12] + header + struct.pack(">I", zlib.crc32(header)) + SEVEN[33:]) == "too_many_pixels"


@given(st.sampled_from(FORMATS), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=6))
def test_damage_gives_pixels_or_a_refusal(format, changes):
    data = bytearray(FILES[format])
    for at, value in changes:
        data[at % len(data)] = value
    try:
        assert decode(bytes(data)).dtype == np.uint8
    except Refusal as refusal:
        assert 400 <= refusal.status < 500


@given(pictures, st.sampled_from([1, 3, 9]), st.sampled_from([1, 3, 70]))
def test_any_picture_can_be_prepared(pixels, taller, wider):
    data = saved(pixels.repeat(taller, 0).repeat(wider, 1))
    for kind, shape in (("ink", (28, 28)), ("photo", (320, 320, 3))):
        prepared = prepare(data, kind).pixels
        assert prepared is None or prepared.shape == shape


def test_a_glance_agrees_with_the_decoders_header():
    files = [path.read_bytes() for path in shared("formats").rglob("*.*")]
    files += [saved(Image.new("RGB", (2600, 1300)), "JPEG", progressive=each) for each in (False, True)]
    glanced = [(glance(data), data) for data in files if glance(data)]
    assert sum(header.format == "JPEG" for header, _ in glanced) > 10
    assert all(header == read_header(data) for header, data in glanced)
    assert [header.held_pixels for header, _ in glanced[-2:]] == [650 * 325, 2600 * 1300]
