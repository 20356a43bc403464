import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from plain import distill as plain
from unglass.models.distill.layers import StripPooling
from unglass.models.distill.losses import Distillation
from unglass.models.distill.method import METHOD, NARROW, PAPER
from unglass.models.distill.networks import Layer, Shape, Student, Teacher


def size(module):
    return sum(weight.numel() for weight in module.parameters())


def lively(module):
    """Weights large enough that a slip anywhere shows in the output."""
    torch.manual_seed(0)
    for weight in module.parameters():
        torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
    return module


def test_the_paper_preset_has_the_thesis_size_and_schedule():
    with torch.device("meta"):
        student = METHOD.network(PAPER.network)
        assert (size(student), size(Teacher(student.shape))) == (18_153_216, 703_872)
    schedule = PAPER.schedule
    assert (schedule.batch_size, schedule.learning_rate, PAPER.steps(1)) == (8, 1e-4, 120)
    assert (schedule.warmup_steps, schedule.averaging, schedule.max_gradient_norm) == (0, 0, None)


@given(st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_strip_pooling_equals_the_published_form(height, width, channels_last):
    block = lively(StripPooling(6))
    x = 3 * torch.randn(2, 6, height, width)
    x = x.contiguous(memory_format=torch.channels_last) if channels_last else x
    torch.testing.assert_close(block(x), plain.msp(x, block), atol=5e-5, rtol=1e-4)


@pytest.mark.parametrize("ablation", ["c1", "c2", "c3", "c4", "c5"])
def test_losses_and_gradients_equal_the_published_form(ablation):
    objective = lively(Distillation(Student(Shape(width=4, depth=2)), ablation))
    blended, transmission = torch.rand(2, 2, 3, 17, 23)
    ours = sum(objective(blended, transmission).values())
    theirs = plain.loss(blended, transmission, objective, ablation)
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(x, list(objective.parameters())) for x in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_the_student_gives_the_published_outputs():
    student, blended = lively(Student(Shape(width=4, depth=2))), torch.rand(1, 3, 21, 30)
    reflection, _, transmission, _ = plain.student(blended, student)
    torch.testing.assert_close(student(blended), (transmission, reflection), atol=1e-4, rtol=0)


def test_mimicking_teaches_the_teacher_nothing():
    objective = Distillation(Student(Shape(width=4, depth=1)), "c3")
    objective(*torch.rand(2, 1, 3, 8, 8))["mimicking"].backward()
    assert all(weight.grad is None for weight in objective.teachers.parameters())
    assert objective.student.stem[0].weight.grad.any()


def test_the_narrow_preset_starts_by_doing_nothing():
    blended = torch.rand(1, 3, 37, 50)
    transmission, reflection = METHOD.network(NARROW.network)(blended)
    assert torch.equal(transmission, blended)
    assert not reflection.any()


def test_a_size_first_met_in_validation_can_be_trained_on():
    block, x = StripPooling(2), torch.rand(1, 2, 101, 103, requires_grad=True)
    with torch.inference_mode():
        block(x)
    block(x).sum().backward()
    assert x.grad.any()


def test_only_a_gpu_gets_the_full_size_by_default():
    presets = [METHOD.default_preset(device) for device in ("cuda", "mps", "cpu")]
    assert presets == ["paper", "narrow", "narrow"]


def test_a_shrunken_view_changes_the_right_pixels_and_keeps_their_detail():
    student = Student(Shape(width=2, depth=1, shrink=4, max_view_px=8, from_identity=True))
    student.separate = lambda small: (Layer(small, []), Layer(small * 0, []))
    ramp = torch.arange(61.0).expand(1, 3, 16, 61)
    detail = torch.tensor([1.0, -1.0]).repeat(8)[:, None].expand_as(ramp)
    assert student.shrunk(ramp).shape[2:] == (2, 8)
    transmission, reflection = student(ramp + detail)
    torch.testing.assert_close(reflection[..., 4:52], ramp[..., 4:52])
    torch.testing.assert_close(transmission[..., 4:52], detail[..., 4:52])
