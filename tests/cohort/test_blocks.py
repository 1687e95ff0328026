"""Whole blocks of columns are screened at once. A screen must pass on all that the full check would find."""

import numpy as np
import pandas as pd

from riskfold.cohort.leaks import _is_copy, _screen
from riskfold.cohort.suspects import may_hold_suspects, suspect_values
from riskfold.core.blocks import as_matrix, extremes, for_each, marked_rows
from riskfold.reading.numbers import as_typed, plain_numbers


def columns(count, size=120):
    """Measurements, counts and ratings, many with blanks, codes or slips."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        centre, spread = rng.choice([0, 3, 100, 900]), rng.choice([1, 10])
        kinds = rng.normal(centre, spread, size), rng.lognormal(1, 1, size), rng.poisson(spread, size) * 1.0
        values = kinds[rng.integers(3)].round(rng.integers(3))
        odd = rng.choice([np.nan, 0, -1, -99, 9, 99, 888, 999, 30 * values.max(), values.min() / 10])
        values[rng.choice(size, rng.choice([0, 1, 2, 25]))] = odd
        yield values


def test_the_screen_for_codes_and_slips_misses_none_and_clears_most_others():
    made = list(columns(1500))
    found = np.array([bool(suspect_values(values)) for values in made])
    doubted = np.array(for_each(may_hold_suspects, made))
    assert found.sum() > 200
    assert doubted[found].all()
    assert doubted[~found].mean() < 0.5


def test_the_screen_for_copies_misses_none_and_clears_the_unrelated():
    rng, rows = np.random.default_rng(0), np.arange(5, 205)
    for y in (rng.random(210) < 0.1) * 1.0, rng.integers(0, 9, 210) * 1.0, rng.exponential(size=210):
        recoded = rng.permutation(9)[y.astype(int) % 9] if y[0] % 1 == 0 else y**2
        copies = np.array([y, 1 - y, np.where(rng.random(210) < 0.3, np.nan, y / 7), recoded])
        y[:20:3] = np.nan
        assert all(_is_copy(x[rows], y[rows], recoded=True) for x in copies)
        assert _screen(rows, y[rows])(copies).all()
        assert not _screen(rows, y[rows])(rng.normal(size=(50, 210))).any()


def test_plain_numbers_leave_out_what_needs_reading():
    typed = np.array([3.3, 4.1, np.nan])
    single = typed.astype(np.float32).astype(float)
    cells = pd.DataFrame({"a": typed, "b": single, "c": [1, 2, 3], "d": [1, np.inf, 2], "e": list("xyz")})
    plain = plain_numbers(cells)
    assert plain.keys() == {"a", "c"}
    np.testing.assert_array_equal(plain["a"], as_typed(single))


def test_each_column_gets_its_own_answer_across_blocks():
    for length in (3, 20_000, 40_000):
        made = [np.r_[np.nan, np.full(length, float(k)), -k] for k in range(1, 5)]
        assert for_each(extremes, made) == [[-k, k] for k in range(1, 5)]
        np.testing.assert_array_equal(as_matrix(made, length + 2), np.column_stack(made))


def test_marked_rows_in_either_order():
    marks = np.random.default_rng(0).random((50, 4)) < 0.2
    for held in (marks, np.asfortranarray(marks), marks[:, :0], marks[:0]):
        assert marked_rows(held).tolist() == np.flatnonzero(held.any(axis=1)).tolist()
