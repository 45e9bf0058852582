import itertools
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from skcourse.concept import FindS, ID3Classifier
from skcourse.datasets import load_play_tennis, make_monks, read_monks

X, y = load_play_tennis(return_X_y=True, as_frame=True)
TEXT = """\
Outlook = Overcast: Yes (4)
Outlook = Rain
|   Wind = Strong: No (2)
|   Wind = Weak: Yes (3)
Outlook = Sunny
|   Humidity = High: No (3)
|   Humidity = Normal: Yes (2)"""


def entropy(values):
    return stats.entropy(list(Counter(values).values()), base=2)


def plain_id3(X, y, use_ratio):
    """The recursion from the textbook. A leaf is its counts, and a test is (column, branches)."""
    columns = [j for j in range(X.shape[1]) if len(set(X[:, j])) > 1]
    if len(set(y)) == 1 or not columns:
        return dict(Counter(y))
    # The gain is the mutual information between the column and the class.
    gains = {j: entropy(y) + entropy(X[:, j]) - entropy(X[:, j] * 10 + y) for j in columns}
    scores = gains
    if use_ratio:
        average = np.mean(list(gains.values()))
        scores = {j: gain / entropy(X[:, j]) for j, gain in gains.items() if gain > average - 1e-9}
    j = next(j for j in scores if scores[j] > max(scores.values()) - 1e-9)
    parts = {value: X[:, j] == value for value in set(X[:, j])}
    return f"x{j}", {value: plain_id3(X[rows], y[rows], use_ratio) for value, rows in parts.items()}


def nested(node):
    if node.is_leaf:
        return {label: count for label, count in node.counts.items() if count}
    return node.feature, {value: nested(child) for value, child in node.children.items()}


def noisy(seed, n_rows=60):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [2, 5, 3, 2], (n_rows, 4))
    return X, (X[:, 0] + (X[:, 2] == 1) + (rng.random(n_rows) < 0.2)) % 3


@pytest.mark.parametrize("criterion", ["information_gain", "gain_ratio"])
def test_play_tennis_gives_the_textbook_tree(criterion):
    tree = ID3Classifier(criterion=criterion).fit(X, y)
    assert tree.export_text() == TEXT
    assert (tree.get_depth(), tree.get_n_leaves(), tree.score(X, y)) == (2, 5, 1.0)
    assert (tree.root_.entropy, tree.root_.gain) == pytest.approx((0.940, 0.246), abs=1e-3)
    share = 5 / 14 * 0.971 / 0.940
    np.testing.assert_allclose(tree.feature_importances_, [1 - 2 * share, 0, share, share], 0, 1e-3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lowercase", {}),
        ("bom_semicolon", {"sep": ";"}),
        ("crlf_index", {"index_col": 0}),
        ("day_column", {"index_col": 0}),
    ],
)
def test_play_tennis_files_give_that_tree(name, options, data_file):
    table = pd.read_csv(data_file(f"mitchell/playtennis_{name}.csv"), **options)
    text = ID3Classifier().fit(table.iloc[:, :-1], table.iloc[:, -1]).export_text()
    assert text.lower().replace("windy", "wind").replace("rainy", "rain") == TEXT.lower()


def test_a_column_that_numbers_the_rows_is_named():
    with pytest.warns(UserWarning, match="column 'Day' has another value in every row"):
        ID3Classifier().fit(X.assign(Day=range(14)), y)


def test_the_tree_is_that_of_the_plain_recursion():
    criteria_differ = []
    for X, y in map(noisy, range(4)):
        by_gain = nested(ID3Classifier().fit(X, y).root_)
        by_ratio = nested(ID3Classifier(criterion="gain_ratio").fit(X, y).root_)
        assert by_gain == plain_id3(X, y, use_ratio=False)
        assert by_ratio == plain_id3(X, y, use_ratio=True)
        criteria_differ.append(by_gain != by_ratio)
    assert any(criteria_differ)


@pytest.mark.parametrize("n_values", [8, 40, 150])
def test_so_is_the_tree_on_columns_with_many_values(n_values):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, [n_values, 2, n_values, 3], (300, 4)), rng.integers(0, 6, 300)
    for criterion in ("information_gain", "gain_ratio"):
        tree = ID3Classifier(criterion=criterion).fit(X, y)
        assert nested(tree.root_) == plain_id3(X, y, use_ratio=criterion == "gain_ratio")


@pytest.mark.parametrize(("problem", "published"), [(1, 83.2), (2, 69.1), (3, 95.6)])
def test_monk_scores_are_near_the_published_ones(problem, published, data_file):
    train, test = (read_monks(data_file(f"monks/monks-{problem}.{x}")) for x in ("train", "test"))
    tree = ID3Classifier().fit(*train)
    assert tree.score(*train) == 1
    assert 100 * tree.score(*test) == pytest.approx(published, abs=2)


def test_disjunctions_solve_what_conjunctions_cannot():
    xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert ID3Classifier().fit(*xor).score(*xor) == 1
    assert FindS().fit(*xor).covered_negatives_.tolist() == [0, 3]
    assert ID3Classifier(min_gain=1e-6).fit(*xor).export_rules() == "always 0 (2 of 4)"


