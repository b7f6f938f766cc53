"""A trained model: one zip file with a JSON card, ONNX graphs and plain weights. Nothing in it is code."""

import functools
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from vivoseg.core.errors import InputError
from vivoseg.core.resources import require_memory
from vivoseg.io.on_demand import StampedFile

FORMAT, FORMAT_VERSION = "vivoseg-model", 1
SUFFIX = ".vivoseg"
_EIGHT_BIT = ".8bit"
_SHIPPED = Path(__file__).parent / "shipped"
_DESCRIPTIONS = ("rdf.yaml", "bioimageio.yaml")


@dataclass(frozen=True)
class Card:
    """What a network expects and gives.

    A graph takes float32 (batch, channels, [Z,] Y, X), and gives a logit for each of `classes`. The
    background's logit is 0.
    """

    axes: str
    """YX or ZYX. A YX network takes a stack slice by slice."""
    spacing: list[float]
    unit: str
    """With `px`, the spacing counts the image's own pixels, whatever their size."""
    normalisation: dict[str, Any]
    """`{"percentiles": [low, high]}` of each image, or a fixed `{"window": [low, high]}`, become 0 and 1.
    It is empty for a BioImage.IO package, whose own steps are in `data["preprocessing"]`."""
    classes: list[int]
    """The value that each class has in a label image."""
    patch: list[int]
    multiple: list[int]
    """A tile's sides are multiples of these."""
    fixed_tile: bool = False
    """Whether tiles must have the size of `patch`, since the network looks at each as a whole."""
    channels: int = 1
    context: int = 0
    """A YX network also sees this many slices on each side, as channels."""
    network: dict[str, Any] = field(default_factory=dict)
    """How to build it again, for fine-tuning."""
    preparation: str | None = None
    """The name of a workflow's own step that came before training, such as cropping to the lungs."""
    data: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    card: Card
    graphs: tuple[bytes, ...]
    """Several, one from each fold, are an ensemble."""
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    """Those of the first graph, under PyTorch's names."""
    name: str = "model"
    eight_bit: dict[bytes, bytes] = field(default_factory=dict)
    """For some graphs a quicker copy, which holds inputs up to `card.data["brightest"]`."""

    def save(self, path: Path) -> None:
        """Uncompressed, since compressing weights takes long and saves less than a tenth."""
        card = {"format": FORMAT, "format_version": FORMAT_VERSION} | asdict(self.card)
        np.savez(weights := BytesIO(), **self.weights)  # type: ignore[arg-type]
        parts = {"card.json": json.dumps(card, indent=2).encode(), "weights.npz": weights.getvalue()}
        for number, graph in enumerate(self.graphs, 1):
            parts[f"network{number}.onnx"] = graph
            if graph in self.eight_bit:
                parts[f"network{number}.onnx{_EIGHT_BIT}"] = self.eight_bit[graph]
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in parts.items():
                archive.writestr(zipfile.ZipInfo(name), content)


def load_model(path: Path) -> Model:
    """One of ours, a BioImage.IO package, or by its name a model that comes with VivoSeg."""
    if not path.is_file():
        shipped = {each.stem: each for each in _SHIPPED.glob(f"*{SUFFIX}")}
        if str(path) not in shipped:
            raise InputError(f"There is no model file {path}.")
        path = shipped[str(path)]
    return _loaded(StampedFile.at(path))


@functools.lru_cache(4)
def _loaded(file: StampedFile) -> Model:
    path = file.path
    try:
        with zipfile.ZipFile(path) as archive:
            require_memory(sum(entry.file_size for entry in archive.infolist()), f"Loading {path.name}")
            descriptions = [name for name in archive.namelist() if name.endswith(_DESCRIPTIONS)]
            if descriptions:
                from vivoseg.learning.deep.bioimageio.reading import read_package

                return read_package(archive, min(descriptions, key=len), path.stem)
            card = json.loads(archive.read("card.json"))
            if card.pop("format") != FORMAT:
                raise KeyError("format")
            if card.pop("format_version") > FORMAT_VERSION:
                raise InputError(f"{path.name} was made by a newer VivoSeg; please upgrade.")
            graphs = {name: archive.read(name) for name in archive.namelist() if name.endswith(".onnx")}
            if not graphs:
                raise KeyError("network")
            copies = {
                graph: archive.read(name + _EIGHT_BIT)
                for name, graph in graphs.items()
                if name + _EIGHT_BIT in archive.namelist()
            }
            _refuse_external_data((*graphs.values(), *copies.values()), path.name)
            weights = dict(np.load(BytesIO(archive.read("weights.npz")), allow_pickle=False))
            return Model(Card(**card), tuple(graphs.values()), weights, path.stem, copies)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path.name} is neither a VivoSeg model nor a BioImage.IO zip, or it is damaged."
        ) from error


def _refuse_external_data(graphs: tuple[bytes, ...], name: str) -> None:
    # A graph can name another file only under this key, which spares the others the import of onnx.
    for graph in graphs:
        if b"location" in graph:
            from vivoseg.learning.deep.graphs import parsed

            parsed(graph, name)
