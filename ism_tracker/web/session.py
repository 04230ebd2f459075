"""The one state that all clients see, and the commands that change it."""

import hashlib
import inspect
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ism_tracker.api.gathering import Backlog, Gathering
from ism_tracker.api.teaching_process import TeachingProcess
from ism_tracker.settings.declaration import unknown_name
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Image
from ism_tracker.types.errors import InputError, IsmError, as_number, expect
from ism_tracker.web.backend import Backend, View
from ism_tracker.web.editor import Editor, unique_name
from ism_tracker.web.feed import Feed
from ism_tracker.web.marks import (
    LazyPictures,
    MarkedPicture,
    MarkStore,
    checked_box,
    checked_label,
)

logger = logging.getLogger(__name__)

SILENCE_SECONDS = 3.0
_BLANK_RANGE = 12

Method = TypeVar("Method", bound=Callable[..., None])
_COMMANDS: dict[str, Callable[..., None]] = {}


def _command(method: Method) -> Method:
    """Let clients call a method, by its name and with its keywords."""
    _COMMANDS[method.__name__] = method
    return method


@dataclass
class _Teaching:
    what: str
    doing: str = "Starting"
    done: float = 0.0
    process: TeachingProcess = field(default_factory=TeachingProcess)


class Session:
    """Commands take turns. `state` may be read from any thread, and never waits for them.

    Args:
        folder: for each new model and for the marks; with None, clients can only look.
        source: tells this source's saved marks from those of others.

    Attributes:
        settings: keywords for `teach`.
    """

    def __init__(
        self, backend: Backend, feed: Feed, folder: Path | None = None, source: str = ""
    ) -> None:
        self.backend, self.feed = backend, feed
        self.settings: Mapping[str, Any] = {}
        digest = hashlib.sha256(ascii(source).encode()).hexdigest()[:8]
        self.store = MarkStore(folder.absolute() / f"marks-{digest}") if folder else None
        self.editor: Editor | None = None
        self.gathering: Gathering | None = None
        self._teaching: _Teaching | None = None
        self._clip = ""
        self._notice: dict[str, Any] | None = None
        self._lock = threading.RLock()
        self._open_photo()

    def run(self, name: Any, arguments: Mapping[str, Any]) -> None:
        """Carry out a client's command, or raise an IsmError."""
        if not isinstance(name, str) or name not in _COMMANDS:
            raise InputError("there is no such command")
        if self.store is None:
            raise InputError("this view only shows; 'ism-tracker serve' also teaches")
        try:
            call = inspect.signature(_COMMANDS[name]).bind(self, **arguments)
        except TypeError:
            raise InputError(f"these are not the arguments of {name}") from None
        with self._lock:
            _COMMANDS[name](*call.args)

    def state(self) -> dict[str, Any]:
        """All that the page shows but the video."""
        backend, editor = self.backend, self.editor
        teaching, gathering = self._teaching, self.gathering
        plain = "kind title model labels counts min_score can_undo paused following place"
        return {name: getattr(backend, name) for name in plain.split()} | {
            "has_file": self.model_file() is not None,
            "why": self._why(),
            "editor": editor and editor.state(),
            "marked": len(self.store.all()) if self.store else 0,
            "untaught": len(self._untaught()),
            "notice": self._notice,
            "teaching": teaching
            and {"what": teaching.what, "doing": teaching.doing, "done": round(teaching.done, 2)},
            "gathering": gathering
            and {
                "clip": self._clip,
                "label": gathering.label,
                "lost": gathering.is_following and gathering.box is None,
                "views": list(gathering.views()),
                "variety": gathering.variety(),
            },
        }

    def model_file(self) -> Path | None:
        """That of the model in use, if it has one on this computer."""
        path = Path(self.backend.model)
        return path if path.is_file() else None

    def view_crop(self, number: int) -> Image | None:
        """The object in one of the gathered views."""
        picture = self.gathering.views().get(number) if self.gathering else None
        return boxes.cut_out(picture.image, picture.instances[0].box) if picture else None

    def close(self) -> None:
        """End what still runs."""
        with self._lock:
            self.cancel()
            self._end_gathering()

    @_command
    def hold(self) -> None:
        """Keep the frames from now on, since a client draws on a frame that stands still."""
        if self.gathering is None:
            self.feed.backlog = Backlog()

    @_command
    def release(self) -> None:
        if self.gathering is None:
            self.feed.backlog = None

    @_command
    def gather(self, frame: View, box: Any) -> None:
        """Follow a box from the frame that it was drawn on."""
        self._refuse_if_teaching()
        if self.gathering:
            raise InputError("an object is already being shown; teach it, or cancel")
        box, backlog = checked_box(box, frame.image.shape[1::-1]), self.feed.backlog or Backlog()
        self._clip, self._notice = unique_name(), None
        self.gathering = Gathering(frame.image, box, backlog, self._clip)
        self.feed.backlog = backlog

    @_command
    def name(self, label: Any) -> None:
        self._gathered().label = checked_label(label)

    @_command
    def drop(self, view: Any) -> None:
        expect(view, int, "a view is named by its number")
        self._gathered().drop(view)

    @_command
    def teach(self, label: Any) -> None:
        """Teach from the gathered views. They stay until that has succeeded."""
        self._refuse_if_teaching()
        self.name(label)
        gathering = self._gathered()
        if not gathering.label:
            raise InputError("give the object a name first")
        if not gathering.views():
            raise InputError("no view is left to teach from; show the object, or cancel")
        gathering.stop()
        views = list(gathering.views().values())
        summary = f"Taught “{gathering.label}” from {_counted(len(views), 'view')}."
        arguments = {"data": views, **self.settings}
        self._start(f"Teaching “{gathering.label}”", summary, arguments, self._end_gathering)

    @_command
    def cancel(self) -> None:
        """End the teaching; or if there is none, the gathering."""
        teaching, self._teaching = self._teaching, None
        teaching.process.cancel() if teaching else self._end_gathering()

    @_command
    def correct(self, frame: View) -> None:
        """Open a frame for mending."""
        assert self.store is not None
        self.editor, self._notice = Editor(frame, self.store), None

    @_command
    def mark(self, key: Any, marks: Any, complete: Any) -> None:
        if self.editor is None:
            raise InputError("the picture has been closed meanwhile")
        self.editor.mark(key, marks, complete)

    @_command
    def done(self) -> None:
        """Go back to the video. The marks are kept."""
        if self.backend.kind != "photos":
            self.editor = None

    @_command
    def go_to(self, index: Any) -> None:
        expect(index, int, "a photo is named by its number")
        self.backend.go_to(index)
        self._open_photo()

    @_command
    def teach_marks(self) -> None:
        """Teach from all marks that the model has not learned from."""
        self._refuse_if_teaching()
        store, marked = self.store, self._untaught()
        if not store or not marked:
            raise InputError("nothing has been marked since the last teaching")
        self.done()
        count = _counted(len(marked), "picture")
        self._start(
            f"Learning from {count}",
            f"Learned from {count}.",
            {"data": LazyPictures(marked), **self.settings},
            lambda: store.set_taught(marked, self.backend.model),
        )

    @_command
    def discard_marks(self) -> None:
        """Take out the marks that have not been taught."""
        assert self.store is not None
        self.store.put(*(replace(each, marks=(), complete=False) for each in self._untaught()))
        self.editor = None
        self._open_photo()

    @_command
    def forget(self, label: Any) -> None:
        self._refuse_if_teaching()
        expect(label, str, "a name must be text")
        if label not in self.backend.labels:
            raise unknown_name("label", label, self.backend.labels)
        if len(self.backend.labels) > 1:
            self._start(f"Forgetting “{label}”", f"Forgot “{label}”.", {"forget": [label]})
        else:
            self.backend.use("")
            self._model_changed(f"Forgot “{label}”.")

    @_command
    def undo(self) -> None:
        """Go back one version. The marks that it had learned from can be taught again."""
        self._refuse_if_teaching()
        assert self.store is not None
        undone = self.backend.model
        self.backend.undo()
        self.store.set_taught([it for it in self.store.all() if it.taught == undone != ""], "")
        self._model_changed("Went back to the version before.")

    @_command
    def threshold(self, score: Any) -> None:
        self.backend.set_min_score(as_number(score, "the threshold"))
        self._open_photo()

    @_command
    def follow(self, track: Any) -> None:
        expect(track, int, "a track is named by its ID")
        self.backend.follow(track)

    @_command
    def play(self, how: Any) -> None:
        if how not in ("pause", "resume", "step"):
            raise InputError("a recording can be told to pause, resume or step")
        self.backend.play(how)

    @_command
    def dismiss(self) -> None:
        self._notice = None

    def _gathered(self) -> Gathering:
        if self.gathering is None:
            raise InputError("draw a box around the object first")
        return self.gathering

    def _end_gathering(self) -> None:
        if self.gathering:
            self.gathering.stop()
        self.gathering = self.feed.backlog = None

    def _open_photo(self) -> None:
        if self.backend.kind == "photos" and self.store:
            self.editor = Editor(view, self.store) if (view := self.feed.latest) else None

    def _untaught(self) -> list[MarkedPicture]:
        """Only the model that learned a mark, and the later versions beside it, may know it."""
        model = Path(self.backend.model)
        if self.store is None:
            return []
        is_version = model.parent == self.store.folder.parent and model.name.startswith("taught-")
        return [it for it in self.store.all() if not (is_version and "" < it.taught <= str(model))]

    def _refuse_if_teaching(self) -> None:
        if self._teaching:
            raise InputError("a teaching is under way; wait for it, or cancel it")

    def _start(
        self,
        what: str,
        summary: str,
        arguments: dict[str, Any],
        on_success: Callable[[], None] = lambda: None,
    ) -> None:
        assert self.store is not None
        base, path = self.backend.model, self.store.folder.with_name(f"taught-{unique_name()}.ism")
        self._teaching, self._notice = (teaching := _Teaching(what)), None

        def tell(doing: str, done: float) -> None:
            teaching.doing, teaching.done = doing, done

        def work() -> None:
            try:
                report = teaching.process.run(base, path, arguments, tell)
                with self._lock:
                    if teaching is not self._teaching:
                        return
                    if self.backend.model != base:
                        raise IsmError(f"the model was changed meanwhile; the new one is {path}")
                    self.backend.use(str(path))
                    on_success()
                    logger.info("%s The model is %s", summary, path)
                    self._model_changed(summary, *report.labels, *report.skipped[:3])
            except (IsmError, OSError) as error:
                if teaching is self._teaching:
                    logger.error("%s failed: %s", what, error)
                    self._notice = {"good": False, "text": f"{what} failed.", "lines": [str(error)]}
            finally:
                with self._lock:
                    self._teaching = None if teaching is self._teaching else self._teaching

        threading.Thread(target=work, name="ism_teaching", daemon=True).start()

    def _model_changed(self, text: str, *lines: object) -> None:
        self._notice = {"good": True, "text": text, "lines": list(map(str, lines))}
        self._open_photo()

    def _why(self) -> str:
        """Why the picture shows no box, or there is no picture."""
        backend, view = self.backend, self.feed.latest
        if backend.trouble:
            return backend.trouble
        if view is None:
            return f"Waiting for the first picture from {backend.title}."
        if backend.kind != "photos" and not backend.paused and self.feed.silence > SILENCE_SECONDS:
            return f"No new picture has come from {backend.title} for some seconds."
        if view.tracks or view.followed or self.gathering:
            return ""
        if np.ptp(view.image[::16, ::16], axis=(0, 1)).max() < _BLANK_RANGE:
            return "The picture is blank. Is the lens covered, or the room dark?"
        if not backend.labels:
            return "Nothing is tracked." if backend.kind == "show" else "Nothing is taught yet."
        if 0 < backend.best_score < backend.min_score:
            return (
                f"The best match scores {backend.best_score:.2f}, "
                f"which is below the threshold of {backend.min_score:.2f}."
            )
        small = f" Objects under {backend.min_size:.0f} px are not looked for."
        return "No known object is found." + small * bool(backend.min_size)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
