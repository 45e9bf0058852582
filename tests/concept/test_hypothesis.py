import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skcourse.concept import FindS, Hypothesis

ANY, EMPTY = Hypothesis.ANY, Hypothesis.EMPTY


def test_the_order_is_inclusion_of_the_covered_rows():
    rows = list(itertools.product("abc", repeat=2))
    hypotheses = [Hypothesis(pair) for pair in itertools.product(["a", "b", ANY, EMPTY], repeat=2)]
    covered = {h: {row for row in rows if h.covers(row)} for h in hypotheses}
    assert len(covered) == 3 * 3 + 1
    assert covered[Hypothesis(["a", ANY])] == {("a", "a"), ("a", "b"), ("a", "c")}
    for g, h in itertools.product(hypotheses, repeat=2):
        a, b = covered[g], covered[h]
        assert (g >= h, g > h, g <= h, g < h, g == h) == (a >= b, a > b, a <= b, a < b, a == b)


def test_it_prints_as_in_the_textbook_and_as_a_rule():
    h = Hypothesis(["Sunny", ANY, True, np.float64(2)], ["Sky", "Wind", "Dry", "Crew"])
    assert str(h) == repr(h) == "⟨Sunny, ?, True, 2⟩"
    assert h.as_rule() == "Sky = Sunny and Dry = True and Crew = 2"
    assert h.conditions == {"Sky": "Sunny", "Dry": True, "Crew": 2}
    assert (h["Sky"], h[1], len(h)) == ("Sunny", ANY, 4)
    nothing = Hypothesis(["a", EMPTY])
    assert (str(nothing), nothing.as_rule(), nothing.is_empty) == ("⟨∅, ∅⟩", "never", True)
    assert Hypothesis([ANY, ANY]).as_rule() == "always"
    assert str(Hypothesis(["a, b", "", " c"])) == "⟨'a, b', '', ' c'⟩"


@pytest.mark.parametrize("text", ["?", "∅"])
def test_a_value_that_looks_like_a_symbol_is_a_value(text):
    model = FindS().fit([[text, "a"], [text, "b"], ["x", "a"]], [1, 1, 0])
    assert model.hypothesis_ == Hypothesis([text, ANY]) != Hypothesis([ANY, ANY])
    assert str(model.hypothesis_) == f"⟨'{text}', ?⟩"
    assert model.predict([[text, "c"], ["y", "a"]]).tolist() == [1, 0]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_it_covers_tables_and_checks_their_columns(frame):
    h = Hypothesis(["a", ANY], ["p", "q"])
    table = frame({"p": ["a", "b", None], "q": [None, 1, 2]})
    assert h.covers(table).tolist() == [True, False, False]
    with pytest.raises(ValueError, match=r"needs \('p', 'q'\)"):
        h.covers(table[["q", "p"]])
    with pytest.raises(ValueError, match="X has 1 columns"):
        h.covers(["a"])


def test_a_pickle_keeps_symbols_and_names():
    h = pickle.loads(pickle.dumps(Hypothesis(["?", ANY], ["p", "q"])))
    assert (h.constraints, h.feature_names) == (("?", ANY), ("p", "q"))


def test_nonsense_is_refused():
    with pytest.raises(TypeError, match="one for each attribute"):
        Hypothesis("Sunny")
    with pytest.raises(ValueError, match=r"Hypothesis\.ANY"):
        Hypothesis(["a", None])
    with pytest.raises(ValueError, match="2 distinct names"):
        Hypothesis(["a", "b"], ["p", "p"])
    with pytest.raises(ValueError, match="different numbers"):
        max(Hypothesis(["a"]), Hypothesis(["a", "b"]))
