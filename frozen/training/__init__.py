"""Fitting: the one queue that every fit goes through, the gates before it and the caches after it."""
