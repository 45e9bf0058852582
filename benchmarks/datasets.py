"""The public data sets, read from the folder that SKCOURSE_DATA names."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

FILES = {
    "spambase": "tabular/spambase.data",
    "satimage": "tabular/satimage.dat",
    "letter": "tabular/letter-recognition.data",
    "magic": "tabular/magic.dat",
    "a9a": "libsvm/a9a",
    "california": "tabular/california_housing.csv",
}


def path_of(name):
    """The file of a data set, given by name or relative path. None where the user lacks it."""
    folder = os.environ.get("SKCOURSE_DATA")
    if folder and (path := Path(folder, FILES.get(name, name))).exists():
        return path
    return None


def split(X, y, shuffle=True):
    """X_train, X_test, y_train, y_test: 80/20, standardised on the training rows."""
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.2, shuffle=shuffle, random_state=0
    )
    scaler = StandardScaler().fit(X_train)
    X_train, X_test = (np.ascontiguousarray(scaler.transform(part)) for part in (X_train, X_test))
    return X_train, X_test, y_train, y_test


def load(name):
    """A data set, in its published split where it has one."""
    path = path_of(name)
    if name == "a9a":
        (X_train, y_train), (X_test, y_test) = _read_sparse(path), _read_sparse(f"{path}.t")
        return X_train, X_test, y_train, y_test
    if name == "california":
        table = pd.read_csv(path).dropna().drop(columns="ocean_proximity")
        value = table.pop("median_house_value")
        return split(table.to_numpy(float), value.to_numpy() / 1e5)
    table = pd.read_csv(path, header=None)
    labels = table.pop(0 if name == "letter" else table.columns[-1])
    return split(table.to_numpy(float), pd.factorize(labels, sort=True)[0], name != "letter")


def _read_sparse(path):
    X, y = load_svmlight_file(path, n_features=123)
    # scikit-learn's SVC refuses the 64-bit indices that its own reader returns.
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y
