"""Res-UNet+: a U-Net of two-part residual blocks, whose decoder joins each level with all the deeper ones."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, relu

INPUTS = 6  # the map's colours, and their differences from the road's


class ResUNetPlus(nn.Module):
    """From (batch, INPUTS, rows, columns) to each pixel's log-odds of being a vehicle."""

    def __init__(self, widths: Sequence[int]) -> None:
        """`widths` has the channels of each level. Each halves the rows and columns, and the last is the bridge."""
        super().__init__()
        self.widths = tuple(widths)
        self.stem = nn.Sequential(_convolution(INPUTS, widths[0]), nn.ReLU(inplace=True))
        self.encoder = nn.ModuleList(_Residual(*pair) for pair in pairwise([widths[0], *widths]))
        self.decoder = nn.ModuleList(_Join(widths[level], widths[level + 1 :]) for level in range(len(widths) - 1))
        self.head = nn.Conv2d(widths[0], 1, 1)

    @property
    def stride(self) -> int:
        """The rows and columns of an input are multiples of this."""
        return 1 << (len(self.widths) - 1)

    @property
    def reach(self) -> int:
        """No pixel further away than this bears on a pixel's answer. It is a multiple of the stride."""
        return 12 * self.stride

    def forward(self, inputs: Tensor) -> Tensor:
        levels = [self.encoder[0](self.stem(inputs))]
        for block in self.encoder[1:]:
            levels.append(block(max_pool2d(levels[-1], 2)))
        for level in reversed(range(len(self.decoder))):
            levels[level] = self.decoder[level](levels[level], levels[level + 1 :])
        return self.head(levels[0])[:, 0]


class _Residual(nn.Module):
    """The first part adds to its input. The second changes the width, so its shortcut is a convolution."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first, self.second = _two_convolutions(before, before), _two_convolutions(before, after)
        self.shortcut = _convolution(before, after)

    def forward(self, inputs: Tensor) -> Tensor:
        halfway = relu(inputs + self.first(inputs), inplace=True)
        return relu(self.second(halfway) + self.shortcut(halfway), inplace=True)


class _Join(nn.Module):
    """A level of the decoder: its own encoder's output beside an upsampling of every deeper level."""

    def __init__(self, width: int, deeper: Sequence[int]) -> None:
        super().__init__()
        self.upsamplings = nn.ModuleList(
            nn.ConvTranspose2d(each, width, 2 << depth, 2 << depth, bias=False) for depth, each in enumerate(deeper)
        )
        self.merge = _two_convolutions(width * (len(deeper) + 1), width)

    def forward(self, own: Tensor, deeper: Sequence[Tensor]) -> Tensor:
        raised = [upsample(each) for upsample, each in zip(self.upsamplings, deeper, strict=True)]
        return relu(self.merge(torch.cat([own, *raised], dim=1)), inplace=True)


def _convolution(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, padding=1, bias=False), nn.BatchNorm2d(after))


def _two_convolutions(before: int, after: int) -> nn.Module:
    return nn.Sequential(_convolution(before, after), nn.ReLU(inplace=True), _convolution(after, after))
