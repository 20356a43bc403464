"""What a model is trained on, in terms that can be compared and published."""

import msgspec

from ...core.words import counted

REASONS = {
    "incomplete": "without both I and T",
    "unreadable": "unreadable",
    "mismatched": "with I and T of different shapes",
    "unposed": "panoramic with no pose for the glass",
    "small": "too small",
    "test": "with a scene of its test split",
    "apart": "with a scene that is to be kept apart",
    "validation": "with a validation scene",
}


class StoredShare(msgspec.Struct, frozen=True):
    name: str  # its Hub id, or else the name of its folder
    revision: str | None  # the commit, if it was read from the Hub
    fingerprint: str
    config: str
    train: int
    validation: int
    held_out: bool  # It has no validation split, so those pairs are training scenes.
    left_out: dict[str, int]  # by one of `REASONS`

    def __str__(self) -> str:
        name = f"{self.name}@{self.revision[:7]}" if self.revision else self.name
        notes = [f"{self.validation:,} more held out"] if self.held_out else []
        if lost := [f"{count:,} {REASONS.get(why, why)}" for why, count in self.left_out.items()]:
            notes.append(f"left out: {', '.join(lost)}")
        return f"{counted(self.train, 'pair')} of {name}" + f" ({'; '.join(notes)})" * bool(notes)


class BlendShare(msgspec.Struct, frozen=True):
    recipe: str
    fingerprint: str  # of the photos, recipe, size and seed
    photos: int  # those of the train split
    held_out: int  # those that `synth blend` would put in validation or test
    built_in: bool
    skipped: int  # Those are tiny or unreadable, or show a scene that must not be trained on.

    def __str__(self) -> str:
        photos = counted(self.photos, "built-in photo" if self.built_in else "photo")
        others = {"held out": self.held_out, "left out": self.skipped}
        notes = "; ".join(f"{count:,} more {what}" for what, count in others.items() if count)
        return f"{self.recipe} blends of {photos}" + f" ({notes})" * bool(notes)


class Mix(msgspec.Struct, frozen=True):
    stored: tuple[StoredShare, ...]
    blends: BlendShare | None
    real_share: float  # of the crops; they come from `stored`
    validation: int
    validation_is_real: bool

    def __str__(self) -> str:
        parts = [" and ".join(map(str, self.stored)), str(self.blends or "")]
        shares = self.real_share, 1 - self.real_share
        mix = ", and ".join(
            f"{100 * share:.3g}% {part}" if share < 1 else part
            for part, share in zip([f"crops of {parts[0]}", parts[1]], shares, strict=True)
            if share
        )
        kind = "real pair" if self.validation_is_real else "blend"
        return f"Training on {mix}; validating on {counted(self.validation, kind)}."
