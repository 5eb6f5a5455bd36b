"""The research loop. It reaches the pipeline through DVC and the files that stages write."""
