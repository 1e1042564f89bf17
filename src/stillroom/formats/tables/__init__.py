"""Captures kept as arrays or tables of numbers: .npz, .npy, .mat and CSV."""
