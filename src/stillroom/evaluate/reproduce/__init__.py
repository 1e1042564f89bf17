"""The experiments of the two papers, repeated on the simulator and on real recordings."""
