"""A candidate on its windows: the gates, the executor and the cache of predictions."""
