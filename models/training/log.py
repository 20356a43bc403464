"""TensorBoard's log. Its own writer has a thread, which prints a traceback if the disk is full."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from ...core.arrays import RGB
from ...core.files import make_folder
from ...core.image import encode_png

LOG_FOLDER = "tensorboard"


class Log:
    """One sitting's events. TensorBoard passes over a last one that a kill has cut short."""

    def __init__(self, run: Path, first_step: int) -> None:
        self._path = run / LOG_FOLDER / f"events.out.tfevents.{time.time_ns()}"
        make_folder(self._path.parent)
        self._add(file_version="brain.Event:2")
        # This hides what a killed run drew after its last save.
        self._add(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add_numbers(self, step: int, numbers: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=number) for tag, number in numbers.items()]
        self._add(step=step, summary=Summary(value=values))

    def add_picture(self, step: int, tag: str, picture: RGB) -> None:
        height, width = picture.shape[:2]
        image = Summary.Image(height=height, width=width, encoded_image_string=encode_png(picture))
        self._add(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def _add(self, **fields: Any) -> None:
        try:
            with self._path.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
        except OSError as error:
            error.filename = str(self._path)
            raise
