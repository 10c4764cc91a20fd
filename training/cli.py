"""The `innerear-train` command."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from innerear.cli import add_device_option, run_command, whole_number

STAGES = {
    "head": "train the head agents",
    "ear": "train the ear agents",
    "autoencoder": "train the autoencoder",
    "calibrate": "learn the shape models and the normal range, and write the bundle",
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="innerear-train", description="Trains and measures InnerEar's models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.add_argument(
            "--data",
            type=Path,
            default=os.environ.get("INNEREAR_DATA"),
            required="INNEREAR_DATA" not in os.environ,
            metavar="DIR",
            help="the folder that holds heads/; default: $INNEREAR_DATA",
        )
        add_device_option(subparser)
        return subparser

    for name, summary in {"all": "run every stage that is not finished, and write the bundle", **STAGES}.items():
        stage = command(name, summary)
        stage.set_defaults(command=_build, stages=list(STAGES) if name == "all" else [name], out=None)
        stage.add_argument("--work", type=Path, default="runs", metavar="DIR", help="for checkpoints; default: runs")
        if name in ("all", "calibrate"):
            stage.add_argument("-o", "--out", type=Path, required=True, help="the bundle's folder")
            stage.add_argument("--overwrite", action="store_true", help="replace a bundle that is there")

    evaluate = command("evaluate", "measure a bundle on the real heads and on unseen simulated ones")
    evaluate.set_defaults(command=_evaluate)
    evaluate.add_argument("--model", type=Path, metavar="DIR", help="a model bundle; default: the shipped one")
    evaluate.add_argument("--simulated", type=whole_number, default=30, metavar="N", help="heads; default: 30")
    return run_command(parser, arguments)


def _build(stages: list[str], data: Path, work: Path, out: Path | None, device: str, overwrite: bool = False) -> None:
    from innerear.models.bundle import MANIFEST, TENSORS
    from innerear.results.folder import check_free
    from innerear.tensors import choose_device

    from .build import Build
    from .real_heads import head_folder
    from .recipe import SHIPPED

    for name in SHIPPED.head.training.real:
        head_folder(data, name)
    if out:
        check_free(out, overwrite, [TENSORS, MANIFEST])
    build = Build(SHIPPED, data, work, choose_device(device))
    for name, train in {"head": build.head, "ear": build.ear, "autoencoder": build.autoencoder}.items():
        if name in stages:
            train()
    if out:
        build.calibrate(out)
        print(f"Written to {out}")


def _evaluate(data: Path, model: Path | None, simulated: int, device: str) -> None:
    from functools import partial

    from innerear import analyze

    from .evaluate import report_real, report_simulated

    analyse = partial(analyze, model=model, device=device, progress=None)
    report_real(analyse, data)
    if simulated:
        report_simulated(analyse, simulated)