@pytest.mark.parametrize(
    ("limit", "n_leaves"),
    [
        ({"max_depth": 0}, 1),
        ({"max_depth": 1}, 3),
        ({"min_samples_split": 5}, 5),
        ({"min_samples_split": 6}, 3),
        ({"min_gain": 0.24}, 5),
        ({"min_gain": 0.25}, 1),
        ({"ccp_alpha": 0.23}, 5),
        ({"ccp_alpha": 0.24}, 1),
    ],
)
def test_limits_stop_the_tree(limit, n_leaves):
    assert ID3Classifier(**limit).fit(X, y).get_n_leaves() == n_leaves


def test_cost_complexity_equals_scikit_learns_on_binary_columns():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (2000, 5))
    y = (X[:, 0] & X[:, 1] | X[:, 2]) ^ (rng.random(2000) < 0.2)
    weight, sizes = rng.random(2000), set()
    for alpha in (1e-4, 5e-4, 2e-3, 0.05):
        ours = ID3Classifier(ccp_alpha=alpha).fit(X, y, weight)
        theirs = DecisionTreeClassifier(criterion="entropy", ccp_alpha=alpha).fit(X, y, weight)
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
        np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
        sizes.add(ours.get_n_leaves())
    assert len(sizes) == 4


def least_errors(node, X, y, weight):
    """The (errors, leaves) of the best pruning below a node."""
    as_leaf = (weight[y != node.prediction].sum(), 1)
    if node.is_leaf:
        return as_leaf
    cells = X[:, int(node.feature[1:])]
    stray = ~np.isin(cells, list(node.children))
    parts = [
        least_errors(child, X[cells == value], y[cells == value], weight[cells == value])
        for value, child in node.children.items()
    ]
    errors, leaves = np.sum(parts, axis=0)
    return min(as_leaf, (errors + weight[stray & (y != node.prediction)].sum(), leaves))


@pytest.mark.parametrize("seed", range(5))
def test_reduced_error_pruning_finds_the_best_subtree(seed):
    tree, (X, y) = ID3Classifier().fit(*noisy(seed)), noisy(seed + 10)
    weight = np.arange(len(y)) % 3
    expected, before = least_errors(tree.root_, X, y, weight), tree.get_n_leaves()
    tree.prune(X, y, weight)
    assert (weight[tree.predict(X) != y].sum(), tree.get_n_leaves()) == expected
    assert 1 < tree.get_n_leaves() < before


@pytest.mark.filterwarnings("ignore:y holds .* only in spaces or letter case")
def test_pruning_with_foreign_labels_is_refused():
    tree = ID3Classifier().fit(X, y)
    with pytest.raises(ValueError, match="the tree's classes are"):
        tree.prune(X, y.str.lower())
    assert tree.export_text() == TEXT


def test_an_unseen_value_stops_at_its_test():
    tree = ID3Classifier().fit(X, y)
    rows = [["Fog", "Hot", "High", "Weak"], ["Sunny", "Icy", "Damp", "Weak"]]
    queries = pd.DataFrame(rows, columns=X.columns)
    np.testing.assert_allclose(tree.predict_proba(queries), [[5 / 14, 9 / 14], [3 / 5, 2 / 5]])
    assert tree.apply(queries).tolist() == [0, tree.root_.children["Sunny"].index]


def test_the_rules_decide_every_instance_once_and_as_the_tree_does():
    X_train, X_test, y_train, _ = make_monks(1, as_frame=True, random_state=0)
    tree = ID3Classifier().fit(X_train, y_train)
    rules = re.findall(r"if (.*) then (\d)", tree.export_rules())
    assert any("not in" in condition for condition, _ in rules)
    decided = []
    for condition, label in rules:
        test = compile(condition.replace(" = ", " == "), "rule", "eval")
        rows = enumerate(X_test.to_dict("records"))
        decided += [(i, int(label)) for i, row in rows if eval(test, row)]
    assert sorted(decided) == list(enumerate(tree.predict(X_test)))
    by_class = itertools.chain(*(tree.export_rules(label).splitlines() for label in (0, 1)))
    assert sorted(by_class) == sorted(tree.export_rules().splitlines())
    with pytest.raises(ValueError, match="label=2"):
        tree.export_rules(2)


def test_each_node_knows_its_rows():
    tree = ID3Classifier().fit(X, y)
    nodes = list(tree.root_.walk())
    assert [node.depth for node in nodes] == [0, 1, 1, 2, 2, 1, 2, 2]
    assert nodes[3].hypothesis.as_rule() == "Outlook = Rain and Wind = Strong"
    assert nodes[3].parent.feature == "Wind"
    for node in nodes:
        assert +Counter(node.counts) == Counter(y[node.hypothesis.covers(X)])


@pytest.mark.parametrize("unit", [1e-300, 1 / 14, 1e300])
def test_the_unit_of_the_weights_does_not_matter(unit):
    tree = ID3Classifier().fit(X, y, np.full(14, unit))
    assert re.sub(r"\(.*", "", tree.export_text()) == re.sub(r"\(.*", "", TEXT)


def test_vastly_unequal_weights_give_finite_gains():
    tree = ID3Classifier().fit(X, y, np.where(np.arange(14) < 7, 1e200, 1e-200))
    assert tree.score(X[:7], y[:7]) == 1
    assert tree.feature_importances_.sum() == pytest.approx(1)
