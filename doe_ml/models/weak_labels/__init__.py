"""Classifiers for few labels, wrong labels and a pool of unlabeled rows."""
