"""The model that answers is the one meant: the store, the catalogue and the promotion gate."""

import json
import shutil

import pytest

from inkpaw import InkpawError
from inkpaw.engine.catalogue import Catalogue
from inkpaw.engine.options import EngineOptions, Inheritance
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw_training.gate import Record, judge
from support import SHIPPED, cli, serving, shared, until


def catalogue(models, inheritance=None, only=("digits",)):
    return Catalogue(EngineOptions(models, Runtime().backbone_dir, only=only), inheritance or Inheritance())


def point(models, *history, name="digits"):
    (models / name / "current.json").write_text(json.dumps({"history": history}))


def served(catalogue, name="digits"):
    catalogue.refresh()
    return catalogue.state.lineup.model(name).version, name in catalogue.state.complaints


def test_other_contents_under_the_same_number_are_noticed(models):
    point(models, "1")
    running = catalogue(models)
    first, second = running.state.lineup.model("digits"), running.pin("digits", "2")
    for old, new in (("1", "x"), ("2", "1"), ("x", "2")):
        (models / "digits" / old).rename(models / "digits" / new)
    running.refresh()
    assert running.state.lineup.model("digits").key == second.key._replace(version="1")
    assert running.in_memory("digits", "2") is None
    assert running.pin("digits", "2").key.digest == first.key.digest


@pytest.mark.parametrize("lost", [".", "digits", "digits/current.json", "digits/1"])
def test_the_loaded_version_outlasts_its_folder(models, lost, tmp_path):
    point(models, "shipped", "1")
    running = catalogue(models)
    (models / lost).rename(tmp_path / "away")
    assert served(running) == served(running) == ("1", True)
    (tmp_path / "away").rename(models / lost)
    assert served(running) == ("1", False)
    point(models, "shipped")
    assert served(running) == (SHIPPED, False)


def test_a_new_worker_never_puts_the_shipped_model_in_a_lost_ones_place(models, backbones):
    point(models, "shipped", "1")
    before = catalogue(models).state.served
    shutil.rmtree(models)
    with pytest.raises(InkpawError, match="Cannot start without digits"):
        catalogue(models, Inheritance(before, others_serve=True), only=())
    alone = catalogue(models, Inheritance(before), only=())
    alone.refresh()
    assert list(alone.state.lineup.failures) == ["digits"]


def test_a_renamed_folder_raises_the_alert_on_a_real_server(models):
    point(models, "shipped", "1")
    with serving("--models", models, "--only", "digits") as server:
        models.rename(models.with_name("away"))
        until(lambda: server.log.count("is gone") == 2 and server.metric("load_failed", model="digits"))
        assert {server.predict()["version"] for _ in range(20)} == {"1"}


def test_a_start_onto_a_damaged_version_serves_the_last_good_one(models):
    point(models, "shipped", "1", "7", "2")
    (models / "digits/2/manifest.json").write_text("{")
    assert served(catalogue(models)) == ("1", True)


def test_rollback_passes_over_what_is_gone_and_list_over_a_damaged_pointer(models):
    point(models, "shipped", "1", "7", "2")
    (models / "digits/1/manifest.json").unlink()
    done = cli("models", "rollback", "digits", cwd=models.parent)
    assert SHIPPED in done.stdout and done.stderr.count("Passing over") == 2
    (models / "digits/current.json").write_text("{")
    done = cli("models", "list", cwd=models.parent)
    assert "current.json" in done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()[1:]] == ["digits"] * 3 + ["pets"]


def test_no_number_is_given_twice(models):
    store = Store(models)

    def add():
        with store.changing("digits"):
            return store.add("digits", {"manifest.json": b"{}"})

    shutil.rmtree(models / "digits/2")
    assert add() == "3"
    cli("models", "remove", "digits", "3", cwd=models.parent)
    (models / "digits/current.json").unlink()
    assert add() == "4"
    assert store.versions("digits") == [SHIPPED, "1", "4"]


def test_remove_spares_what_is_in_use_and_can_retire_a_model(models, backbones):
    point(models, "shipped", "1")
    for version, words in (("1", "is current"), ("shipped", "comes with inkpaw"), ("../x", "no version")):
        assert words in cli("models", "remove", "digits", version, cwd=models.parent, ok=False).stderr
    shutil.copytree(models / "digits/1", models / "mine/1")
    running = catalogue(models, only=())
    assert served(running, "mine") == ("1", False)
    Store(models).remove("mine", "1")
    running.refresh()
    assert running.state.lineup.names == ["digits", "pets"] and not running.state.complaints


@pytest.mark.parametrize(
    ("both", "gains", "losses", "images", "promoted", "words"),
    [
        (4, 0, 0, 20, False, "too little evidence"),
        (0, 4, 0, 20, False, "too little evidence"),
        (90, 0, 9, 20, False, "less data"),
        (90, 9, 0, 20, True, "paired test"),
        (99, 0, 0, 900, True, "as much data"),
        (99, 0, 1, 1000, False, "worse"),
        (9, 0, 1, 1500, True, "more data"),
        (9, 0, 5, 1500, False, "worse"),
    ],
)
def test_promotion_needs_evidence(both, gains, losses, images, promoted, words):
    new = Record([True] * (both + gains) + [False] * losses, images)
    old = Record([True] * both + [False] * gains + [True] * losses, 1000)
    verdict = judge(new, old, "1")
    assert verdict.promote == promoted and words in verdict.why


@pytest.mark.slow
def test_a_few_corrections_do_not_replace_pets_and_a_growing_set_is_promoted(backbones, tmp_path):
    def grow(count):
        for label in ("cat", "dog"):
            (tmp_path / "set" / label).mkdir(parents=True, exist_ok=True)
            for path in sorted(shared(f"pets/train/{label}").iterdir())[:count]:
                shutil.copyfile(path, tmp_path / "set" / label / path.name)

    grow(10)
    assert "less data" in cli("train", "pets", "--data", "set", cwd=tmp_path).stdout
    assert Store(tmp_path / "models").current("pets").startswith("shipped")
    cli("train", "mine", "--data", "set", cwd=tmp_path)
    grow(20)
    assert "now current" in cli("train", "mine", "--data", "set", cwd=tmp_path).stdout
