"""The asv suite: time and peak memory on synthetic data, to follow from commit to commit."""
