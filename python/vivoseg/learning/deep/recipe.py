"""How a network is trained."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    minutes: float | None = 5.0
    epochs: int | None = None
    """Training ends with whichever of the two runs out first. Only `epochs` alone repeats exactly."""
    loss: dict[str, float] = field(default_factory=lambda: {"dice": 1.0, "cross_entropy": 1.0})
    """The weights of `dice`, `cross_entropy`, `centreline` and `adversarial`."""
    learning_rate: float = 4e-3
    weight_decay: float = 0.02
    betas: tuple[float, float] = (0.9, 0.99)
    muon: bool = True
    """Whether the inner convolutions learn by Muon, and only the rest by AdamW."""
    step_decay: tuple[float, int] | None = None
    """A factor, and every how many epochs it applies. Default: a warm-up, and a cosine down to 0."""
    patience: int | None = None
    """Stop after this many epochs without a better validation score. None scales it to the run."""
    batch_voxels: int = 8 * 96**2
    oriented: bool | None = None
    """Whether the structures have a fixed orientation. None decides from the masks."""
    eight_bit: bool = True
    """Whether the default network also gets a quicker copy."""
    seed: int = 0
