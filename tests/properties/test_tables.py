"""What must hold for every operation on tables, tried on its example."""

import numpy as np
import pandas as pd
import pytest

from properties.calls import operations_taking

every_operation = pytest.mark.parametrize("name", operations_taking("table"))


def measured(table):
    return list(table.select_dtypes(float))


def with_cells(table, value, rows=slice(None)):
    table = table.copy()
    table.loc[table.index[rows], measured(table)] = value
    return table


@every_operation
def test_how_pandas_holds_the_table_does_not_matter(name, example_of):
    call, expected = example_of(name)
    for change in (
        lambda table: table[table.columns[::-1]],
        lambda table: table.set_axis([7] * len(table)),
        lambda table: table.astype(object),
        lambda table: table.astype(str),
        lambda table: table.convert_dtypes(),
        lambda table: table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")),
    ):
        assert call.with_input(change).run().differences(expected) == []


@every_operation
def test_the_order_of_the_rows_does_not_matter(name, example_of):
    call, expected = example_of(name)
    # The first row says which group is the control.
    shuffled = call.with_input(lambda t: t.iloc[[0, *np.random.default_rng(0).permutation(range(1, len(t)))]])
    assert shuffled.run().only("^summary").differences(expected.only("^summary")) == []


@every_operation
def test_a_missing_value_is_missing_however_it_is_written(name, example_of, tmp_path):
    call, complete = example_of(name)
    blank = call.with_input(lambda table: with_cells(table, np.nan, slice(1)))
    expected = blank.run(render_into=tmp_path).only("^summary")
    assert not expected.error
    assert all(np.isfinite(value) for value in expected.values.values() if value.dtype.kind == "f")
    assert expected.values.keys() == complete.only("^summary").values.keys()
    infinite = call.with_input(lambda table: with_cells(table, np.inf, slice(1)))
    for same in (infinite, blank.with_input(lambda table: table.convert_dtypes())):
        assert same.run().only("^summary").differences(expected) == []


@every_operation
def test_too_little_data_is_refused_or_claims_nothing(name, example_of, tmp_path):
    call = example_of(name)[0]
    for change in (
        lambda table: pd.DataFrame(),
        lambda table: table[:0],
        lambda table: table[:1],
        lambda table: with_cells(table, np.nan),
        lambda table: with_cells(table, 5.0),
    ):
        scarce = call.with_input(change)
        outcome = scarce.run(render_into=tmp_path)
        for key, value in outcome.only(r"^summary\.(p_value|pearson_r|icc|accuracy)$").values.items():
            assert np.isnan(value), key
        if counts := outcome.only(r"^summary\.objects_").values:
            assert sum(counts.values()) == len(scarce.input)


@every_operation
def test_odd_headings_and_other_types_are_named(name, example_of):
    call = example_of(name)[0]
    doubled = call.with_input(lambda table: pd.concat([table, table[measured(table)[-1]]], axis=1))
    assert repr(measured(call.input)[-1]) in doubled.run().error
    assert "DataFrame" in call.with_input(lambda table: "table.csv").run().error
    numbered, spelled = (
        call.with_input(lambda table, heading=heading: table.join(pd.Series(table.index, name=heading))).run()
        for heading in (3, "3")
    )
    assert numbered.differences(spelled) == []
