"""Measurements that claims are built from."""
