"""The result of a run. finalize.py has its five steps."""
