"""Write an HTML report on a model: its codebook, votes and examples.

Given images, it adds their vote maps and each detection's evidence. Given a video, it adds how
stable the evidence is from frame to frame.
"""

import argparse
from pathlib import Path

from ism_tracker.cli import streams
from ism_tracker.cli.flags import add_settings
from ism_tracker.settings.detector import VIDEO_OPTIONS, DetectorSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="A file made by teach.")
    parser.add_argument(
        "inputs", nargs="*", metavar="INPUT", help="Images, or a video, sequence, bag or camera."
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="HTML", help="The file to write. Default: MODEL.html."
    )
    streams.add_reading_options(parser)
    streams.add_config(parser)
    add_settings(parser, DetectorSettings, "detection", VIDEO_OPTIONS)


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker.api.inspecting import inspect_model
    from ism_tracker.api.model import Model
    from ism_tracker.io.outputs import atomic_text, refuse_overwrite

    settings = streams.chosen_settings(arguments, {"detector": DetectorSettings})["detector"]
    output = arguments.output or Path(f"{arguments.model}.html")
    model = Model.load(arguments.model)
    refuse_overwrite([output], [arguments.model, arguments.config])
    source = streams.open_input(arguments, [output]) if arguments.inputs else None
    video = source is not None and source.is_video
    frames = () if source is None else streams.frames_of(source, quiet=not video)
    with atomic_text(output, "report") as file:
        file.write(
            inspect_model(model, frames, video=video, title=arguments.model.name, **settings)
        )
    print(f"Wrote {output}")
