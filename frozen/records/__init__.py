"""The schema of each stored result. Nothing here imports a heavy library.

Every stored run must still open, so a new field needs a default, or a step in agent/record/migrations.py.
"""
