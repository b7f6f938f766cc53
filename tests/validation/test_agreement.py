import numpy as np
import pandas as pd
import pytest
from scipy import stats

from vivoseg import agreement
from vivoseg.core.errors import InputError

# Peak flow by two meters, from table 1 of Bland and Altman (1986).
FLOW = pd.DataFrame(
    {
        "subject": range(1, 18),
        "mini": [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451],
        "large": [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427],
    }
)
# Six targets and four judges, from table 2 of Shrout and Fleiss (1979).
JUDGES = pd.DataFrame(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]],
    columns=list("ABCD"),
)


def test_bland_and_altmans_example():
    result = agreement(FLOW)
    row = result.agreement.iloc[0]
    assert (row.n, row.bias, row.sd_of_differences) == pytest.approx((17, -2.1, 38.8), abs=0.05)
    assert (row.bias_low, row.bias_high) == pytest.approx((-22.0, 17.8), abs=0.1)
    assert (row.lower_limit, row.upper_limit) == pytest.approx((-78.1, 73.9), abs=0.1)
    assert (row.pearson_r, row.pearson_p) == pytest.approx(tuple(stats.pearsonr(FLOW.mini, FLOW.large)))
    assert row.bias_p == pytest.approx(stats.ttest_rel(FLOW.mini, FLOW.large).pvalue)
    assert result.variation.cv_percent[0] == pytest.approx(100 * stats.variation(FLOW.mini, ddof=1))


def test_shrout_and_fleisss_example():
    result = agreement(JUDGES)
    found = [
        result.summary[f"icc{kind}{end}"] for kind in ("", "_consistency") for end in ("", "_low", "_high")
    ]
    assert found == pytest.approx([0.29, 0.02, 0.76, 0.71, 0.34, 0.95], abs=0.006)
    assert len(result.agreement) == 6
    assert len(result.plot.draw().axes) == 12


def test_a_long_shuffled_table_gives_the_same():
    long = FLOW.melt("subject", var_name="METHOD", value_name="Flow").rename(columns={"subject": "Fish ID"})
    long.loc[3, "METHOD"] = " Mini "
    found = agreement(long.sample(frac=1, random_state=0), methods="MINI,Large", value="flow").summary
    assert found == pytest.approx(agreement(FLOW).summary)


def test_missing_cells_and_a_row_of_means_are_left_out():
    table = FLOW.astype(object)
    table.loc[2, "mini"] = None
    table.loc[17] = ["Mean", 452.5, 450.4]
    assert agreement(table).summary == pytest.approx(agreement(FLOW.drop(2)).summary)


def test_manual_values_are_matched_by_name():
    names = [f"fish{n}" for n in FLOW.subject]
    summary = pd.DataFrame({"name": names, "ef_percent": FLOW.large, "edv_ul": 1.0, "error": None})
    manual = pd.DataFrame({"File": [f"{name.title()}.tif" for name in names], "EF (percent)": FLOW.mini})[
        ::-1
    ]
    assert agreement(summary, manual=manual).summary == pytest.approx(agreement(FLOW).summary)
    assert (
        agreement(summary, manual=manual.set_axis(["File", "mine"], axis=1), value="ef_percent").summary["n"]
        == 17
    )


def test_more_beats_of_the_same_animals_add_no_certainty():
    once = agreement(FLOW).agreement.iloc[0]
    beats = pd.concat(FLOW.assign(beat=beat) for beat in range(20))
    often = agreement(beats).agreement.iloc[0]
    assert (often.n, often.measurements) == (17, 340)
    for name in ("bias_low", "bias_p", "lower_limit", "pearson_r"):
        assert often[name] == pytest.approx(once[name])
    assert often.pearson_r_low < once.pearson_r_low + 0.03


def test_limits_are_for_single_vessels_and_not_for_animals_means():
    random, fish = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    true = random.normal(20, 5, 600)
    measured = true + random.normal(0, 3, 60)[fish] + random.normal(0, 4, 600)
    row = agreement(pd.DataFrame({"fish": fish, "manual": true, "fwhm": measured})).agreement.iloc[0]
    assert row.sd_of_differences == pytest.approx(5, rel=0.07)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FLOW.head(2), "share only 2"),
        (FLOW.assign(mini=["dead", *FLOW.mini[1:]]), "'dead'"),
        (FLOW.set_axis(["name", "length_um", "volume_um3"], axis=1), "Name the columns"),
        (pd.concat([FLOW] * 2).melt("subject", var_name="rater"), "several values"),
    ],
)
def test_unclear_tables_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        agreement(table)
