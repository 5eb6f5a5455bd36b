"""Using a recorded run again: verifying it, restoring its experiments and predicting with it."""
