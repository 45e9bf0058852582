"""All that knows how scikit-learn is laid out, or what it keeps private."""
