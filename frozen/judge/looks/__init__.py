"""The record of which test rows have been scored, and of what was tried before."""
