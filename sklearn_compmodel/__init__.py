"""Compositional models of categorical tables for scikit-learn."""
