"""Bland-Altman limits and correlations, with 95% confidence intervals that count animals.

`animals` gives each row's animal as a number from 0. Where several animals have more than one row, the
intervals come from leaving out one animal at a time.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from vivoseg.validation.group_statistics import mean_squares

Figures = dict[str, float]
_Z = 1.96


def bland_altman(first: np.ndarray, second: np.ndarray, animals: np.ndarray) -> Figures:
    """Bias is second less first. The limits are for single measurements (Bland and Altman 1986, 2007)."""
    differences = second - first
    if not _clustered(animals):
        animals = np.arange(len(differences))
    sizes = np.bincount(animals)
    means, count, total = np.bincount(animals, differences) / sizes, len(sizes), len(differences)
    within = np.sum((differences - means[animals]) ** 2) / max(total - count, 1)
    between = sizes @ (means - differences.mean()) ** 2 / (count - 1)
    typical_size = (total**2 - sizes @ sizes) / ((count - 1) * total)
    sd = np.sqrt(max(between - within, 0) / typical_size + within)
    bias, error, t = means.mean(), means.std(ddof=1) / np.sqrt(count), stats.t.ppf(0.975, count - 1)
    return {
        **_interval("bias", bias, bias - t * error, bias + t * error),
        "bias_p": 2 * stats.t.sf(abs(bias / error), count - 1) if error else np.nan,
        "sd_of_differences": sd,
        "lower_limit": bias - _Z * sd,
        "upper_limit": bias + _Z * sd,
        "limit_margin": t * sd * np.sqrt(1 / count + _Z**2 / (2 * (count - 1))),
        "mean_absolute_difference": np.abs(differences).mean(),
    }


def pearson(first: np.ndarray, second: np.ndarray, animals: np.ndarray) -> Figures:
    if not (np.ptp(first) and np.ptp(second)):
        return _interval("pearson_r", np.nan, np.nan, np.nan) | {"pearson_p": np.nan}
    if _clustered(animals):
        *figures, p = _jackknife(_pearson, np.c_[first, second], animals)
    else:
        result = stats.pearsonr(first, second)
        figures, p = [result.statistic, *result.confidence_interval()], result.pvalue
    return _interval("pearson_r", *figures) | {"pearson_p": p}


def intraclass(values: np.ndarray, animals: np.ndarray) -> Figures:
    """ICC(2,1) for absolute agreement and ICC(3,1) for consistency, after Shrout and Fleiss (1979)."""
    if _clustered(animals):
        return _interval("icc", *_jackknife(_absolute, values, animals)[:3]) | _interval(
            "icc_consistency", *_jackknife(_consistency, values, animals)[:3]
        )
    (n, k), (rows, columns, error) = values.shape, mean_squares(values)
    icc = float(_absolute(whole := _moments(values)))
    df = (n - 1) * (k - 1)
    # Satterthwaite's degrees of freedom for the mix of the raters' and the residual mean squares.
    a, b = k * icc * columns, (n * (1 + (k - 1) * icc) - k * icc) * error
    mixed_df = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / df)
    scaled = rows / stats.f.ppf([0.975, 0.025], n - 1, mixed_df)
    absolute = n * (scaled - error) / (k * columns + (k * n - k - n) * error + n * scaled)
    scaled = rows / stats.f.ppf([0.975, 0.025], n - 1, df)
    consistency = (scaled - error) / (scaled + (k - 1) * error)
    return _interval("icc", icc, *absolute) | _interval(
        "icc_consistency", float(_consistency(whole)), *consistency
    )


class _Moments(NamedTuple):
    """Of a table's columns. Leading axes stand for several tables."""

    n: np.ndarray
    means: np.ndarray
    covariance: np.ndarray

    def mean_squares(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        k = self.means.shape[-1]
        rows = self.covariance.sum(axis=(-2, -1)) / k
        error = (np.trace(self.covariance, axis1=-2, axis2=-1) - rows).clip(0) / (k - 1)
        return rows, self.n * self.means.var(axis=-1, ddof=1), error


def _moments(values: np.ndarray) -> _Moments:
    return _Moments(np.array(len(values)), values.mean(axis=0), np.cov(values.T))


def _without_each(values: np.ndarray, animals: np.ndarray) -> _Moments:
    """The moments without each animal in turn, from the totals less that animal's share."""

    def rest(terms: np.ndarray) -> np.ndarray:
        own = np.zeros((animals.max() + 1, *terms.shape[1:]))
        np.add.at(own, animals, terms)
        return own.sum(axis=0) - own

    centred, count = values - values.mean(axis=0), len(values) - np.bincount(animals)
    shifts, products = rest(centred) / count[:, None], centred[:, :, None] * centred[:, None]
    scatter = rest(products) - count[:, None, None] * shifts[:, :, None] * shifts[:, None]
    scatter[np.abs(scatter) < 1e-12 * np.abs(products).sum(axis=0)] = 0  # Only rounding is left.
    return _Moments(count, values.mean(axis=0) + shifts, scatter / (count[:, None, None] - 1))


def _pearson(moments: _Moments) -> np.ndarray:
    covariance = moments.covariance
    return (covariance[..., 0, 1] / np.sqrt(covariance[..., 0, 0] * covariance[..., 1, 1])).clip(-1, 1)


def _absolute(moments: _Moments) -> np.ndarray:
    k, (rows, columns, error) = moments.means.shape[-1], moments.mean_squares()
    return (rows - error) / (rows + (k - 1) * error + k * (columns - error) / moments.n)


def _consistency(moments: _Moments) -> np.ndarray:
    rows, _, error = moments.mean_squares()
    return (rows - error) / (rows + (moments.means.shape[-1] - 1) * error)


def _clustered(animals: np.ndarray) -> bool:
    return 1 < animals.max() + 1 < len(animals)


def _jackknife(
    correlation: Callable[[_Moments], np.ndarray], values: np.ndarray, animals: np.ndarray
) -> tuple[float, float, float, float]:
    """A correlation, its interval on Fisher's scale, and its p value."""
    count, estimate = int(animals.max()) + 1, float(correlation(_moments(values)))
    if count < 3:
        return estimate, np.nan, np.nan, np.nan
    without = np.arctanh(correlation(_without_each(values, animals)))
    centre, error = np.arctanh(estimate), np.sqrt((count - 1) * without.var())
    margin = error * stats.t.ppf(0.975, count - 1)
    p = 2 * stats.t.sf(abs(centre / error), count - 1)
    return estimate, np.tanh(centre - margin), np.tanh(centre + margin), p


def _interval(name: str, *figures: float) -> Figures:
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, figures), strict=True))
