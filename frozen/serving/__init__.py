"""A fitted portfolio outside the pipeline: what an export holds, and the code that scores with it."""
