"""The commands and their options. It imports nothing heavy, so that --help is instant."""

import os
from argparse import SUPPRESS, ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from inkpaw import __version__
from inkpaw.cli import values
from inkpaw.machine import DEVICES, backbone_folder

DATA = "labelled images: a folder, table, parquet file or archive, `mnist` or `oxford-pets`"
NUMBERS = "images of whole numbers, labelled by a table or by each name up to its first _ (2048_7.jpg)"
SHARE = values.number(0, 1, float)
PORT = values.number(0, 65535)


class Command(NamedTuple):
    text: str
    add_options: Callable[[ArgumentParser], None]
    examples: list[str]


def parser() -> ArgumentParser:
    firsts = [command.examples[0] for command in COMMANDS.values()]
    root = ArgumentParser("inkpaw", **_texts("Train small image classifiers and serve them.", firsts))
    root.add_argument("--version", action="version", version=f"inkpaw {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        own = commands.add_parser(name, help=command.text, **_texts(command.text, command.examples))
        _setting(own, "models", "models", Path, "the folder of trained models (default: ./models)")
        _setting(own, "backbone-dir", backbone_folder(), Path, "default: ~/.cache/inkpaw/backbones")
        command.add_options(own)
    return root


def _serve(serve: ArgumentParser) -> None:
    _setting(serve, "host", "127.0.0.1", str, "the address to bind (default: 127.0.0.1)")
    _setting(serve, "port", 8000, PORT, "default: 8000; 0 takes any free port")
    _setting(serve, "grpc-port", None, PORT, "also serve the Open Inference Protocol over gRPC, on this port")
    _setting(serve, "workers", None, values.number(1, 256), "default: one for each usable CPU, at most 8")
    _setting(serve, "device", "auto", values.one_of(*DEVICES), "auto (the default), cpu or cuda")
    _setting(serve, "api-key-file", None, Path, "demand one of the keys in this file, one to a line")
    _setting(serve, "log-format", "text", values.one_of("text", "json"), "json adds a line for each request")
    _setting(
        serve, "drain-seconds", 1, values.number(0, 3600), "how long to serve on, unready, after SIGTERM"
    )
    _setting(
        serve, "queue-size", 256, values.number(1, 100_000), "photos that a worker holds before it sheds"
    )
    _setting(serve, "root-path", "", values.prefix, "the prefix under which a proxy serves this, such as /ml")
    _repeatable(serve, "--only", "NAME", "serve only this model")
    _repeatable(serve, "--cors-origin", "URL", "let this site's pages call")


def _study(study: ArgumentParser) -> None:
    study.add_argument("name", metavar="NAME")
    _repeatable(study, "--data", "PATH", DATA)
    _classes(study)
    study.add_argument("--features", choices=["pixels", "strokes", "photo"], help="default: what suits")
    study.add_argument("--epochs", type=values.number(1, 100_000), metavar="N", help="passes over the images")
    seeds = values.number(0, 2**32 - 1)
    study.add_argument(
        "--seed", type=seeds, default=0, metavar="N", help="the same seed gives the same model"
    )
    _reports(study)
    _scheduler(study)


def _train(train: ArgumentParser) -> None:
    _study(train)
    _repeatable(train, "--numbers", "PATH", NUMBERS)
    _repeatable(train, "--other", "PATH", "images that it must decline")
    _repeatable(train, "--credit", "TEXT", "who made the data, for the manifest")
    train.add_argument(
        "--hidden", type=values.layers, metavar="256,128|none", help="the hidden layers' sizes"
    )
    train.add_argument("--activation", choices=["relu", "tanh", "logistic"], default="relu")
    train.add_argument(
        "--backbones",
        type=values.words,
        default=[],
        metavar="mobilenet-160,dinov2-224",
        help="the stages of a photo model (default: the cheapest chain that is as good as the best)",
    )
    _promote(train)


def _evaluate(evaluate: ArgumentParser) -> None:
    evaluate.add_argument("name", metavar="NAME")
    scored_on = evaluate.add_mutually_exclusive_group(required=True)
    _repeatable(scored_on, "--data", "PATH", DATA)
    _repeatable(scored_on, "--numbers", "PATH", NUMBERS)
    _classes(evaluate)
    _version(evaluate)
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    _reports(evaluate)
    _scheduler(evaluate)


def _predict(predict: ArgumentParser) -> None:
    predict.add_argument("--model", metavar="NAME", help="default: digits for ink, pets for photos")
    predict.add_argument("--sort-into", type=Path, metavar="DIR", help="copy each image into DIR/LABEL")
    _on_files(predict)


def _read(read: ArgumentParser) -> None:
    read.add_argument("--model", default="digits", metavar="NAME", help="default: digits")
    _on_files(read)


def _models(models: ArgumentParser) -> None:
    actions = models.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, text: str, *positionals: str) -> ArgumentParser:
        own = actions.add_parser(name, help=text, description=text)
        for option in ("--models", "--backbone-dir"):  # before the action or after it
            own.add_argument(option, type=Path, default=SUPPRESS, metavar="DIR")
        for each in positionals:
            own.add_argument(each, metavar=each.upper(), type=Path if each == "file" else str)
        return own

    action("list", "Show every version.")
    action("pull", "Download the backbones that the current versions need.")
    action("promote", "Make a version current.", "name", "version")
    action("rollback", "Go back to the version that was current before.", "name")
    action("remove", "Delete a version. Its number is not used again.", "name", "version")
    trial = action("try", "Let a version shadow the traffic, or take a share of it.", "name", "version")
    trial.add_argument("--share", type=SHARE, default=0, help="0 to 1; without it, shadow")
    action("untry", "End a trial.", "name")
    _import(action("import", "Add an ONNX image classifier that was made elsewhere.", "name", "file"))
    _version(action("export", "Write a version as one ONNX file that needs nothing else.", "name", "file"))


