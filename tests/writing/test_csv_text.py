import numpy as np
import pandas as pd

from riskfold.writing.csv_text import csv_bytes, csv_parts


def test_the_text_is_what_pandas_writes():
    rng, rows = np.random.default_rng(0), 20_000
    wide = rng.normal(size=rows) * 10.0 ** rng.integers(-20, 20, rows)
    wide[:8] = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-4, 1e15, 5e-324]
    table = pd.DataFrame(
        {
            "id": [f"p{k}" for k in range(rows)],
            "wide": wide,
            "risk, %": np.where(rng.random(rows) < 0.3, np.nan, rng.random(rows)),
            "whole": rng.integers(-5, 5, rows),
            "points": pd.array(rng.choice([1, -2, None], rows), "Int64"),
            "flag": rng.random(rows) < 0.5,
            "text": rng.choice(["a,b", 'say "no"', "two\nlines", "", " é ", "NaN", None], rows),
            "objects": pd.Series(rng.choice(["low", None], rows), dtype=object),
            "number": np.arange(rows) * 10**11,
            "tiny": rng.random(rows) * 1e-3,
            "horizon": 6.0,
            "if_known": np.where(rng.random(rows) < 0.9, np.nan, wide),
            "missing": rng.choice(["", "age; sex", "a,b"], rows, p=[0.8, 0.1, 0.1]),
            "level": pd.Categorical(rng.choice(["I", "II", None], rows)),
        }
    )
    for part in (table, table[:1], table[:0]):
        assert csv_bytes(part) == part.to_csv(index=False, lineterminator="\n").encode()
    assert b"".join(csv_parts([table[:7], table[7:]])) == csv_bytes(table)


def test_no_text_can_run_as_a_formula():
    table = pd.DataFrame({"=name": ["=1+1", " @x", "-3", "a-b", "\tx", "a\rb"], "n": -1.5})
    cells = [b"'=1+1", b"' @x", b"-3", b"a-b", b"'\tx", b'"a\rb"']
    assert csv_bytes(table) == b"'=name,n\n" + b"".join(cell + b",-1.5\n" for cell in cells)
