import numpy as np
import pytest
from sklearn.preprocessing import OneHotEncoder

from skcourse.datasets import make_monks, read_monks

LINES = " 1 1 1 1 1 3 1 data_5\n 0 3 2 2 3 4 2 data_384\n"


def labels_by_row(X, y):
    return dict(zip(map(tuple, X.tolist()), y.tolist(), strict=True))


def count_wrong(X_train, X_test, y_train, y_test):
    truth = labels_by_row(X_test, y_test)
    return sum(truth[row] != label for row, label in labels_by_row(X_train, y_train).items())


@pytest.mark.parametrize(
    ("problem", "n_rows", "n_positive", "n_wrong"),
    [(1, 124, 216, 0), (2, 169, 142, 0), (3, 122, 228, 6)],
)
def test_sizes_and_noise_are_the_published_ones(problem, n_rows, n_positive, n_wrong):
    X_train, X_test, y_train, y_test = split = make_monks(problem, random_state=0)
    assert len(labels_by_row(X_train, y_train)) == len(X_train) == n_rows
    assert len(labels_by_row(X_test, y_test)) == 432
    assert (y_test.sum(), count_wrong(*split)) == (n_positive, n_wrong)


@pytest.mark.parametrize("problem", [1, 2, 3])
def test_the_definitions_agree_with_the_original_files(problem, data_file):
    X_train, X_test, _, y_test = make_monks(problem)
    X, y = read_monks(data_file(f"monks/monks-{problem}.test"))
    assert labels_by_row(X, y) == labels_by_row(X_test, y_test)
    X_file, y_file = read_monks(data_file(f"monks/monks-{problem}.train"))
    assert X_file.shape == X_train.shape
    assert count_wrong(X_file, X, y_file, y) == (6 if problem == 3 else 0)


def test_noise_and_seed_can_be_chosen():
    assert count_wrong(*make_monks(3, noise=0, random_state=0)) == 0
    assert count_wrong(*make_monks(1, noise=0.25, random_state=0)) == 31
    first, again, other = (make_monks(random_state=seed)[0] for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_one_hot_columns_are_those_of_the_encoder():
    plain = make_monks(as_frame=True)[1]
    encoder = OneHotEncoder(sparse_output=False).set_output(transform="pandas")
    assert make_monks(one_hot=True, as_frame=True)[1].equals(encoder.fit_transform(plain))


@pytest.mark.parametrize("bad", [{"problem": 4}, {"problem": "1"}, {"noise": 5}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_monks(**bad)


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n\r\n").encode(),
        LINES.replace(" ", "\t").encode(),
        LINES.replace(" 3 ", "\t3  ").encode(),
        b"# caf\xe9\n1 1 1 1 1 3 1\n0 3 2 2 3 4 2",
        b'Class;A1;A2;A3;A4;A5;A6;Id\n"1";1;1;1;1;3,0;1;x;;\n;;;\n0; 3; 2; 2; 3; 4; 2; y\n',
        b",a6,a5,a4,a3,a2,a1,class,note\n0,1,3,1,1,1,1,1e0,x\n1,2,4,3,2,2,3,0.0e+00,\n",
        b",1,1,1,1,1,3.0,1,data_5\n,0,3,2,2,3,4,2,data_384\n",
    ],
)
def test_files_are_read_as_people_save_them(content, tmp_path):
    (tmp_path / "monks").write_bytes(content)
    X, y = read_monks(str(tmp_path / "monks"))
    assert (X.tolist(), y.tolist()) == ([[1, 1, 1, 1, 3, 1], [3, 2, 2, 3, 4, 2]], [1, 0])
    assert read_monks(tmp_path / "monks", one_hot=True)[0].shape == (2, 17)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "no rows"),
        (LINES + "1 1 1 1", "Line 3 .* 4 fields"),
        (LINES + "1 1 1 1 1 5 1 data_9", "Line 3 .* '5' for a5"),
        (LINES + "1 1 1 1 1 1 data_9", "Line 3 .* 'data_9' for a6"),
        ("1,1,,1,1,1,1,2", "Line 1 .* '' for a2"),
        ("1,1,1,1,1,1,1,9\n,1,1,1,1,1,1,2", "Line 2 .* '' for class"),
        ("a1,a2,a3,a4,a5,a6,y\n1,1,1,1,1,1,1", "Line 1 .* 'a1' for class"),
        ("a1,a2,a3,a4,a5,a6,class\n1,1,1,1,1,1", "Line 2 .* '' for class"),
        (LINES + "#N/A 1 1 1 1 1 1", "Line 3 .* '#N/A' for class"),
        (LINES + "1 1.5 1 1 1 1 1", "Line 3 .* '1.5' for a1"),
    ],
)
def test_a_bad_line_is_named(content, message, tmp_path):
    (tmp_path / "monks").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_monks(tmp_path / "monks")


PIECES = [
    *(bytes([byte]) for byte in b"0123459 \t\r\n,;#\"'.-e_\x00\x1a\x85\xa0\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", "\u0663\u2028".encode(), b"nan", b"1e999", b"# "),
    b"\nclass a1 a2 a3 a4 a5 a6\n",
    b"\nid;a6;a5;a4;a3;a2;a1;CLASS\n",
]


def is_read(path, content):
    """Whether the file gives a valid table. The only other outcome allowed is an explanation."""
    path.write_bytes(content)
    try:
        X, y = read_monks(path)
    except ValueError as error:
        failure = error
    else:
        assert X.shape == (len(y), 6)
        assert ((X >= 1) & (X <= [3, 3, 2, 3, 4, 2])).all()
        assert set(y.tolist()) <= {0, 1}
        return True
    assert "Each line of a MONK file" in str(failure)
    return False


def test_any_damage_gives_a_table_or_an_explanation(tmp_path):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(500):
        content = LINES.replace(" ", rng.choice([" ", " ", "\t", ",", ";"])).encode()
        for _ in range(rng.choice([1, 2, 3, 40])):
            at, piece = rng.integers(len(content) + 1), PIECES[rng.integers(len(PIECES))]
            content = content[:at] + piece + content[at + rng.integers(3) :]
        outcomes.append(is_read(tmp_path / "monks", content))
    assert 30 < sum(outcomes) < 470


@pytest.mark.parametrize("piece", [b" ", b" \t", b" #", b"# ", b";", b"9", b'"', b"\x1a", b"\n"])
def test_a_long_run_of_anything_ends(tmp_path, piece):
    """A pattern that backtracks would take minutes over these."""
    assert not is_read(tmp_path / "monks", b"x" + piece * 100_000 + b"x")
