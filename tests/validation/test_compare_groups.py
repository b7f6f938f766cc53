import numpy as np
import pandas as pd
import pytest
from scipy import stats

import vivoseg
from vivoseg import compare_groups
from vivoseg.core.errors import InputError
from vivoseg.validation.group_statistics import holm

WIDE = pd.DataFrame(np.random.default_rng(0).normal((10, 11, 14), (1, 2, 3), (9, 3)), columns=["a", "b", "c"])
A, B, C = WIDE.to_numpy().T
LONG = WIDE.assign(Fish=range(9)).melt("Fish", var_name="Genotype", value_name="Volume")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"groups": "a,b"}, stats.ttest_ind(B, A, equal_var=False)),
        ({"groups": "a,b", "paired": True}, stats.ttest_rel(B, A)),
        ({"groups": "a,b", "test": "rank"}, stats.mannwhitneyu(B, A)),
        ({"groups": "a,b", "test": "rank", "paired": True}, stats.wilcoxon(B, A)),
        ({"test": "rank"}, stats.kruskal(A, B, C)),
        ({"test": "rank", "paired": True}, stats.friedmanchisquare(A, B, C)),
    ],
)
def test_wide_and_long_tables_against_scipy(options, expected):
    long_options = options | {"independent": not options.get("paired")}
    for result in (
        compare_groups(WIDE, **options),
        compare_groups(LONG.sample(frac=1, random_state=1), **long_options),
    ):
        assert (result.summary["statistic"], result.summary["p_value"]) == pytest.approx(tuple(expected)[:2])


@pytest.mark.skipif("equal_var" not in stats.f_oneway.__doc__, reason="needs SciPy 1.16")
def test_welchs_anova_against_scipy():
    found = compare_groups(WIDE.assign(c=WIDE.c[:6])).summary
    assert (found["statistic"], found["p_value"]) == pytest.approx(
        tuple(stats.f_oneway(A, B, C[:6], equal_var=False))
    )


def test_repeated_measures_anova_against_least_squares():
    design = [
        pd.get_dummies(LONG[columns].astype(str)).to_numpy(float)
        for columns in (["Fish"], ["Fish", "Genotype"])
    ]
    without, error = (np.sum((LONG.Volume - x @ np.linalg.lstsq(x, LONG.Volume)[0]) ** 2) for x in design)
    contrasts = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
    roots = np.linalg.eigvalsh(contrasts @ np.cov(WIDE.T) @ contrasts.T)
    epsilon, f = roots.sum() ** 2 / (2 * roots @ roots), (without - error) / 2 / (error / 16)
    found = compare_groups(LONG, paired=True).summary
    assert (found["statistic"], found["p_value"]) == pytest.approx(
        (f, stats.f.sf(f, 2 * epsilon, 16 * epsilon))
    )
    assert (found["n"], found["effect_size"]) == pytest.approx((9, 1 - error / without))


