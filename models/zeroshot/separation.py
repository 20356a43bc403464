"""One picture's networks, as they learn to part it. Numbers in brackets are the paper's equations.

A step is the authors': three updates in turn, each of which sees those before it. Nothing is
computed twice from the same weights, and no gradient is taken that its optimiser does not use.
"""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, mse_loss

from ...core.arrays import RGB, Array, size_of
from ..subtract import median_ratio
from ..trained import best_device, place, precisions, to_tensor
from .losses import gradient, gradient_prior, reconstruction
from .matching import best_match, matched
from .networks import AutoEncoder, MaskGenerator, adain, tinted
from .settings import MIN_PX, PRESETS, Settings

_SYNTHESIS_GRADIENT_WEIGHT = 10  # w1
_WEIGHT_DECAY = 1e-9
_CLIPPED = 0.98
_SHARES = 0.2, 0.98
_WARM_DB = 25
_WARMUP_CROPS = 8
_WARMUP_RATE = 0.08  # ÷ the width


class Layers(NamedTuple):
    transmission: Tensor  # T̂
    reflection: Tensor  # R̄, as it lies on the glass
    scene: Tensor  # R̂, in the colours of the reference


class Separation:
    """`glass` is H×W×3, and `candidates` are K such pictures of what it may reflect, all uint8."""

    def __init__(
        self,
        glass: RGB,
        candidates: Array,
        settings: Settings,
        auto_encoder: AutoEncoder | None = None,
        device: str | None = None,
    ) -> None:
        self.settings, self._device = settings, torch.device(device or best_device())
        self._is_mixed = "bf16" in precisions(self._device.type)
        self._rng = np.random.default_rng(settings.seed)
        self.glass = to_tensor(glass[None], self._device) ** settings.gamma
        self.candidates = to_tensor(candidates, self._device).contiguous()
        # AdaIN's reference is the paper's nearest candidate, however far the search goes.
        parallaxes = np.linspace(0, settings.max_parallax, len(candidates))
        self.reference = self._candidate(abs(parallaxes - PRESETS["paper"].max_parallax).argmin())
        # Nothing that this match compares ever changes. tanh lifts the glass's faint edges.
        gradients = gradient(self.candidates)
        best = best_match(torch.tanh(5 * gradient(self.glass)).contiguous(), gradients)
        self._gradient = matched(gradients, best)
        share = self._share(matched(self.candidates, best)) if settings.fit_share else 0.5
        with torch.random.fork_rng(devices=()):
            torch.default_generator.manual_seed(settings.seed)
            self.auto_encoder = copy.deepcopy(auto_encoder) or AutoEncoder(settings.width)
            self.transmission_mask, self.reflection_mask = (
                MaskGenerator(self.auto_encoder.width, size_of(glass), part)
                for part in (share, 1 - share)
            )
        rates = {
            self.auto_encoder: settings.auto_encoder_rate,
            self.reflection_mask: settings.reflection_rate,
            self.transmission_mask: settings.transmission_rate,
        }
        self._adams = {net: _adam(place(net, self._device), rate) for net, rate in rates.items()}
        self.layers: Layers | None = None  # as the last whole step left them

    @torch.no_grad()
    def is_warm(self) -> bool:
        """Tell whether the auto-encoder copies this picture well enough to start from."""
        error = mse_loss(self._decode(self._encode(self.glass)), self.glass)
        return float(error) < 10 ** (-_WARM_DB / 10) * float(self.glass.square().mean())

    def warm_up(self) -> Iterator[None]:
        """In place of pre-training, teach the auto-encoder crops of this scene, step by step."""
        steps, adam = self.settings.warmup_steps, _adam(self.auto_encoder, 0)
        tints = torch.Generator().manual_seed(self.settings.seed)
        for step in range(steps):
            ramp = min(10 * (step + 1), steps - step) / steps
            adam.param_groups[0]["lr"] = ramp * _WARMUP_RATE / self.auto_encoder.width
            pairs = ((self.glass, self._random_candidate()) for _ in range(_WARMUP_CROPS // 2))
            crops = torch.cat([self._crop(picture) for pair in pairs for picture in pair])
            crops = tinted(crops, tints)
            _descend(adam, reconstruction(self._decode(self._encode(crops)), crops))
            yield

    def steps(self) -> Iterator[dict[str, float]]:
        """Take the steps, and yield each one's three losses."""
        features, mask = self._encode(self.glass), self._run(self.reflection_mask)
        for _ in range(self.settings.steps):
            losses = {"auto-encoder": self._update_auto_encoder(features)}
            features = self._encode(self.glass)  # Its graph serves the next step's first update.
            glass = features.detach()
            with torch.no_grad():
                reference = self._encode(self.reference)
            transmission = self._decode(glass * self._run(self.transmission_mask))  # (2)
            encoded = self._encode(transmission)

            _, scene, mirrored = self._reflect(glass * mask, reference)
            loss = self._synthesis(encoded.detach() + mirrored) + self._matching(scene)  # (9)
            losses["reflection"] = _descend(self._adams[self.reflection_mask], loss)

            mask = self._run(self.reflection_mask)  # So does this one's, for its second.
            with torch.no_grad():
                reflection, scene, mirrored = self._reflect(glass * mask, reference)
            prior = self.settings.prior_weight * gradient_prior(transmission, scene)
            loss = self._synthesis(encoded + mirrored) + prior  # (8)
            losses["transmission"] = _descend(self._adams[self.transmission_mask], loss)
            self.layers = Layers(transmission.detach(), reflection, scene)
            yield losses

    def _update_auto_encoder(self, features: Tensor) -> float:
        """(6), on the glass, whose `features` are at hand, and on any one candidate."""
        other = self._random_candidate()
        loss = reconstruction(self._decode(features), self.glass)
        loss = loss + reconstruction(self._decode(self._encode(other)), other)
        return _descend(self._adams[self.auto_encoder], loss)

    def _reflect(self, features: Tensor, reference: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From the reflection's features (3), return R̄, R̂ (4), and R̄ encoded again."""
        reflection = self._decode(features)
        return reflection, self._decode(adain(features, reference).relu()), self._encode(reflection)

    def _synthesis(self, features: Tensor) -> Tensor:
        """How far the two layers, joined again, are from the glass. They may clip, as it has."""
        joined = self._decode(features)
        error, slope = joined.clamp(0, 1) - self.glass, gradient(joined - self.glass)
        loss = error.square().mean() + _SYNTHESIS_GRADIENT_WEIGHT * slope.square().mean()
        return self.settings.synthesis_weight * loss

    def _matching(self, scene: Tensor) -> Tensor:
        """How far R̂ is from what it matches. The better it gets, the better it matches colours."""
        colours = matched(self.candidates, best_match(scene.detach().contiguous(), self.candidates))
        loss = self.settings.colour_weight * mse_loss(scene, colours)
        return loss + self.settings.gradient_weight * mse_loss(gradient(scene), self._gradient)

    def _share(self, scene: Tensor) -> float:
        """Estimate the transmission's share of the light, which no loss decides."""
        is_clipped = max_pool2d(self.glass, 3, 1, 1).repeat(1, 2, 1, 1) >= _CLIPPED
        edges = gradient(self.glass).masked_fill(is_clipped, math.nan)
        gain = median_ratio(edges.cpu().numpy(), self._gradient.cpu().numpy())
        left = (self.glass - gain * scene).relu().mean() / self.glass.mean().clamp(min=1e-6)
        return float(left.clamp(*_SHARES))

    def _candidate(self, number: int | np.integer) -> Tensor:
        return self.candidates[None, int(number)].contiguous(memory_format=torch.channels_last)

    def _random_candidate(self) -> Tensor:
        return self._candidate(self._rng.integers(len(self.candidates)))

    def _crop(self, picture: Tensor) -> Tensor:
        top, left = (self._rng.integers(side - MIN_PX + 1) for side in picture.shape[2:])
        return picture[..., top : top + MIN_PX, left : left + MIN_PX]

    def _encode(self, picture: Tensor) -> Tensor:
        return self._run(self.auto_encoder.encoder, picture)

    def _decode(self, features: Tensor) -> Tensor:
        return self._run(self.auto_encoder.decoder, features).float()

    def _run(self, network: nn.Module, *inputs: Tensor) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._is_mixed):
            output: Tensor = network(*inputs)
        return output


def _adam(network: nn.Module, rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), rate, weight_decay=_WEIGHT_DECAY, fused=True)


def _descend(adam: torch.optim.Adam, loss: Tensor) -> float:
    adam.zero_grad()
    torch.autograd.backward(loss, inputs=adam.param_groups[0]["params"])
    adam.step()
    return loss.item()
