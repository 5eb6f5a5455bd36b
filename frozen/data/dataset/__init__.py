"""The frozen data, as every later stage reads it."""
