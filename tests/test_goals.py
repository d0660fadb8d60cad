"""Goals that the shipped models do not meet yet. Each fails here until it is met, and then must move out.

The tests beside this file hold each figure to what it is today.
"""

import json

import pytest

from support import cli, shared

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xfail(strict=True, raises=AssertionError, reason="docs/accuracy.md has the figure"),
]


@pytest.mark.parametrize(
    ("model", "folder", "accuracy"),
    [("digits", "mnist", 0.996), ("digits", "digits/wild", 0.993)],
)
def test_best_guesses(model, folder, accuracy, tmp_path):
    scores = json.loads(cli("evaluate", model, "--data", shared(folder), "--json", cwd=tmp_path).stdout)
    assert scores["accuracy"] >= accuracy


@pytest.mark.parametrize(("folder", "right"), [("pen", 0.96), ("decimals", 0.95)])
def test_whole_numbers(folder, right, tmp_path):
    scores = json.loads(
        cli("evaluate", "digits", "--numbers", shared(f"numbers/{folder}"), "--json", cwd=tmp_path).stdout
    )
    assert scores["right"] >= right and scores["wrong"] <= 0.02


def test_words_get_no_label(server):
    replies = [server.predict(path.read_bytes()) for path in shared("not-digits/words").iterdir()]
    assert sum(reply["label"] is not None for reply in replies) <= 0.01 * len(replies)
