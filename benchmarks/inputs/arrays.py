"""Frames as a training loop hands them over. Peers import this too, so it needs only numpy."""

import numpy as np

Frames = list[dict[str, np.ndarray]]
CLASSES = 10


def box_frames(frames: int, seed: int, labelled: int = 40, predicted: int = 300) -> tuple[Frames, Frames]:
    """Labels and predictions in 3D."""
    random = np.random.default_rng(seed)
    boxes = random.uniform([-50, -50, 0, 1, 1, 1, -3], [50, 50, 2, 5, 2, 2, 3], (frames, predicted, 7))
    return _sides(random, boxes, random.normal(0, 0.15, boxes.shape), labelled)


def image_frames(frames: int, seed: int, labelled: int = 8, predicted: int = 100) -> tuple[Frames, Frames]:
    random = np.random.default_rng(seed)
    corner, size = random.uniform(0, 500, (frames, predicted, 2)), random.uniform(20, 150, (frames, predicted, 2))
    boxes = np.concatenate([corner, corner + size], axis=2)
    return _sides(random, boxes, random.uniform(-6, 6, boxes.shape), labelled)


def layer_frames(frames: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Six layers of 200 × 200 cells, as BEVFusion's."""
    random = np.random.default_rng(seed)
    labels = (random.random((frames, 6, 20, 20)) < 0.2).repeat(10, 2).repeat(10, 3)
    logits = 6 * np.roll(labels, 2, 2) - 4 + 1.5 * random.standard_normal(labels.shape, np.float32)
    return labels, 1 / (1 + np.exp(-logits.astype(np.float32)))


def _sides(random: np.random.Generator, boxes: np.ndarray, noise: np.ndarray, labelled: int) -> tuple[Frames, Frames]:
    classes = random.integers(CLASSES, size=boxes.shape[:2])
    scores = random.random(classes.shape) * np.where(np.arange(classes.shape[1]) < labelled, 1, 0.5)
    labels, found, scores = (each.astype(np.float32) for each in (boxes, boxes + noise, scores))
    return (
        [{"boxes": own[:labelled], "labels": cls[:labelled]} for own, cls in zip(labels, classes, strict=True)],
        [
            {"boxes": own, "labels": cls, "scores": score}
            for own, cls, score in zip(found, classes, scores, strict=True)
        ],
    )
