"""Training Res-UNet+ on random crops until a deadline."""

from collections import deque
from collections.abc import Sequence
from statistics import median
from time import monotonic
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import binary_cross_entropy_with_logits

from bevlens.metrics.runtime import progress
from bevlens.metrics.stmap.background import median_road
from bevlens.metrics.stmap.examples import Example
from bevlens.metrics.stmap.model import inputs
from bevlens.metrics.stmap.network import INPUTS, ResUNetPlus

BATCH, CROP = 16, (64, 32)  # many small crops teach more than a few large ones, since a strand is much alike throughout
ADAM_RATE, MUON_RATE, WEIGHT_DECAY = 0.004, 0.02, 0.1
WARM_UP = 0.05  # the share of the time in which the rates rise. They then fall to nothing
SETTLING = 0.8  # from this share on, as in use, the batch norms keep their statistics and no crop is turned
CONTRAST = 0.2  # a crop's difference from the road is scaled by up to e to this power, either way
FEW_STEPS = 300


class Trained(NamedTuple):
    network: ResUNetPlus
    steps: int
    loss: float  # over the last steps


def train(examples: Sequence[Example], widths: Sequence[int], deadline: float) -> Trained:
    """Until `monotonic()` is at the deadline, and for one step at least.

    The rates follow the clock, so a busy machine takes fewer steps and still ends with settled weights.
    """
    torch.manual_seed(0)
    network, crops = ResUNetPlus(widths).to(memory_format=torch.channels_last), _Crops(examples)
    descent, losses = _Descent(network), deque[float](maxlen=100)
    start, steps, done, threads = monotonic(), 0, 0.0, _Threads()
    while done < 1:
        torch.set_num_threads(threads.for_step(steps))
        before = monotonic()
        is_early = done < SETTLING
        network.train(is_early)
        pace = min(0.01 + done / WARM_UP, (1 - done) / (1 - WARM_UP))
        losses.append(descent.step(*crops.batch(may_turn=is_early), pace))
        steps, now = steps + 1, monotonic()
        threads.seconds[torch.get_num_threads()].append(now - before)
        # No step is begun that would end late.
        done = 1.0 if now + (now - before) >= deadline else (now - start) / (deadline - start)
        progress.report(f"Training: step {steps:,}, loss {np.mean(losses):.3f},", done)
    torch.set_num_threads(threads.counts[-1])
    return Trained(network.eval(), steps, float(np.mean(losses)))


class _Threads:
    """One thread or all, whichever was quicker when last tried.

    The threads of a convolution spin while they wait for each other, so on a busy machine one alone is far quicker.
    """

    TRIES, EVERY_STEPS = 3, 400

    def __init__(self) -> None:
        self.counts: list[int] = sorted({1, torch.get_num_threads()})
        self.seconds = {count: deque[float](maxlen=self.TRIES) for count in self.counts}

    def for_step(self, step: int) -> int:
        if (turn := step % self.EVERY_STEPS // self.TRIES) < len(self.counts):
            return self.counts[turn]
        return min(self.counts, key=lambda count: median(self.seconds[count]))


class _Descent:
    """Muon moves the inner convolutions and AdamW the rest, which learns faster than AdamW alone."""

    def __init__(self, network: ResUNetPlus) -> None:
        self.network = network
        self.kernels = [each for each in network.parameters() if each.shape[2:] == (3, 3) and each.shape[1] != INPUTS]
        others = [each for each in network.parameters() if not any(each is kernel for kernel in self.kernels)]
        # Muon takes only matrices. These share the kernels' memory.
        self.matrices = [each.detach().permute(0, 2, 3, 1).view(len(each), -1) for each in self.kernels]
        self.rates = {
            torch.optim.Muon(self.matrices, weight_decay=WEIGHT_DECAY): MUON_RATE,
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True): ADAM_RATE,
        }
        capabilities = torch.cpu.get_capabilities()
        self.has_bfloat16 = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))

    def step(self, seen: torch.Tensor, vehicles: torch.Tensor, pace: float) -> float:
        """Learn from a batch at this share of the full rates, and return its loss."""
        with torch.autocast("cpu", enabled=self.has_bfloat16):
            log_odds = self.network(seen)
        loss = binary_cross_entropy_with_logits(log_odds.float(), vehicles)
        self.network.zero_grad()
        loss.backward()
        for matrix, kernel in zip(self.matrices, self.kernels, strict=True):
            matrix.grad = kernel.grad.permute(0, 2, 3, 1).reshape(matrix.shape)
        for optimiser, rate in self.rates.items():
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()
        return float(loss.detach())


class _Crops:
    """Random parts of the examples, with the vehicles in other colours."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = [_at_least_a_crop(each) for each in examples]
        self.roads = [median_road(each.pixels) for each in self.examples]
        sizes = np.array([each.vehicles.size for each in self.examples])
        self.shares, self.random = sizes / sizes.sum(), np.random.default_rng(0)

    def batch(self, may_turn: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """A crop that is turned half round has strands of the same slope."""
        crops = [self._crop(each) for each in self.random.choice(len(self.examples), BATCH, p=self.shares)]
        if may_turn:
            crops[::2] = [(seen[::-1, ::-1], vehicles[::-1, ::-1]) for seen, vehicles in crops[::2]]
        seen, vehicles = (torch.from_numpy(np.stack(each)).float() for each in zip(*crops, strict=True))
        return seen.permute(0, 3, 1, 2), vehicles

    def _crop(self, example: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        pixels, vehicles = self.examples[example]
        rows, columns = (self._span(size, length) for size, length in zip(vehicles.shape, CROP, strict=True))
        road = self.roads[example][rows]
        difference = (pixels[rows, columns] - road) * np.exp(self.random.uniform(-CONTRAST, CONTRAST))
        if self.random.random() < 0.5:
            grey = difference.mean(axis=2, keepdims=True)
            difference = grey + (difference - grey)[..., self.random.permutation(3)] * self.random.uniform(0.7, 1.5)
        return inputs(road + difference, road), vehicles[rows, columns]

    def _span(self, size: int, length: int) -> slice:
        """Drawn from a little beyond the map and moved inside, or its edges would hardly be seen."""
        start = int(np.clip(self.random.integers(-length // 4, size - length * 3 // 4), 0, size - length))
        return slice(start, start + length)


def _at_least_a_crop(example: Example) -> Example:
    lacking = [(0, max(length - size, 0)) for size, length in zip(example.vehicles.shape, CROP, strict=True)]
    if not np.any(lacking):
        return example
    return Example(np.pad(example.pixels, [*lacking, (0, 0)], "wrap"), np.pad(example.vehicles, lacking, "wrap"))
