"""The first three stages of ResNet-18 (He et al. 2016), with its batch norms folded in."""

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

PRETRAINED = "timm/resnet18.tv_in1k"
WIDTHS = 64, 128, 256


class Backbone(nn.Module):
    """From a picture's 2×2 blocks, as 12 channels, to features at 1/4, 1/8 and 1/16 of its size."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(12, WIDTHS[0], 4, padding=2)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Block(before, width), _Block(width, width))
            for before, width in zip((WIDTHS[0], *WIDTHS), WIDTHS, strict=False)
        )
        # Edges and colours need no more learning, and their gradients would cost the most.
        self.conv1.requires_grad_(False)
        self.layer1.requires_grad_(False)

    def forward(self, blocks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        quarter = self.layer1(_pooled(_pooled(self.conv1(blocks), 2), 3).relu())
        eighth = self.layer2(quarter)
        return quarter, eighth, self.layer3(eighth)

    def load_imagenet(self) -> None:
        from ...dataset.hub.weights import WEIGHTS, fetch_weights

        stored, folded = safetensors.torch.load_file(fetch_weights(PRETRAINED, WEIGHTS)), {}
        for name in (name for name, part in self.named_modules() if isinstance(part, nn.Conv2d)):
            own = (f"{name}.0", f"{name}.1") if name.endswith("downsample") else None
            conv, norm = own or (name, name.replace("conv", "bn"))
            scale = stored[f"{norm}.weight"] / (stored[f"{norm}.running_var"] + 1e-5).sqrt()
            folded[f"{name}.weight"] = stored[f"{conv}.weight"] * scale[:, None, None, None]
            folded[f"{name}.bias"] = stored[f"{norm}.bias"] - scale * stored[f"{norm}.running_mean"]
        # 7×7 at a stride of 2 is 4×4 on the blocks, where it runs several times as fast.
        even = functional.pad(folded["conv1.weight"], (1, 0, 1, 0))
        self.load_state_dict(folded | {"conv1.weight": functional.pixel_unshuffle(even, 2)})


class _Block(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(before, width, 3, width // before, 1)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1)
        self.downsample = nn.Conv2d(before, width, 1, 2) if width > before else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.conv2(self.conv1(features).relu_())
        return change.add_(self.downsample(features)).relu_()


def _pooled(features: Tensor, axis: int) -> Tensor:
    """Max-pool by 3 at a stride of 2. `max_pool2d` is ten times slower, for it finds indices."""
    first, second, third = (
        features[(slice(None),) * axis + (slice(start, stop, 2),)]
        for start, stop in ((0, -1), (1, None), (2, None))
    )
    return torch.maximum(torch.maximum(first, second), third)
