"""The models that need no search, and the noise floor that they reveal."""
