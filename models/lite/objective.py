"""What `lite` learns from: each pair varied at random, and scored much as PSNR scores it."""

import torch
from torch import Tensor, nn

from .curves import CELL_PX
from .network import Network, corrected

_MOVED, _WEAKENED, _CLEAN, _RECOLOURED, _TURNED = 0.6, 0.12, 0.04, 0.25, 0.25  # shares of pairs
_ENOUGH = 6e-4  # A mean squared error below this, 32 dB, is hardly worth lowering.


class Restoring(nn.Module):
    def __init__(self, network: Network, _ablation: None) -> None:
        super().__init__()
        self.network = network

    def forward(self, blended: Tensor, transmission: Tensor) -> dict[str, Tensor]:
        side = blended.shape[2] // CELL_PX * CELL_PX
        with torch.autocast(blended.device.type, enabled=False):
            views = (crops[..., :side, :side].contiguous() for crops in (blended, transmission))
            blended, transmission = varied(*views)
        curves = self.network.curves(blended)
        errors = (corrected(blended, curves) - transmission).square().mean((1, 2, 3))
        return {"log_error": (errors / _ENOUGH).log1p().mean()}


def varied(blended: Tensor, transmission: Tensor) -> tuple[Tensor, Tensor]:
    """Return other pairs that are as true, since real ones are few and soon known by heart."""
    count, device = len(blended), blended.device

    def drawn(low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(count, channels, 1, 1, device=device)

    # A reflection moves onto another pair's scene, in light with a gamma of 2.
    others = torch.where(
        drawn().flatten().cpu() < _MOVED, torch.randperm(count), torch.arange(count)
    )
    light, transmission = blended.square() - transmission.square(), transmission[others]
    blended = light.addcmul_(transmission, transmission).clamp_(0, 1).sqrt_()
    strength = torch.where(drawn() < _WEAKENED, drawn(), 1) * (drawn() > _CLEAN)
    blended = transmission.lerp(blended, strength)

    # Then both are developed anew: saturation, hue, white balance, exposure, contrast and black.
    saturation, hues = drawn(0.6, 1.15), drawn(channels=3) * (drawn() < _RECOLOURED)
    mixing = torch.eye(3, device=device)[hues.flatten(1).argsort(stable=True)][..., None]
    mixing = mixing * saturation + (1 - saturation) / 3
    mixing = (mixing * (drawn(-0.1, 0.1, 3) + drawn(-0.375, 0.125)).exp())[..., 0]
    bend, black = drawn(-0.45, 0.45), 0.08 * drawn() ** 3
    is_turned = bool(torch.rand(1) < _TURNED)

    def developed(pictures: Tensor) -> Tensor:
        values = mixing.bmm(pictures.flatten(2)).view_as(pictures).clamp_(0, 1)
        values = black.addcmul(values, (1 - black + bend).addcmul(values, -bend))
        return values.transpose(2, 3).contiguous() if is_turned else values

    return developed(blended), developed(transmission)
