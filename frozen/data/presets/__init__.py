"""Named data sets, which are downloaded or simulated."""
