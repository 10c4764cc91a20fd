"""The `innerear-train` command. Each command imports what it needs, so that `--help` is quick."""

import argparse
import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from innerear.cli import add_device_option, positive_number, run_command, whole_number
from innerear.core.errors import InputError

from .stages import STAGES

EXTRA_MODULES = ("matplotlib", "pydantic", "sklearn", "tabulate")  # what the `train` extra installs
PRESETS = ("fine-tune", "quick", "shipped", "reference")


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(_parser(), arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="innerear-train", description="Trains and measures InnerEar's models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, function: str, **defaults: Any) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=partial(_call, function), **defaults)
        add_device_option(subparser)
        return subparser

    def add_inputs(subparser: argparse.ArgumentParser, data: str, required: bool = False) -> None:
        option, cores = subparser.add_argument, min(os.cpu_count() or 1, 8)
        option("--data", type=Path, required=required, metavar="DIR", help=data)
        option(
            "--model", type=Path, metavar="DIR", help="the bundle to start from or measure; default: the shipped one"
        )
        option("--jobs", type=positive_number, default=cores, metavar="N", help="processes; default: %(default)s")

    def add_output(subparser: argparse.ArgumentParser, what: str) -> None:
        subparser.add_argument("-o", "--out", type=Path, required=True, help=f"the {what}'s folder")
        subparser.add_argument("--overwrite", action="store_true", help=f"replace an earlier {what}")

    def add_config(subparser: argparse.ArgumentParser) -> None:
        subparser.add_argument("--config", type=Path, metavar="TOML", help="changed settings, and own landmark sets")

    check = command("check", "name the doubtful labels in a folder of training cases", "run.check")
    add_inputs(check, "the folder of training cases", required=True)
    add_config(check)

    summaries = {"all": "train every model into a new bundle"} | {each.name: f"train {each.trains}" for each in STAGES}
    for name, summary in summaries.items():
        stage = command(name, summary, "run.train", stage=name)
        add_inputs(stage, "the folder of training cases")
        add_output(stage, "new bundle")
        add_config(stage)
        option = stage.add_argument
        option(
            "--preset", choices=PRESETS, default=PRESETS[0], help="default: %(default)s; the others start from scratch"
        )
        option("--work", type=Path, metavar="DIR", help="for checkpoints, curves and the comparison; default: OUT-work")
        if name == "all":
            names = [each.name for each in STAGES]
            option("--only", nargs="+", choices=names, metavar="STAGE", help="train these stages and keep the others")

    calibrate = command(
        "calibrate", "set a site's normal range from its normal scans", "calibration.site.calibrate_site"
    )
    add_inputs(calibrate, "a folder of normal scans or of training cases, or a CSV list", required=True)
    add_output(calibrate, "new bundle")
    add_config(calibrate)
    calibrate.add_argument(
        "--batch", type=Path, metavar="DIR", help="these scans' results, whose corrections then count"
    )

    benchmark = command("benchmark", "time each stage, front and trainer on this machine", "benchmark.run.benchmark")
    option = benchmark.add_argument
    option("--scans", nargs="*", choices=["ear", "head", "large"], help="only these sizes; large needs 4 GB of memory")
    option("--repeats", type=positive_number, default=3, metavar="N", help="runs behind each median; default: 3")
    option("--no-trainers", dest="trainers", action="store_false", help="time only the analysis")

    evaluate = command("evaluate", "measure a bundle on labelled and simulated cases", "evaluation.run.evaluate")
    add_inputs(evaluate, "the folder of labelled cases")
    add_output(evaluate, "evaluation")
    option = evaluate.add_argument
    option("--batch", type=Path, metavar="DIR", help="a finished batch to measure, in place of --data")
    option("--labels", type=Path, metavar="CSV", help="columns case, label; and side, patient, split if wanted")
    option("--split", metavar="NAME", help="only the cases that --labels puts in this split")
    option("--held-out", type=Path, metavar="WORK", help="score training patients with this work folder's folds")
    option("--altered", action="store_true", help="also put malformations into the normal ears that have an outline")
    option("--rotations", metavar="CASE", help="also turn this case through the grid of 294 rotations")
    option("--shapes", action="store_true", help="also render the data folder's real labyrinths and bones as CT")
    option(
        "--seeds", type=whole_number, default=0, metavar="N", help="also each normal head under N seeds, and degraded"
    )
    option("--heads", type=whole_number, default=0, metavar="N", help="also N simulated heads, and N / 10 slabs")
    option("--ears", type=whole_number, default=0, metavar="N", help="also N simulated ears of each kind")
    option("--export-runs", action="store_true", help="save each run's positions and Q-values")
    return parser


def _call(function: str, **options: Any) -> None:
    module, _, name = function.rpartition(".")
    try:
        command = getattr(import_module(f".{module}", __package__), name)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in EXTRA_MODULES:
            raise
        raise InputError(
            'This needs the training libraries. In InnerEar\'s folder, run: pip install ".[train]"'
        ) from error
    command(**options)
