"""From measures to findings. Every threshold is in `Limits`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .geometry import mean_shift_px
from .header import Settings
from .measure import Measures
from .report import Code, Finding, Severity
from .words import MAX_SHIFT_PERCENT, Backing, Role

I, B, T = Role  # noqa: E741


@dataclass(frozen=True)
class Limits:
    shift_percent: float = MAX_SHIFT_PERCENT  # of the long side
    settings_ev: float = 0.2  # under the third of a stop that cameras step by
    gain_ev: tuple[float, float] = (-0.6, 0.42)  # lopsided, since the glass dims the scene
    tint_ev: float = 0.3
    lift_ev: float = -0.03
    softness: float = 0.5
    smear_px: float = 1.4
    motion_percent: float = 0.35  # of the frame
    reflection_levels: float = 3.5
    clipped_percent: tuple[float, float] = (2, 40)  # a warning, and an error
    blank: float = 0.1  # texture
    unrelated: float = 0.3  # likeness
    unrelated_reflection: float = 0.13
    related: float = 0.45
    alike: float = 0.8
    copy: float = 0.005  # the distance between two samples' fingerprints
    near_copy: float = 0.03


@dataclass(frozen=True)
class Judge:
    measures: Measures
    settings: Mapping[Role, Settings]
    backing: Backing | None
    limits: Limits

    def findings(self) -> list[Finding]:
        """A fault that throws the later measures off is reported in their place."""
        content = [*self._files()]
        spoilt = {finding.role for finding in content}
        if T not in spoilt:
            upset = [*self._roles(with_b=B not in spoilt)] or [*self._sharpness()]
            if self.measures.matrix is not None or not upset:
                content += self._alignment()
            content += upset or [*self._light(), *(self._backing() if B not in spoilt else ())]
        if not any(finding.severity == "error" for finding in content):
            content += self._reflection()
        found = {(f.code, f.role) for f in content}
        settings = [f for f in self._settings() if (f.code, f.role) not in found]
        return [*content, *settings, *self._clipping()]

    @property
    def _drifted(self) -> bool:
        low, high = self.limits.gain_ev
        return not low <= (self.measures.gain_ev or 0) <= high

    def _files(self) -> Iterator[Finding]:
        for role, earlier in self.measures.copies.items():
            message = f"{role.letter} is the same picture as {earlier.letter}. Shoot it anew."
            yield Finding(Code.DUPLICATE, "error", message, role)
        for role, size in self.measures.other_sizes.items():
            message = "{} is {}×{} px but I is {}×{}. ".format(
                role.letter, *size, *self.measures.size
            )
            advice = "Keep one lens, size and file type for the whole triplet."
            yield Finding(Code.SIZE_MISMATCH, "error", message + advice, role)

    def _roles(self, with_b: bool) -> Iterator[Finding]:
        m, limits = self.measures, self.limits
        i_b, i_t, b_t = (m.likeness.get(pair) for pair in ((I, B), (I, T), (B, T)))
        if with_b and i_b is not None and i_t is not None and b_t is not None:
            if b_t > max(limits.related, i_t + limits.unrelated) and i_t < limits.related:
                yield _swapped(I, B, "B shows the scene and I does not")
                return
            # A busy reflection over a plain scene also has this look, but there T fits I, and it is
            # the brighter of the two unless B is a mirror's.
            outshines = m.brightness[B] > m.brightness[T] and self.backing == Backing.BLACK
            suspect = i_b > i_t + limits.unrelated and (m.b_and_t_add_up or 0) > limits.unrelated
            if suspect and (outshines or m.matrix is None or self._drifted):
                yield _swapped(B, T, "B shows more of I than T does")
                return
        if m.reflection_levels is not None and m.reflection_levels < limits.reflection_levels:
            message = (
                "I has no reflection that T lacks. Take the glass away for T, or turn it towards "
                "something brighter and retake the triplet."
            )
            yield Finding(Code.NO_REFLECTION, "error", message, T)
        elif (m.lift_ev or 0) < limits.lift_ev and not any(self._sharpness()):
            yield _swapped(I, T, "The reflection is in T and not in I")

    def _sharpness(self) -> Iterator[Finding]:
        for role in (I, T):
            if self.measures.softness.get(role, 0) > self.limits.softness:
                yield _blurred(role, f"than {(T if role is I else I).letter}")

    def _alignment(self) -> Iterator[Finding]:
        m, limits = self.measures, self.limits
        if m.matrix is not None:
            shift_px = mean_shift_px(m.matrix, m.size)
            limit_px = limits.shift_percent / 100 * max(m.size)
            if shift_px > limit_px:
                message = f"Camera moved {shift_px:.1f} px between I and T (limit {limit_px:.1f}). "
                yield Finding(Code.MISALIGNED, "error", message + _STEADY, T)
        elif (I, T) in m.likeness:
            apart = m.likeness[I, T] < limits.unrelated
            if apart and m.same_scene:
                message = "Camera moved, turned or zoomed a long way between I and T. "
                yield Finding(Code.MISALIGNED, "error", message + _STEADY, T)
            elif apart and min(m.texture[I], m.texture[T]) > limits.blank:
                message = "I and T show different scenes. Retake the triplet."
                yield Finding(Code.DIFFERENT_SCENE, "error", message, T)
            else:
                yield _unmeasurable("whether the camera moved")

    def _light(self) -> Iterator[Finding]:
        m, limits = self.measures, self.limits
        if m.matrix is None:
            return
        if m.gain_ev is None or m.motion is None:
            yield _unmeasurable("whether the light changed")
            return
        if self._drifted:
            message = (
                f"The scene is {abs(m.gain_ev):.1f} EV {'darker' if m.gain_ev > 0 else 'brighter'} "
                "in T than in I. Lock the exposure, wait for steady light, and retake T."
            )
            yield Finding(Code.EXPOSURE_DRIFT, "error", message, T)
        if m.tint_ev is None:
            message = "The reflection hides whether the colours shifted between I and T."
            yield Finding(Code.UNMEASURABLE, "warning", message, T)
        elif m.tint_ev > limits.tint_ev:
            message = (
                f"The colours shifted by {m.tint_ev:.1f} EV between I and T. "
                "Lock the white balance, then retake the triplet."
            )
            yield Finding(Code.COLOUR_DRIFT, "error", message, T)
        if 100 * m.motion > limits.motion_percent:
            message = (
                "Something moved between I and T, or the light on it changed. "
                "Wait until the scene is still, then retake the triplet."
            )
            yield Finding(Code.MOTION, "error", message, T, m.motion_outlines)

    def _backing(self) -> Iterator[Finding]:
        m, limits = self.measures, self.limits
        # Until there is a T to look for in B, a B that repeats I gives it away.
        shows_scene = (
            m.likeness[B, T] > limits.related
            if (B, T) in m.likeness
            else m.likeness.get((I, B), 0) > limits.alike
        )
        if shows_scene:
            message = (
                "The scene shows through in B. Cover the whole glass from behind, and retake B."
            )
            yield Finding(Code.BACKING_MISSING, "error", message, B)

    def _reflection(self) -> Iterator[Finding]:
        """Compare B with I − T, which is the reflection only where nothing else differs."""
        m, limits = self.measures, self.limits
        if self.backing == Backing.BLACK and (m.b_smear_px or 0) > limits.smear_px:
            yield _blurred(B, "than the reflection in I")
        elif (
            m.b_is_the_reflection is not None
            and m.b_is_the_reflection < limits.unrelated_reflection
            and m.texture[B] > 2 * limits.blank
            and (m.reflection_levels or 0) > 5 * limits.reflection_levels
        ):
            message = "B does not show the reflection that is in I. Retake the triplet."
            # A mirror that leans shows another part of the room, which is only a pity.
            severity: Severity = "error" if self.backing == Backing.BLACK else "warning"
            yield Finding(Code.DIFFERENT_SCENE, severity, message, B)

    def _settings(self) -> Iterator[Finding]:
        for role, settings in self.settings.items():
            ev = settings.brighter_than_ev(self.settings[I])
            # A mirror is far brighter than glass, so its shot is rightly given less light.
            may_be_mirror = role is B and self.backing != Backing.BLACK
            if ev and abs(ev) > self.limits.settings_ev and not (may_be_mirror and self.backing):
                message = (
                    f"The camera exposed {role.letter} {abs(ev):.1f} EV "
                    f"{'more' if ev > 0 else 'less'} than I. "
                    "Lock shutter, aperture and ISO, then retake it."
                )
                severity: Severity = "warning" if may_be_mirror else "error"
                yield Finding(Code.EXPOSURE_DRIFT, severity, message, role)

    def _clipping(self) -> Iterator[Finding]:
        some, most = self.limits.clipped_percent
        for role, share in self.measures.clipped.items():
            mirror = role is B and self.backing != Backing.BLACK
            if 100 * share > (most if mirror else some):
                message = f"{share:.0%} of {role.letter} is blown out. Less exposure would keep it."
                severity: Severity = "error" if 100 * share > most and not mirror else "warning"
                yield Finding(Code.CLIPPED, severity, message, role)


_STEADY = "Steady the tripod, then retake the triplet."


def _swapped(a: Role, b: Role, evidence: str) -> Finding:
    message = f"{evidence}, so {a.letter} and {b.letter} seem swapped. "
    message += "Retake the triplet, or swap them in `capture review`."
    return Finding(Code.SWAPPED, "error", message, a)


def _blurred(role: Role, than: str) -> Finding:
    message = (
        f"{role.letter} is blurrier {than}. Lock the focus, keep off the camera, and retake it."
    )
    return Finding(Code.BLURRED, "error", message, role)


def _unmeasurable(what: str) -> Finding:
    message = (
        f"I and T share too little detail to tell {what}. "
        "Frame something with texture, or weaken the reflection, and retake the triplet."
    )
    return Finding(Code.UNMEASURABLE, "error", message, T)
