"""Fuzzing the request parsers: whatever comes in, images or a Refusal come out."""

import base64
import json
from contextlib import suppress

import httpx
import numpy as np
import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from inkpaw.errors import Refusal
from inkpaw.transport.http import encodings, uploads, v2
from inkpaw.transport.options import NAMES, Options
from support import form

WORDS = [
    "image",
    "images",
    "model",
    "inputs",
    "outputs",
    "name",
    "data",
    "shape",
    "id",
    "parameters",
    "binary_data_size",
    "BYTES",
    "UINT8",
    "datatype",
    "pixels",
    "top_k",
    "classification",
    "label",
    "\ud800",
]
leaves = (
    st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.floats()
    | st.sampled_from(WORDS)
    | st.text(max_size=8)
)
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=8,
)
edits = st.lists(
    st.tuples(
        st.integers(0, 250),
        st.integers(0, 9),
        st.binary(max_size=4) | st.sampled_from([b"\r\n", b"--cut", b'"']),
    ),
    max_size=4,
)


def check(body):
    with suppress(Refusal):
        upload = uploads.unpack(body)
        assert all(isinstance(image, bytes | np.ndarray | Refusal) for image in upload.images)
        assert isinstance(Options.of(upload.options).model, str | None)


@given(
    st.lists(
        st.binary(max_size=60) | st.sampled_from([b"\r\n", b"\r\n\r\n--", b"--"]), min_size=1, max_size=5
    ),
    st.text(min_size=1, max_size=9).filter(lambda name: name not in NAMES),
)
def test_files_survive_a_real_encoder(contents, name):
    request = httpx.Request(
        "POST", "http://127.0.0.1", files=[(name, (name, content)) for content in contents]
    )
    assert uploads.unpack(request.read()).images == contents


@given(
    st.binary(max_size=200), st.sampled_from([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
)
def test_base64_round_trip(data, encode):
    assert (
        encodings.from_base64(encode(data).decode())
        == encodings.from_base64(encode(data).decode().rstrip("=\n"))
        == data
    )


@settings(max_examples=1500)
@given(
    st.sampled_from(
        [
            form(b"one", b"two", model="m"),
            b'{"images": ["YWJj", "data:,YQ=="], "model": "m"}',
            b"a=1&b=data%3A,YQ",
        ]
    ),
    edits,
)
def test_edited_bodies(body, changes):
    for at, length, new in changes:
        body = body[:at] + new + body[at + length :]
    check(body)


@given(values)
def test_any_json(value):
    check(json.dumps(value).encode())


@settings(max_examples=1000)
@given(
    st.sampled_from(WORDS),
    values,
    st.booleans(),
    st.binary(max_size=9),
    st.sampled_from([b"", b"-1", b"x", b"9999"]),
)
def test_any_inference_request(field, value, inside, tail, length):
    tensor = {"name": "image", "datatype": "BYTES", "shape": [1], "data": ["YWJj"]}
    fields = {"inputs": [tensor]}
    (tensor if inside else fields)[field] = value
    head = json.dumps(fields).encode()
    with suppress(Refusal):
        request = v2.parse({v2.HEADER_LENGTH: length or b"%d" % len(head)}, head + tail)
        assert request.images and request.class_counts
        assert json.loads(orjson.dumps(request.id)) == request.id  # the reply can echo it
