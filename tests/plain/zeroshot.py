"""A step of Han and Sim's method, written straight from their equations, in fp32.

It shares only its first weights and its noise with the product.
"""

import numpy as np
import torch
from torch.nn import functional as F

KERNEL = torch.tensor([[-1.0, 0, 1], [-3, 0, 3], [-1, 0, 1]]) / 5


def nabla(x):
    padded, channels = F.pad(x, (1, 1, 1, 1), mode="replicate"), x.shape[1]
    kernels = (k.expand(channels, 1, 3, 3) for k in (KERNEL, KERNEL.T))
    return torch.cat([F.conv2d(padded, k, groups=channels) for k in kernels], 1)


def coder(x, weights):
    first, second, third = weights
    return F.conv2d(F.relu(F.conv2d(F.relu(F.conv2d(x, first)), second, padding=1)), third)


def mask(noise, weights, size):
    x = noise
    for stage in range(3):
        first, scale, shift, second = weights[4 * stage : 4 * stage + 4]
        x = F.batch_norm(F.relu(F.conv2d(x, first)), None, None, scale, shift, training=True)
        x = F.conv2d(x, second)
        if stage < 2:
            x = F.interpolate(F.relu(x), scale_factor=2, mode="bilinear")
    return F.interpolate(x, size, mode="bilinear").sigmoid()


def adain(h, reference):
    def moments(x):
        mean = x.mean((2, 3), keepdim=True)
        return mean, (((x - mean) ** 2).mean((2, 3), keepdim=True) + 1e-10).sqrt()

    (mean, deviation), (new_mean, new_deviation) = moments(h), moments(reference)
    return new_deviation * (h - mean) / deviation + new_mean


def match(target, candidates):
    distance = F.pad((target - candidates).abs().mean(1, keepdim=True), [2] * 4, mode="replicate")
    best = F.avg_pool2d(distance, 5, 1).argmin(0, keepdim=True)
    return candidates.gather(0, best.expand_as(target))


def recon(x, y, w1, clip=False):
    return F.mse_loss(x.clamp(0, 1) if clip else x, y) + w1 * F.mse_loss(nabla(x), nabla(y))


def prior(t, r):
    t, r = (nabla(x.mean(1, keepdim=True)).abs() for x in (t, r))
    return (t * F.max_pool2d(r, 5, 1, 2)).sum(1).mean()


def copied(network):
    return [p.detach().cpu().contiguous().clone().requires_grad_() for p in network.parameters()]


class Plain:
    """The `paper` preset on uint8 pictures, from the weights that `start` has now."""

    def __init__(self, glass, candidates, start):
        self.glass = (torch.tensor(glass[None]).permute(0, 3, 1, 2).contiguous() / 255) ** 0.5
        self.candidates = torch.tensor(candidates).permute(0, 3, 1, 2).contiguous() / 255
        self.gradients = nabla(self.candidates)
        self.theta, self.phi = map(copied, (start.auto_encoder.encoder, start.auto_encoder.decoder))
        masks = start.transmission_mask, start.reflection_mask
        self.psi_t, self.psi_r = map(copied, masks)
        self.z_t, self.z_r = (each.noise.cpu().contiguous() for each in masks)
        groups = (self.theta + self.phi, 1e-5), (self.psi_r, 1e-3), (self.psi_t, 5e-6)
        self.adams = [torch.optim.Adam(group, rate, weight_decay=1e-9) for group, rate in groups]
        self.rng = np.random.default_rng(0)

    def encode(self, x):
        return F.relu(coder(x, self.theta))

    def decode(self, h):
        return coder(h, self.phi)

    def layers(self):
        with torch.no_grad():
            h, h_ref = self.encode(self.glass), self.encode(self.candidates[-1:])
        h_t = h * mask(self.z_t, self.psi_t, h.shape[2:])
        h_r = h * mask(self.z_r, self.psi_r, h.shape[2:])
        return self.decode(h_t), self.decode(h_r), self.decode(F.relu(adain(h_r, h_ref)))

    def synthesis(self, t, r_bar):
        return recon(self.decode(self.encode(t) + self.encode(r_bar)), self.glass, 10, clip=True)

    def auto_encoder_loss(self):
        other = self.candidates[None, int(self.rng.integers(len(self.candidates)))]
        return sum(recon(self.decode(self.encode(x)), x, 1) for x in (self.glass, other))

    def reflection_loss(self):
        t, r_bar, r = self.layers()
        colours = match(r.detach(), self.candidates)
        gradients = match(torch.tanh(5 * nabla(self.glass)), self.gradients)
        matching = 5 * F.mse_loss(r, colours) + 50 * F.mse_loss(nabla(r), gradients)
        return self.synthesis(t.detach(), r_bar) + matching

    def transmission_loss(self):
        t, r_bar, r = self.layers()
        return self.synthesis(t, r_bar.detach()) + 3 * prior(t, r.detach())

    def step(self):
        """Return the losses of the auto-encoder, the reflection and the transmission."""
        values = []
        measures = self.auto_encoder_loss, self.reflection_loss, self.transmission_loss
        for adam, measure in zip(self.adams, measures, strict=True):
            adam.zero_grad()
            loss = measure()
            loss.backward()
            adam.step()
            values.append(loss.item())
        return values
