import math

import pytest
import torch

from compogen.models.framed import REACH, Framed

RED, BLUE, WHITE, NAVY = (0.9, 0.2, 0.2), (0.2, 0.5, 1.0), (1.0, 1.0, 1.0), (0.1, 0.1, 0.3)


def framed(shape=(3, 64, 64), slots=1):
    torch.manual_seed(0)
    return Framed(shape, slots=slots, side=24, width=16, latents=4, beta=0.3).eval()


def picture(*boxes, size=(64, 64), ground=NAVY):
    """One image, of boxes given as (top, left, height, width, colour)."""
    image = torch.tensor(ground).view(1, -1, 1, 1).repeat(1, 1, *size)
    for top, left, height, width, colour in boxes:
        image[0, :, top : top + height, left : left + width] = torch.tensor(colour).view(-1, 1, 1)
    return image


def frame_of(top, left, height, width, colour, size=(64, 64), ground=NAVY):
    """The closed form: a side of length l has variance l² / 12."""
    pixel = 2 / max(size)
    centre = [(top + (height - size[0]) / 2) * pixel, (left + (width - size[1]) / 2) * pixel]
    radius = REACH * pixel * math.sqrt((height**2 + width**2) / 24)
    return [*centre, radius, *(own - under for own, under in zip(colour, ground, strict=True))]


def frames_in(image, slots=1):
    latent = framed(image.shape[1:], slots).represent(image)["latent"][0]
    return latent[image.shape[1] : -4 * slots].tolist()


@pytest.mark.parametrize(
    ("size", "ground", "colour"),
    [((64, 64), NAVY, RED), ((40, 96), WHITE, BLUE), ((48, 32), (0.0,), (1.0,))],
    ids=["colour", "wide and dark on light", "tall and grey"],
)
def test_a_frame_is_the_objects_mean_and_spread(size, ground, colour):
    box = (9, 14, 8, 13, colour)
    expected = frame_of(*box, size=size, ground=ground)
    assert frames_in(picture(box, size=size, ground=ground)) == pytest.approx(expected, abs=1e-5)


def test_moving_or_recolouring_an_object_changes_its_frame_alone():
    images = torch.cat([picture((5, 8, 8, 14, RED)), picture((44, 31, 8, 14, BLUE), ground=WHITE)])
    for first, second in framed().represent(images).values():
        torch.testing.assert_close(first[9:], second[9:], atol=1e-4, rtol=0)


def test_a_silhouette_follows_shape_and_hardly_size():
    boxes = [(20, 20, 10, 16, RED), (10, 10, 20, 32, RED), (20, 20, 16, 10, RED)]
    small, large, turned = framed().represent(torch.cat([picture(box) for box in boxes]))["pre"][:, 9:]
    assert (small - large).norm() < (small - turned).norm() / 4


def test_faint_noise_does_not_move_a_frame():
    box = (5, 8, 10, 10, RED)
    noise = 0.03 * torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    assert frames_in(picture(box) + noise) == pytest.approx(frame_of(*box), abs=0.02)


@pytest.mark.parametrize(
    "boxes",
    [
        [(40, 6, 8, 8, WHITE), (10, 30, 20, 16, WHITE)],
        [(20, 10, 12, 12, RED), (22, 22, 8, 20, BLUE)],
        [(30, 4, 9, 9, RED), (4, 26, 12, 8, BLUE), (44, 44, 10, 14, RED)],
    ],
    ids=["apart and of one colour", "touching and of two", "three"],
)
def test_slots_take_one_object_each_from_left_to_right(boxes):
    expected = [number for box in boxes for number in frame_of(*box)]
    assert frames_in(picture(*boxes), slots=len(boxes)) == pytest.approx(expected, abs=2e-3)


def test_pasting_undoes_cutting_out():
    figure = picture((8, 6, 10, 14, RED), (20, 50, 14, 10, BLUE), size=(48, 80), ground=(0.0, 0.0, 0.0))
    canvas = framed((3, 48, 80), slots=2).canvas
    redrawn = canvas.paste(*canvas.cut_out(figure, 2))
    assert torch.equal(redrawn.amax(dim=1) > 0.5, figure.amax(dim=1) > 0.5)
    torch.testing.assert_close(redrawn.sum(dim=(2, 3)), figure.sum(dim=(2, 3)), rtol=0.02, atol=0)


def test_a_reconstruction_has_the_ground_and_the_objects_colour():
    model, image = framed(), picture((8, 30, 10, 10, RED))
    torch.nn.init.constant_(model.to_silhouette[0].bias, 30)  # every silhouette fills its frame
    redrawn = model.reconstruct(image)
    assert redrawn[0, :, 13, 35].tolist() == pytest.approx(RED, abs=1e-4)
    assert redrawn[0, :, 50, 10].tolist() == pytest.approx(NAVY)


def test_the_loss_is_the_silhouettes_error_and_the_codes_energy():
    model, images = framed(slots=2), picture((8, 6, 10, 14, RED), (40, 40, 14, 10, BLUE)).repeat(3, 1, 1, 1)
    torch.nn.init.constant_(model.to_silhouette[0].bias, -30)  # nothing is drawn
    torch.nn.init.zeros_(model.to_latent.weight)
    torch.nn.init.constant_(model.to_latent.bias, 2)
    _, silhouettes = model.canvas.cut_out(images[:1] - picture(), 2)
    expected = silhouettes.square().sum() + 0.3 * (2 * 4 * 2**2) / 2
    torch.testing.assert_close(model.loss(images)["loss"], expected)


@pytest.mark.parametrize("slots", [1, 3])
def test_an_image_with_too_few_objects_has_finite_modes(slots):
    model, images = framed(slots=slots), torch.cat([picture(), picture((30, 30, 1, 1, RED))])
    assert all(mode.isfinite().all() for mode in model.represent(images).values())
    assert model.reconstruct(images).isfinite().all()
