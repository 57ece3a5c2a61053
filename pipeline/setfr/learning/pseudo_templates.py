"""Templates made from single images, as in the WFPN paper.

Images are float tensors, (batch, channels, height, width); templates are (batch, size, ...).
What moves in from outside the image is zero. Generators are CPU generators.
"""

import torch
from torch import Generator, Tensor
from torch.nn import functional


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    """Turn each image anticlockwise about its centre by each of its angles, (batch, size)."""
    copies = images.repeat_interleave(degrees.shape[1], dim=0)
    angles = torch.deg2rad(degrees.flatten().to(images))
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    aspect = images.shape[-2] / images.shape[-1]  # the grid's units are half a side on each axis
    matrices = torch.stack([cos, -sin * aspect, zero, sin / aspect, cos, zero], 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, list(copies.shape), align_corners=False)
    turned = functional.grid_sample(copies, grid, align_corners=False)
    return turned.view(*degrees.shape, *images.shape[1:])


def random_rotations(images: Tensor, size: int, limit: float, generator: Generator | None = None) -> Tensor:
    """`size` copies of each image at angles drawn uniformly within ±`limit` degrees."""
    return rotate(images, (2 * torch.rand(len(images), size, generator=generator) - 1) * limit)


def even_rotations(images: Tensor, size: int, limit: float) -> Tensor:
    """`size` copies at angles 2·limit/size degrees apart, centred on zero."""
    degrees = (torch.arange(size) - (size - 1) / 2) * (2 * limit / size)
    return rotate(images, degrees.expand(len(images), size))


def shifts_and_flips(images: Tensor, size: int, limit: int = 6, generator: Generator | None = None) -> Tensor:
    """`size` copies, each shifted by up to `limit` whole pixels both ways, half of them mirrored."""
    batch, _, height, width = images.shape
    top, left = torch.randint(2 * limit + 1, (2, batch, size, 1), generator=generator)
    mirrored = torch.rand(batch, size, 1, generator=generator) < 0.5
    rows, columns = top + torch.arange(height), left + torch.arange(width)
    columns = torch.where(mirrored, columns.flip(-1), columns)
    padded = functional.pad(images, [limit] * 4)
    owners = torch.arange(batch).view(-1, 1, 1, 1)
    return padded[owners, :, rows[..., None], columns[..., None, :]].movedim(-1, 2)
