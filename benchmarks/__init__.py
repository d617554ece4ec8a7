"""Timings and error rates. None of them is a test."""
