"""The only place where blocks run."""
