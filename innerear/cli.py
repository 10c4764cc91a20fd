"""The `innerear` command. Each command imports what it needs, so that `--help` is quick."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import __version__
from .catalogue.malformations import MALFORMATIONS, Malformation
from .core.errors import InputError, explain_out_of_memory
from .core.progress import print_progress
from .core.startup import tune_process
from .simulate import AGES, FIELDS, PROTOCOLS


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(_parser(), arguments)


def run_command(parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> int:
    """Calls the chosen subparser's `command` with the other options, and returns the exit status."""
    options = vars(parser.parse_args(arguments))
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it could not print every path
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with explain_out_of_memory():
            return options.pop("command")(**options) or 0
    except InputError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto", help="auto prefers CUDA")


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def positive_number(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _fraction(text: str) -> float:
    if not re.fullmatch(r"0?\.\d+|0|1(\.0*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="innerear", description="Finds both inner ears in a head CT and flags congenital malformations."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, **defaults: Any) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(**defaults)
        subparser.add_argument("-o", "--out", type=Path, required=True, help="the folder to write")
        subparser.add_argument("--seed", type=whole_number, default=0, metavar="N", help="default: 0")
        subparser.add_argument("--overwrite", action="store_true", help="replace earlier output; corrections stay")
        return subparser

    analyze = command("analyze", "locate and score both ears", command=_analyze)
    roi = command("roi", "locate and crop both ears, without scoring", command=_analyze, score=False)
    for single in (analyze, roi):
        single.add_argument("scan", metavar="SCAN", help="NRRD, NIfTI or MetaImage; a DICOM folder, file or zip")
        single.add_argument("--side", choices=["right", "left"], help="only this ear")
        single.add_argument("--series", type=int, metavar="N", help="DICOM series number; default: the best per ear")
        single.add_argument("--landmarks", metavar="FILE", help="head landmarks (.mrk.json, .fcsv) instead of a search")
    analyze.add_argument("--label", metavar="TEXT", help="heads each page of the report")

    batch = command("batch", "analyse many scans; run it again to do what is left", command=_batch)
    batch.add_argument("inputs", nargs="+", metavar="INPUT", help="scans, folders of scans, or CSV lists")
    where = batch.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=positive_number, default=1, metavar="N", help="worker processes; default: 1")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    batch.add_argument("--roi-only", dest="score", action="store_false", help="stop after the ROIs; verdicts stay")
    batch.add_argument("--folder-names", action="store_true", help="name DICOM studies by folder instead of by code")
    batch.add_argument("--list", dest="only_list", action="store_true", help="only print each scan's case name")

    for scans in (analyze, roi, batch):
        scans.add_argument(
            "--name-map", metavar="MAP", help="for landmarks under other names: roi-paper, or a CSV file"
        )
        scans.add_argument("--model", metavar="DIR", help="a model bundle; default: the shipped one")
        scans.add_argument("--all-crops", action="store_true", help="also write the tight and 80 mm crops")
        add_device_option(scans)

    summary = "write a result as DICOM or STL files"
    export = commands.add_parser("export", help=summary, description=summary)
    export.set_defaults(command=_export)
    export.add_argument("result", metavar="RESULT", help="a result folder")
    export.add_argument("-o", "--out", type=Path, required=True, help="the folder to write")
    export.add_argument("--format", choices=["dicom", "stl"], required=True)
    export.add_argument("--scan", help="for dicom: the series that was analysed, whose patient the files then name")
    export.add_argument("--overwrite", action="store_true", help="replace an earlier export")

    simulate = command("simulate", "write simulated heads with their true landmarks", command=_simulate)
    simulate.add_argument("--count", type=whole_number, default=1, metavar="N", help="default: 1")
    simulate.add_argument("--malformation", choices=MALFORMATIONS, metavar="NAME", help="one of: %(choices)s")
    simulate.add_argument("--severity", type=_fraction, metavar="0..1", help="default: any")
    simulate.add_argument("--side", choices=["right", "left", "both"], default="both", help="of the malformation")
    simulate.add_argument("--age", choices=AGES, help="default: any")
    simulate.add_argument("--protocol", choices=PROTOCOLS, metavar="NAME", help="one of: %(choices)s")
    simulate.add_argument("--field", choices=FIELDS, default="head", help="right and left are one ear; default: head")

    add_device_option(command("demo", "simulate a head with no left cochlea, and analyse it", command=_demo))
    return parser


def _analyze(scan: str | Path, out: Path, **options: Any) -> None:
    from .read_ahead import read_ahead

    with read_ahead(str(scan), options.get("series")) as source:
        from .analysis import analyze
        from .export.summary import summarise

        print(summarise(analyze(source, out, **options)))
    print(f"Written to {out}")


def _batch(inputs: list[str], out: Path, only_list: bool, **options: Any) -> int:
    from .batch.run import list_cases, run_batch
    from .batch.summary_table import TABLE
    from .core.tables import write_table

    if only_list:
        columns = ["case", "scan", "first_dicom_file"]
        cases = list_cases(inputs, out, options["folder_names"])
        rows = ((case, str(scan.path), *scan.dicom[:1]) for case, scan in cases.items())
        write_table(sys.stdout, columns, (dict(zip(columns, row, strict=False)) for row in rows))
        return 0
    outcomes = run_batch(inputs, out, **options)
    failed = [outcome for outcome in outcomes if outcome.failure]
    for outcome in failed:
        print(f"{outcome.case}: {outcome.failure}", file=sys.stderr)
    reused = sum(outcome.reused for outcome in outcomes)
    print(f"{len(outcomes) - len(failed) - reused} analysed, {reused} already done, {len(failed)} failed")
    print(f"Written to {out / TABLE}")
    return 1 if failed else 0


def _export(out: Path, **options: Any) -> None:
    from .export.summary import CARRIES_IDENTITY
    from .exporting import export_result

    print(f"{len(export_result(out=out, **options))} files written to {out}")
    if options["format"] == "dicom":
        print(CARRIES_IDENTITY)


def _simulate(out: Path, count: int, malformation: Malformation | None, side: str, seed: int, **options: Any) -> None:
    from .catalogue.landmarks import SIDES
    from .simulate.cases import write_case

    malformations = {each: malformation for each in SIDES if malformation and side in (each, "both")}
    for done, head in enumerate(range(seed, seed + count)):
        print_progress(f"Simulating head {head}", done / count)
        write_case(out / f"case_{head:04}", head, malformations, **options)
    print(f"Written to {out}")


def _demo(out: Path, seed: int, overwrite: bool, device: str) -> None:
    from .simulate.cases import write_case
    from .storage.result_folder import check_free, check_replaceable, main_files

    check_free(out, overwrite)
    check_replaceable(out, main_files(scored=True))
    print_progress("Simulating a head with a normal right ear and no left cochlea", 0.0)
    write_case(out / "scan", seed, {"left": "cochlear_aplasia"}, overwrite=overwrite)
    _analyze(out / "scan" / "ct.nrrd", out, overwrite=overwrite, device=device)
