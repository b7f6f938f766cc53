"""`predict` beside MONAI's sliding window on PyTorch, with the same weights, on simulated vessels."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from monai.inferers import sliding_window_inference

import vivoseg
from timing import best_seconds, header, row
from vessel_accuracy import dice
from vivoseg.learning.deep.model import load_model
from vivoseg.learning.deep.networks import build
from vivoseg.learning.deep.resampling import normalised


def compare(small: tuple[int, ...], large: tuple[int, ...], epochs: int, path: Path) -> None:
    def phantom(shape: tuple[int, ...], seed: int) -> tuple[vivoseg.Image, vivoseg.Image]:
        made = vivoseg.make_phantom(shape=shape, spacing=(1,) * len(shape), diameters=(4, 12), seed=seed)
        return made.image, made.mask

    images, masks = zip(*(phantom(small, seed) for seed in range(2)), strict=True)
    vivoseg.train(images, masks=masks, epochs=epochs).model.save(path)
    model, image = load_model(path), phantom(large, 9)[0]
    network = build(model.card).eval()
    network.load_state_dict({name: torch.tensor(value) for name, value in model.weights.items()})
    pixels = torch.tensor(np.asarray(normalised(model.card, image.volume, image.volume.shape))).reshape(
        1, 1, *large
    )

    @torch.inference_mode()
    def monai(batch: int) -> np.ndarray:
        return (sliding_window_inference(pixels, model.card.patch, batch, network) > 0).numpy()[0, 0]

    ours = best_seconds(lambda: vivoseg.predict(image, model=path), 2)
    exact = best_seconds(lambda: vivoseg.predict(image, model=path, exact=True), 1)
    theirs = min(best_seconds(partial(monai, batch), 1) for batch in (1, 4))
    network.to(memory_format=torch.channels_last if len(large) == 2 else torch.channels_last_3d)
    tuned = best_seconds(partial(monai, 4), 1)
    agreement = dice(vivoseg.predict(image, model=path).mask, monai(4))
    row(
        " × ".join(map(str, large)),
        " × ".join(map(str, model.card.patch)),
        ours,
        theirs,
        theirs / ours,
        tuned / ours,
        theirs / exact,
        f"{agreement:.4f}",
    )


if __name__ == "__main__":
    header(
        "Image",
        "Patch",
        "`predict`, s",
        "MONAI, s",
        "Times as fast",
        "…as MONAI with channels last",
        "…with `--exact`",
        "Dice between the masks",
    )
    with tempfile.TemporaryDirectory() as folder:
        compare((256, 256), (1536, 1536), 50, Path(folder, "plane.vivoseg"))
        compare((64, 96, 96), (96, 192, 192), 50, Path(folder, "stack.vivoseg"))
