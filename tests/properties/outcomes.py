"""What a call gave, in a form that can be compared across units."""

import dataclasses
import re

import numpy as np
import pandas as pd

from vivoseg import Image
from vivoseg.core.results import Document, Figure
from vivoseg.core.units import MICROMETRES_PER

_UNIT = re.compile(r"(_per)?_(nm|um|mm|cm|m|px)([23]?)(?=_|$)")


@dataclasses.dataclass
class Outcome:
    values: dict
    """Images, table columns, ROIs and summary figures, as arrays."""
    images: dict
    error: str = ""

    @classmethod
    def refused(cls, error):
        message = str(error)
        assert "\n" not in message
        assert not re.search(r"\b(nan|inf)\b", message), message
        return cls({}, {}, message)

    @classmethod
    def of(cls, operation, returned, render_into):
        findings = operation.findings(returned)
        values = {f"summary.{name}": value for name, value in findings.summary.items()}
        images = {}
        for name, result in operation.named_results(returned).items():
            if isinstance(result, Image):
                values[name], images[name] = result.volume, result
            elif isinstance(result, pd.DataFrame):
                values |= {f"{name}.{column}": result[column] for column in result}
            elif isinstance(result, list):
                values[name] = [x for roi in result for outline in roi.outlines for x in np.ravel(outline)]
            elif render_into and isinstance(result, Figure | Document):
                path = render_into / (name + getattr(result, "suffix", ".png"))
                result.save(path)
                assert path.stat().st_size
        for note in findings.notes:
            assert not re.search(r"\b(nan|inf)\b", note), note
        return cls(
            {name: np.asarray(value) for name, value in values.items() if "seconds" not in name}, images
        )

    def in_one_unit(self, pixel=1.0):
        """With all lengths in µm, and those in pixels times `pixel`."""
        values = dict(_without_unit(name, value, pixel) for name, value in self.values.items())
        return dataclasses.replace(self, values=values)

    def only(self, pattern):
        values = {name: value for name, value in self.values.items() if re.search(pattern, name)}
        return dataclasses.replace(self, values=values)

    def differences(self, other, ignoring=(), tolerance=1e-4):
        """How this differs from `other`, a line for each value whose name has none of `ignoring` in it."""
        if self.error or other.error:
            return [] if self.error == other.error else [f"{self.error or 'ran'} / {other.error or 'ran'}"]
        found = []
        for name in self.values.keys() | other.values.keys():
            ours, theirs = self.values.get(name), other.values.get(name)
            if not any(part in name for part in ignoring) and not _same(ours, theirs, tolerance):
                found.append(f"{name}: {_shown(ours)} / {_shown(theirs)}")
        return sorted(found)


def _without_unit(name, value, pixel):
    for per, unit, power in _UNIT.findall(name):
        if value.dtype.kind in "uif":
            value = value * MICROMETRES_PER.get(unit, pixel) ** (int(power or 1) * (-1 if per else 1))
    return _UNIT.sub(r"\1_length\3", name), value


def _same(ours, theirs, tolerance):
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return False
    if ours.dtype.kind not in "buif" or theirs.dtype.kind not in "buif":
        return list(map(str, ours.flat)) == list(map(str, theirs.flat))
    ours, theirs = ours.astype(float), theirs.astype(float)
    largest = np.abs(ours[np.isfinite(ours)]).max(initial=0)
    return np.allclose(ours, theirs, rtol=0, atol=tolerance * largest + 1e-12, equal_nan=True)


def _shown(value):
    if value is None:
        return "missing"
    if value.size > 6 and value.dtype.kind in "buif":
        return f"{value.shape} with sum {np.nansum(value, dtype=float):.8g}"
    return str(value.tolist())[:100]
