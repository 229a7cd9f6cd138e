"""An explorer of scenarios, with a box for a file's name and a Save button."""

from collections.abc import Callable, Mapping
from pathlib import Path

import ipywidgets as w

from ..basics.errors import InputError
from ..read.files import PathLike, as_path
from ..scenario.scenario import Scenario
from .controls import Control
from .drafts import OTHER_CHIPS, Draft
from .live import Explorer
from .saving import WouldOverwriteError

_MERGE, _OVERWRITE, _CANCEL = "Keep both changes", "Overwrite", "Cancel"


class SavableExplorer(Explorer):
    """`.scenario` is the one on show, and `.file_name` the box that says where Save puts it."""

    draft: Draft  # of the scenario on show

    def __init__(
        self, controls: Mapping[str, Control], sheet: tuple[str, Callable[[], str]] | None = None
    ) -> None:
        self.file_name = w.Text(self.draft.file.name, placeholder="scenario.toml", tooltip="The file to save")
        self.file_name.observe(lambda _: self._offer(), "value")
        actions: dict[str, Callable[[], None]] = {
            "Save": self._pressed,
            _MERGE: lambda: self._pressed(merge=True),
            _OVERWRITE: lambda: self._pressed(overwrite=True),
            _CANCEL: lambda: self._offer("Nothing was saved."),
        }
        buttons = [w.Button(description=words) for words in actions]
        for button in buttons:
            button.on_click(lambda pressed: actions[pressed.description]())
        super().__init__(controls, self.draft.changes, [self.file_name, *buttons], sheet)
        self._offer()

    @property
    def scenario(self) -> Scenario:
        return self.draft.scenario

    def save(self, path: PathLike | None = None, *, overwrite: bool = False, merge: bool = False) -> Path:
        """What the Save button does: write the scenario on show to `path`, or to the file in the box.

        It refuses to save over another file, or to undo a change that was made to its own since it was read.
        `overwrite` saves all the same. `merge` takes in the file's changes first; where both changed
        one field, the explorer's value wins.
        """
        if overwrite and merge:
            raise InputError("give overwrite or merge, not both")
        name = self.file_name.value.strip() if path is None else as_path(path)
        with self._lock:
            try:
                words = self.draft.save(name, overwrite, merge)
            except OSError as error:
                raise InputError(f"{name}: {error.strerror}") from None
            if merge:
                self.follow_draft()
                self._update()
            self._note = words + self.note_on_saving()
            self._offer(self._note)
        return as_path(name)

    def follow_draft(self) -> None:
        """Make every control show the draft, which has changed under them."""
        raise NotImplementedError

    @property
    def labels(self) -> dict[str, str]:
        labels = super().labels
        return labels | {name.removesuffix(OTHER_CHIPS): label for name, label in labels.items()}

    def note_on_saving(self) -> str:
        return ""

    def _pressed(self, overwrite: bool = False, merge: bool = False) -> None:
        try:
            self.save(overwrite=overwrite, merge=merge)
        except WouldOverwriteError as error:
            choices = (_MERGE, _OVERWRITE, _CANCEL) if error.can_merge else (_OVERWRITE, _CANCEL)
            self._offer(f"Not saved yet. {error}", choices)
        except InputError as error:
            words = self.in_screen_words(error)
            self._offer("Not saved. " + ("First mend the input below." if words == self._error else words))

    def _offer(self, words: str | None = None, choices: tuple[str, ...] = ("Save",)) -> None:
        if words is not None or self.buttons["Save"].layout.display == "none":
            self.say(words or "")
        for name in ("Save", _MERGE, _OVERWRITE, _CANCEL):
            self.buttons[name].layout.display = None if name in choices else "none"

    def _moved(self, name: str, value: object) -> None:
        # An answer to a question would now be about other inputs.
        if not self._following:
            self._offer()
        super()._moved(name, value)
