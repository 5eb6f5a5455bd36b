"""The researcher that is a language model."""