def test_students_sleep_data():
    sleep = pd.DataFrame(
        {
            "patient": range(10),
            "first": [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0],
            "second": [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
        }
    )
    row = compare_groups(sleep).comparisons.iloc[0]
    found = (row.statistic, row.difference_low, row.difference_high, row.effect_size)
    assert found == pytest.approx((4.062, 0.700, 2.460, 1.285), abs=0.001)
    row = compare_groups(sleep, independent=True).comparisons.iloc[0]
    assert (row.statistic, row.df, row.effect_size) == pytest.approx((1.861, 17.776, 0.797), abs=0.001)


def test_post_hoc_tests_are_corrected():
    assert holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005])) == pytest.approx(
        [0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True
    )
    every, few = (compare_groups(WIDE, control=control).comparisons for control in (None, "A"))
    assert every.p_corrected.min() == pytest.approx(3 * every.p_value.min())
    assert few.p_corrected.min() == pytest.approx(2 * few.p_value.min())


def segments(name, mean):
    table = pd.DataFrame({"segment": range(1, 52), "diameter_um": mean + np.linspace(-1, 1, 51)})
    table.attrs["name"] = f"{name}_segments"
    return table


def test_n_counts_animals_and_not_segments():
    tables = [segments(f"fish{n}", mean) for n, mean in enumerate([*A, *B])]
    sheet = pd.DataFrame({"File": [f"fish{n}.tif" for n in range(18)], "Treatment": ["a"] * 9 + ["b"] * 9})
    pooled = pd.concat(table.assign(fish=n, group="ab"[n // 9]) for n, table in enumerate(tables))
    for result in (compare_groups(tables, samples=sheet[::-1]), compare_groups(pooled)):
        assert result.groups.n.tolist() == [9, 9]
        assert result.summary["p_value"] == pytest.approx(stats.ttest_ind(A, B, equal_var=False).pvalue)
    two_stacks_each = compare_groups(tables, samples=sheet.assign(Mouse=[n // 3 for n in range(18)]))
    assert two_stacks_each.groups.n.tolist() == [3, 3]
    with pytest.raises(InputError, match="must count animals"):
        compare_groups(pooled.drop(columns="fish"))


def test_our_own_result_files_are_accepted(tmp_path):
    (images := tmp_path / "images").mkdir()
    for n in range(6):
        phantom = vivoseg.make_phantom(
            shape=(128, 128), diameters=(6, 12), volume_scale=1 - n // 3 * 0.3, seed=n
        )
        vivoseg.write(phantom.mask, images / f"fish{n}.tif")
    sheet, out = tmp_path / "sheet.csv", tmp_path / "out"
    sheet.write_text(
        "file,condition\n" + "".join(f"fish{n}.tif,{'bled' if n > 2 else 'sham'}\n" for n in range(6))
    )
    vivoseg.run_batch("measure-vessels", images, out)
    for source, value in (("summary.csv", "mean_diameter_um"), ("*_segments.csv", "diameter_um")):
        done = vivoseg.run_batch("compare-groups", out / source, tmp_path / value, samples=sheet)
        assert not done.failed
        row = pd.read_csv(tmp_path / value / "compare-groups_comparisons.csv").set_index("measure").loc[value]
        assert (row.n_1, row.n_2, row.change_percent) == pytest.approx((3, 3, -30), rel=0.25)
    with pytest.raises(InputError, match="No column tells the groups apart"):
        compare_groups(vivoseg.read_table(out / "summary.csv"))


def test_spelling_and_missing_cells():
    table = LONG.copy()
    table.loc[1, "Genotype"], table.loc[9, "Volume"] = " A.", None
    result = compare_groups(table, group="genotype", value="VOLUME", paired=True)
    assert result.comparisons.n_1.tolist() == [8, 9, 8]
    assert result.comparisons.p_value[0] == pytest.approx(stats.ttest_rel(A[1:], B[1:]).pvalue)


def test_names_are_drawn_as_text():
    figure = compare_groups(WIDE.set_axis([r"$\bad$", "b", "c"], axis=1)).plot
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LONG, {}, "Set paired"),
        (LONG.drop(columns="Fish"), {"paired": True}, "No animal occurs in two"),
        (LONG, {"group": "sex"}, "no column 'sex'"),
        (LONG.head(9), {}, "Two groups or more"),
        (LONG.assign(Genotype=[None, *LONG.Genotype[1:]]), {}, "empty in data row 1"),
        (LONG.assign(Genotype=["aa", *LONG.Genotype[1:]]), {"paired": True}, "'aa' has 1"),
        (WIDE.head(1), {}, "at least 2 animals"),
    ],
)
def test_unclear_tables_are_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        compare_groups(table, **options)


def test_a_mistyped_column_lists_only_the_users_own():
    table = pd.DataFrame({"genotype": list("aabb"), "length": [1.0, 2, 4, 6]})
    with pytest.raises(InputError, match=r"no column 'genotyp'; it has genotype, length\.$"):
        compare_groups([table], group="genotyp")
