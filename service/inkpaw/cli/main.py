"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inkpaw import __version__
from inkpaw.errors import InkpawError
from inkpaw.machine import cache_dir

EXAMPLES = {
    "serve": ["serve", "serve --host 0.0.0.0 --only digits --api-key-file keys.txt"],
    "train": [
        "train digits",
        "train digits --data mnist --features pixels --hidden 256,128",
        "train birds --data birds.zip",
    ],
    "evaluate": ["evaluate digits --data mnist --json"],
    "predict": ["predict seven.png", "predict ~/Pictures --model pets --sort-into sorted"],
    "study": ["study digits --features pixels"],
    "models": [
        "models list",
        "models promote digits 2",
        "models try digits 3 --share 0.1",
        "models rollback digits",
    ],
}
DATA = "a folder of class subfolders or of IDX files, a zip or tar of either, `mnist` or `oxford-pets`"


def main() -> None:
    arguments = parser().parse_args()
    logging.basicConfig(format="%(message)s")
    for package in ("inkpaw", "inkpaw_training"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        from inkpaw.cli import commands

        sys.exit(getattr(commands, arguments.command)(arguments))
    except BrokenPipeError:  # as after `| head`; the flush at exit must not fail too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InkpawError, OSError) as error:
        sys.exit(f"inkpaw: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def parser() -> argparse.ArgumentParser:
    def texts(text: str, examples: list[str]) -> dict[str, Any]:
        epilog = "examples:\n" + "\n".join(f"  inkpaw {example}" for example in examples)
        return {
            "description": text,
            "epilog": epilog,
            "formatter_class": argparse.RawDescriptionHelpFormatter,
        }

    firsts = [examples[0] for examples in EXAMPLES.values()]
    root = argparse.ArgumentParser("inkpaw", **texts("Train small image classifiers and serve them.", firsts))
    root.add_argument("--version", action="version", version=f"inkpaw {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return _with_folders(commands.add_parser(name, help=text, **texts(text, EXAMPLES[name])))

    _serve_options(command("serve", "Run the HTTP service. Each option is also an INKPAW_* variable."))
    train = command("train", "Train a model and publish it as a new version.")
    evaluate = command("evaluate", "Score the current version of a model on labelled images.")
    predict = command("predict", "Classify files and folders without a server.")
    study = command("study", "Compare networks and amounts of training data.")
    for each in (train, evaluate, study):
        each.add_argument("name", metavar="NAME")
        each.add_argument(
            "--data", action="append", default=[], metavar="PATH", required=each is evaluate, help=DATA
        )
    for each in (train, study):
        each.add_argument(
            "--features", choices=["pixels", "strokes", "photo"], help="default: what suits the images"
        )
        each.add_argument("--epochs", type=_number(1, 100_000), metavar="N", help="passes over the images")
        each.add_argument(
            "--seed",
            type=_number(0, 2**32 - 1),
            default=0,
            metavar="N",
            help="the same seed gives the same model",
        )
        each.add_argument(
            "--reports", type=Path, default=Path("reports"), metavar="DIR", help="default: ./reports"
        )
    for each in (train, evaluate, predict, study):
        each.add_argument("--scheduler", metavar="ADDRESS", help="read the images on this Dask cluster")
    train.add_argument(
        "--hidden", type=_layers, metavar="256,128|none", help="the sizes of the hidden layers"
    )
    train.add_argument("--activation", choices=["relu", "tanh", "logistic"], default="relu")
    train.add_argument("--promote", action="store_true", help="make it current even if it scores worse")
    train.add_argument(
        "--credit", action="append", default=[], metavar="TEXT", help="who made the data, for the manifest"
    )
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    predict.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    predict.add_argument("--model", metavar="NAME", help="default: digits for ink, pets for photos")
    predict.add_argument("--format", choices=["table", "jsonl", "csv"], default="table")
    predict.add_argument("--sort-into", type=Path, metavar="DIR", help="copy each image into DIR/LABEL")
    _model_actions(command("models", "List versions, choose between them, or fetch backbones."))
    return root


def _serve_options(serve: argparse.ArgumentParser) -> None:
    _setting(serve, "host", "127.0.0.1", str, "the address to bind (default: 127.0.0.1)")
    _setting(serve, "port", 8000, _number(0, 65535), "default: 8000; 0 takes any free port")
    _setting(serve, "workers", None, _number(1, 256), "processes (default: one per usable CPU, at most 8)")
    _setting(serve, "device", "auto", _one_of("auto", "cpu", "cuda"), "auto (the default), cpu or cuda")
    _setting(serve, "api-key-file", None, Path, "demand one of the keys in this file, one to a line")
    _setting(
        serve, "log-format", "text", _one_of("text", "json"), "text, or json with a line for each request"
    )
    _setting(serve, "drain-seconds", 1, _number(0, 3600), "how long to go on serving, unready, after SIGTERM")
    _setting(serve, "queue-size", 256, _number(1, 100_000), "photos that a worker holds before it sheds load")
    serve.add_argument("--only", action="append", metavar="NAME", help="serve only this model; repeatable")
    serve.add_argument(
        "--cors-origin", action="append", metavar="URL", help="let this site's pages call; repeatable"
    )


def _model_actions(models: argparse.ArgumentParser) -> None:
    actions = models.add_subparsers(dest="action", required=True, metavar="ACTION")
    for action, text, positionals in (
        ("list", "Show every version.", ()),
        ("pull", "Download the backbones that the current versions need.", ()),
        ("promote", "Make a version current.", ("name", "version")),
        ("rollback", "Go back to the version that was current before.", ("name",)),
        ("try", "Let a version shadow the traffic, or take a share of it.", ("name", "version")),
        ("untry", "End a trial.", ("name",)),
    ):
        sub = actions.add_parser(action, help=text, description=text)
        for option in ("--models", "--backbone-dir"):  # before the action or after it
            sub.add_argument(option, type=Path, default=argparse.SUPPRESS, metavar="DIR")
        for positional in positionals:
            sub.add_argument(positional, metavar=positional.upper())
        if action == "try":
            sub.add_argument(
                "--share", type=_number(0, 1, float), default=0, help="0 to 1; without it, shadow"
            )


def _with_folders(command: argparse.ArgumentParser) -> argparse.ArgumentParser:
    _setting(command, "models", "models", Path, "the folder of trained models (default: ./models)")
    _setting(command, "backbone-dir", cache_dir() / "backbones", Path, "default: ~/.cache/inkpaw/backbones")
    return command


def _setting(
    command: argparse.ArgumentParser, name: str, default: object, kind: Callable[[str], object], text: str
) -> None:
    """An option that falls back on its INKPAW_* variable, which argparse then checks in the same way."""
    given = os.environ.get(f"INKPAW_{name.upper().replace('-', '_')}")
    if name == "port" and given and given.startswith("tcp://"):  # from a Kubernetes Service called inkpaw
        given = None
    command.add_argument(f"--{name}", type=kind, default=given or default, help=text)


def _number(least: int, most: int, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most}")
        return kind(text)

    return number


def _one_of(*choices: str) -> Callable[[str], str]:
    def choice(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"{text} is not one of: {', '.join(choices)}")
        return text

    return choice


def _layers(text: str) -> tuple[int, ...]:
    sizes = [] if text == "none" else [size.strip() for size in text.split(",")]
    if not all(size.isdecimal() and 0 < int(size) <= 16384 for size in sizes):
        raise argparse.ArgumentTypeError(f"{text} is not `none`, or layer sizes up to 16384 such as 256,128")
    return tuple(map(int, sizes))
