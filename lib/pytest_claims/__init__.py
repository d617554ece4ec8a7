"""Interpretability claims as pre-registered pytest tests that can lose."""
