"""Tests and effect sizes for groups of values, one from each animal. Paired groups are aligned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special


class Outcome(NamedTuple):
    test: str
    statistic: float
    df: float
    p_value: float
    effect_size: float
    effect: str
    error_df: float = np.nan


def two_groups(first: np.ndarray, second: np.ndarray, paired: bool, ranks: bool) -> Outcome:
    """A two-sided test. The effect is positive where the second group is higher."""
    if ranks:
        from scipy import stats
    if ranks and paired:
        changes = (second - first)[second != first]
        if not len(changes):
            return Outcome("Wilcoxon signed-rank", 0, np.nan, 1, 0, "rank-biserial r")
        result, order = stats.wilcoxon(second, first), stats.rankdata(np.abs(changes))
        effect = order @ np.sign(changes) / order.sum()
        return Outcome(
            "Wilcoxon signed-rank", result.statistic, np.nan, result.pvalue, effect, "rank-biserial r"
        )
    if ranks:
        result = stats.mannwhitneyu(second, first)
        effect = 2 * result.statistic / (len(first) * len(second)) - 1
        return Outcome("Mann-Whitney U", result.statistic, np.nan, result.pvalue, effect, "rank-biserial r")
    difference, error, df = mean_difference(first, second, paired)
    t = difference / error
    p = 2 * special.stdtr(df, -abs(t))
    if paired:
        return Outcome("paired t", t, df, p, t / np.sqrt(len(first)), "Cohen's dz")
    pooled_df = len(first) + len(second) - 2
    pooled_sd = np.sqrt((len(first) * first.var() + len(second) * second.var()) / pooled_df)
    correction = special.poch((pooled_df - 1) / 2, 0.5) / np.sqrt(pooled_df / 2)
    return Outcome("Welch's t", t, df, p, correction * difference / pooled_sd, "Hedges' g")


def mean_difference(first: np.ndarray, second: np.ndarray, paired: bool) -> tuple[float, float, float]:
    """The second mean less the first, its standard error (NaN if nothing varies), and degrees of freedom."""
    parts = [second - first] if paired else [first, second]
    variances = np.array([part.var(ddof=1) / len(part) for part in parts])
    difference, error = float(second.mean() - first.mean()), np.sqrt(variances.sum())
    if error <= 1e-12 * np.abs([*first, *second]).max():
        return difference, np.nan, np.nan
    return difference, error, variances.sum() ** 2 / sum(variances**2 / [len(part) - 1 for part in parts])


def several_groups(groups: Sequence[np.ndarray], paired: bool, ranks: bool) -> Outcome:
    """Whether three or more groups differ at all."""
    count, total = len(groups), sum(map(len, groups))
    if ranks:
        from scipy import stats
    if ranks and paired:
        result = stats.friedmanchisquare(*groups)
        concordance = result.statistic / (len(groups[0]) * (count - 1))
        return Outcome("Friedman", result.statistic, count - 1, result.pvalue, concordance, "Kendall's W")
    if ranks:
        result = stats.kruskal(*groups)
        effect = result.statistic / (total - 1)
        return Outcome(
            "Kruskal-Wallis", result.statistic, count - 1, result.pvalue, effect, "epsilon squared"
        )
    return _repeated_anova(np.column_stack(groups)) if paired else _welch_anova(groups)


def _welch_anova(groups: Sequence[np.ndarray]) -> Outcome:
    count, sizes = len(groups), np.array([len(group) for group in groups])
    means, weights = np.array([g.mean() for g in groups]), sizes / [g.var(ddof=1) for g in groups]
    spread = np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1)) / (count**2 - 1)
    between = weights @ (means - weights @ means / weights.sum()) ** 2 / (count - 1)
    f, error_df, values = between / (1 + 2 * (count - 2) * spread), 1 / (3 * spread), np.concatenate(groups)
    explained = sizes @ (means - values.mean()) ** 2 / (len(values) * values.var())
    p = special.fdtrc(count - 1, error_df, f)
    return Outcome("Welch's ANOVA", f, count - 1, p, explained, "eta squared", error_df)


def _repeated_anova(values: np.ndarray) -> Outcome:
    animals = len(values)
    _, between, error = mean_squares(values)
    covariance = np.cov(values - values.mean(axis=1, keepdims=True), rowvar=False)
    df = np.trace(covariance) ** 2 / np.sum(covariance**2)
    f, error_df = between / error, df * (animals - 1)
    name = "repeated-measures ANOVA (Greenhouse-Geisser)"
    return Outcome(
        name, f, df, special.fdtrc(df, error_df, f), f / (f + animals - 1), "partial eta squared", error_df
    )


def mean_squares(values: np.ndarray) -> tuple[float, float, float]:
    """Of the rows, the columns and the residuals of a two-way table."""
    rows, columns = values.mean(axis=1), values.mean(axis=0)
    residuals = values - rows[:, None] - columns + values.mean()
    error = np.sum(residuals**2) / ((len(rows) - 1) * (len(columns) - 1))
    return len(columns) * rows.var(ddof=1), len(rows) * columns.var(ddof=1), error


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's correction for making all these tests. Those that could not be made (NaN) do not count."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected
