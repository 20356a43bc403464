"""The thesis's network and losses, written out as published, to check and time ours against.

It borrows our modules' weights and nothing else.
"""

import torch
from torch.nn import functional


def conv(x, layer):
    padding = [side // 2 for side in layer.weight.shape[2:]]
    return functional.conv2d(x, layer.weight, layer.bias, padding=padding)


def msp(x, block):
    height, width = size = x.shape[2:]
    sums = []
    for n, tall, wide in zip((1, 3, 5, 7), block.tall, block.wide, strict=True):
        a = conv(functional.adaptive_avg_pool2d(x, (height, n)), tall)
        b = conv(functional.adaptive_avg_pool2d(x, (n, width)), wide)
        sums.append(functional.interpolate(a, size) + functional.interpolate(b, size))
    fused = conv(torch.cat(sums, 1), block.fuse).relu()
    x = x * conv(fused, block.strip_gate[1]).sigmoid()
    return x * conv(conv(x, block.local_gate[0]).relu(), block.local_gate[2]).sigmoid()


def cal(x, layer):
    a = msp(x, layer.first)
    b = msp(a + x, layer.second)
    c = msp(b + a, layer.third)
    return x + conv(c + b, layer.mix)


def residual_block(x, block):
    return x + conv(conv(x, block.convs[0]).relu(), block.convs[2])


def stem(x, layers):
    return conv(conv(x, layers[0]).relu(), layers[2]).relu()


def head(x, branch):
    return conv(conv(conv(x, branch.head[0]), branch.head[1]).relu(), branch.last).tanh()


def chain(x, function, blocks):
    return [x := function(x, block) for block in blocks]


def student(blended, network):
    """Return R, its features, T and its features."""
    trunk = chain(stem(blended, network.stem), cal, network.trunk)
    half = trunk[0].shape[1] // 2
    r, t = [x[:, :half] for x in trunk], [x[:, half:] for x in trunk]
    r += chain(r[-1], cal, network.reflection.blocks)
    t += chain(t[-1], cal, network.transmission.blocks)
    return head(r[-1], network.reflection), r, head(t[-1], network.transmission), t


def teacher(layer, network):
    features = chain(stem(layer, network.stem), residual_block, network.body.blocks)
    return head(features[-1], network.body), features


def loss(i, t, objective, ablation):
    """Return the total loss of a row of the thesis's Table 3."""
    l1, r = functional.l1_loss, i - t
    s_r, r_features, s_t, t_features = student(i, objective.student)
    total = l1(s_t, t) + l1(s_r, r)
    if ablation in ("c2", "c3", "c5"):
        t_r, taught = teacher(r, objective.teachers["reflection"])
        total += l1(t_r, r)
        total += 0.3 * sum(l1(a, b.detach()) for a, b in zip(r_features, taught, strict=True))
    if ablation in ("c3", "c5"):
        total += 0.3 * l1(s_t + t_r, i)
    if ablation in ("c4", "c5"):
        t_t, taught = teacher(t, objective.teachers["transmission"])
        total += l1(t_t, t) + 0.3 * l1(s_r + t_t, i)
        total += 0.3 * sum(l1(a, b.detach()) for a, b in zip(t_features, taught, strict=True))
    return total
