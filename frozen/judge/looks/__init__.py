"""The record of which test rows have been scored."""
