"""Seeded, invented logs. They need no pin, since the files that they write are hashed."""
