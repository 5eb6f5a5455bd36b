"""Choosing the ensemble's members and their weights."""
