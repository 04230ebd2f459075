"""Accuracy and confusion matrix of a model's recogniser, on labelled images.

Each crop or marked object is one question. For a background, or a label that the model was not
taught, the right answer is "none of these".
"""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ism_tracker.cli import streams
from ism_tracker.cli.flags import add_settings
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.evaluation.recognition import Confusion

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="Anything that teach reads.")
    parser.add_argument("--model", type=Path, required=True, help="A file made by teach.")
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="NAME",
        help="Ask only about this label, or name objects that the data does not.",
    )
    parser.add_argument("--out", type=Path, metavar="PICTURE", help="Draw the confusion matrix.")
    streams.add_config(parser)
    add_settings(parser, RecognizerSettings, "recognition")


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker.api.recognizer import Recognizer
    from ism_tracker.evaluation.recognition import Confusion, questions
    from ism_tracker.io.datasets import read_dataset
    from ism_tracker.io.images import is_image, write_image
    from ism_tracker.io.outputs import check_output, refuse_overwrite
    from ism_tracker.parallel import in_processes

    if arguments.out and not is_image(arguments.out):
        raise InputError(f"--out must name a picture, such as confusion.png, not {arguments.out}")
    settings = streams.chosen_settings(arguments, {"recognition": RecognizerSettings})
    recognizer = Recognizer.load(arguments.model, **settings["recognition"])
    dataset = read_dataset(arguments.data, arguments.label, held_out=True)
    refuse_overwrite([arguments.out], [*dataset.files, arguments.model, arguments.config])
    if arguments.out:
        check_output(arguments.out, "picture")
    for note in dataset.notes:
        logger.info("%s", note)
    if untaught := sorted(set(dataset.labels) - set(recognizer.model.labels)):
        logger.info("Not taught, so counted as none of these: %s", ", ".join(untaught))
    confusion = Confusion(recognizer.model.labels)
    pictures = streams.with_progress(dataset.pictures(), len(dataset), "image")
    asked = (each for picture in pictures for each in questions(picture, not arguments.label))
    for question, answer in in_processes(lambda it: recognizer.recognize(it.image, it.box), asked):
        confusion.add(question.label, answer.label)
    if not confusion.counts.any():
        raise InputError("none of the labelled images could be read")
    _print_matrix(confusion)
    if arguments.out:
        from ism_tracker.drawing.confusion import draw_confusion

        write_image(arguments.out, draw_confusion(confusion))


def _print_matrix(confusion: "Confusion") -> None:
    table = [["truth \\ answer", *confusion.names, "right"]]
    for row in confusion.rows:
        share = f"{confusion.shares[row, row]:.1%}"
        table.append([confusion.names[row], *map(str, confusion.counts[row]), share])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for name, *cells in table:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="  ")
    print(f"Accuracy: {100 * confusion.accuracy:.1f}. Answers: {confusion.counts.sum()}.")
