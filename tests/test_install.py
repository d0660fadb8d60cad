"""Installed outside the checkout, as users install it."""

import shutil
import subprocess
import sys
import zipfile

import pytest

import inkpaw
from support import ROOT, cli, serving


def run(*command, **options):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, **{"check": True} | options)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, trained):
    """A git repository of the source, in which a user has since trained models and made a report."""
    root = tmp_path_factory.mktemp("checkout")
    for name in ("service", "training", "models"):
        shutil.copytree(ROOT / name, root / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, root)
    for folder in (trained, trained.with_name("reports")):
        shutil.copytree(folder, root / folder.name, dirs_exist_ok=True)
    for words in ("init", "add .", "-c user.name=t -c user.email=t@example.org commit -m source"):
        run("git", *words.split(), cwd=root)
    return root


@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.slow
def test_it_serves_and_trains(origin, checkout, tmp_path):
    source = f"git+file://localhost{checkout}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, checkout)
        (wheel,) = tmp_path.glob("*.whl")
        with zipfile.ZipFile(wheel) as packed:
            stored = [
                entry for entry in packed.infolist() if entry.filename.endswith((".onnx", ".json", "-1.html"))
            ]
        assert all("/shipped-2/" in entry.filename for entry in stored)
        assert 1e6 < sum(entry.file_size for entry in stored) < 7e6
        source = wheel.as_uri()
    run(sys.executable, "-m", "venv", tmp_path / "env")
    command = tmp_path / "env/bin/inkpaw"
    install = [tmp_path / "env/bin/pip", "install", "--no-compile", "-c", ROOT / "constraints.txt"]

    run(*install, f"inkpaw[cpu] @ {source}")
    assert not list(tmp_path.glob("env/lib/*/site-packages/sklearn"))
    with serving("--only", "digits", command=[command]) as server:
        assert server.predict()["label"] == "7"
        assert {
            server.call(path).status for path in ("/", "/static/main.js", "/static/swagger/swagger_bundle.js")
        } == {200}
    assert "`train` extra" in run(command, "train", "digits", cwd=tmp_path, check=False).stderr

    run(*install, f"inkpaw[cpu,train] @ {source}")
    assert "Saved digits version 1" in run(command, "train", "digits", "--epochs", 1, cwd=tmp_path).stdout


def test_help_and_version_load_nothing_heavy(tmp_path):
    assert cli("--version", cwd=tmp_path).stdout.split() == ["inkpaw", inkpaw.__version__]
    done = cli("train", "--help", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "examples:" in done.stdout
    assert "argparse" in done.stderr and "numpy" not in done.stderr
