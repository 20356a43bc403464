"""A training step of the full-size `distill`, against its plain transcription in fp32."""

import copy

import numpy as np
import torch
from msgspec.structs import replace

from plain.distill import loss as plain_loss
from unglass.models.distill.method import METHOD, PAPER
from unglass.models.trained import precisions
from unglass.models.training.learner import Learner
from unglass.models.training.machine import open_machine

from .harness import side_by_side

BATCH, CROP_PX = 1, 160  # The preset's 8 crops of 224 px would take minutes a step in plain form.


def plain_step(objective, crops):
    optimiser = torch.optim.Adam(objective.parameters(), PAPER.schedule.learning_rate)
    blended, transmission = torch.tensor(crops).permute(0, 1, 4, 2, 3).contiguous() / 255

    def step():
        optimiser.zero_grad()
        loss = plain_loss(blended, transmission, objective, "c3")
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def our_step(objective, crops, machine):
    schedule = replace(PAPER.schedule, batch_size=BATCH, crop_px=CROP_PX)
    learner = Learner(objective.student, objective, schedule, machine, BATCH)
    return lambda: sum(learner.step(1, *crops).values())


def main():
    torch.manual_seed(0)
    objective = METHOD.objective(METHOD.network(PAPER.network), "c3")
    crops = np.random.default_rng(0).integers(0, 256, (2, BATCH, CROP_PX, CROP_PX, 3), np.uint8)
    with open_machine("cpu") as machine:
        jobs = {"plain": plain_step(copy.deepcopy(objective), crops)}
        jobs["ours"] = our_step(objective, crops, machine)
        first = {name: step() for name, step in jobs.items()}  # It also warms both up.
        seconds = side_by_side(jobs, 3)
    print(
        f"{BATCH} crop of {CROP_PX} px, {torch.get_num_threads()} threads, "
        f"{precisions('cpu')[0]}: {seconds['ours']:.2f} s against {seconds['plain']:.2f} s: "
        f"{seconds['plain'] / seconds['ours']:.1f} times; "
        f"first losses {first['ours']:.4f} and {first['plain']:.4f}"
    )