def _import(options: ArgumentParser) -> None:
    channels: dict[str, Any] = {"type": values.channel_numbers, "metavar": "R,G,B"}
    options.add_argument("--labels", type=Path, required=True, metavar="FILE", help="one name on each line")
    options.add_argument("--mean", **channels, help="taken from pixels that run from 0 to 1")
    options.add_argument("--std", **channels, help="what they are then divided by; 1/255 gives 0 to 255")
    options.add_argument("--size", type=values.size, metavar="WxH", help="if it takes any (default: 224)")
    _repeatable(options, "--data", "PATH", f"score it on {DATA}")
    _classes(options)
    _promote(options)


# Options that several commands have


def _on_files(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    command.add_argument("--format", choices=["table", "jsonl", "csv"], default="table")
    command.add_argument(
        "--min-confidence", type=SHARE, metavar="X", help="in place of the model's own limit"
    )
    _version(command)
    _scheduler(command)


def _classes(command: ArgumentParser) -> None:
    command.add_argument("--classes", choices=["outer", "inner"], help="which level of folders names them")


def _version(command: ArgumentParser) -> None:
    command.add_argument("--version", metavar="V", help="default: the current one")


def _reports(command: ArgumentParser) -> None:
    command.add_argument("--reports", type=Path, default="reports", metavar="DIR", help="default: ./reports")


def _scheduler(command: ArgumentParser) -> None:
    command.add_argument("--scheduler", metavar="ADDRESS", help="read the images on this Dask cluster")


def _promote(command: ArgumentParser) -> None:
    command.add_argument("--promote", action="store_true", help="make it current even if it scores worse")


def _repeatable(command: Any, option: str, metavar: str, text: str) -> None:
    command.add_argument(option, action="append", default=[], metavar=metavar, help=f"{text}; repeatable")


def _setting(
    command: ArgumentParser, name: str, default: object, kind: Callable[[str], Any], text: str
) -> None:
    """An option that falls back on its INKPAW_* variable, which argparse then checks in the same way."""
    given = os.environ.get(f"INKPAW_{name.upper().replace('-', '_')}")
    if kind is PORT and given and given.startswith("tcp://"):  # from a Kubernetes Service called inkpaw
        given = None
    command.add_argument(f"--{name}", type=kind, default=given or default, help=text)


def _texts(text: str, examples: list[str]) -> dict[str, Any]:
    epilog = "examples:\n" + "\n".join(f"  inkpaw {example}" for example in examples)
    return {"description": text, "epilog": epilog, "formatter_class": RawDescriptionHelpFormatter}


COMMANDS = {
    "serve": Command(
        "Run the service. Each option is also an INKPAW_* variable.",
        _serve,
        ["serve", "serve --host 0.0.0.0 --only digits --api-key-file keys.txt"],
    ),
    "train": Command(
        "Train a model and publish it as a new version.",
        _train,
        ["train birds --data birds.zip", "train digits --data mnist --features pixels --hidden 256,128"],
    ),
    "evaluate": Command(
        "Score a version of a model on labelled images.",
        _evaluate,
        ["evaluate digits --data mnist", "evaluate birds --version 2 --data labels.csv --json"],
    ),
    "predict": Command(
        "Classify files and folders without a server.",
        _predict,
        ["predict seven.png", "predict ~/Pictures --model pets --sort-into sorted"],
    ),
    "read": Command(
        "Read the numbers in images and PDFs without a server.",
        _read,
        ["read marks.jpg", "read scans/ forms.pdf --format csv"],
    ),
    "study": Command(
        "Compare networks and amounts of training data.", _study, ["study digits --features pixels"]
    ),
    "models": Command(
        "List versions, choose between them, import or export one, or fetch backbones.",
        _models,
        [
            "models list",
            "models promote digits 2",
            "models try digits 3 --share 0.1",
            "models import flowers net.onnx --labels labels.txt --mean 0.5 --std 0.5 --data flowers/",
        ],
    ),
}
