"""Distances, neighbour searches and window sums, for k-NN, the densities and the smoothers.

Start with `index` for the searches, and with `window_sums` for the sums.
"""
