"""The gates that a candidate passes: pins, static checks, probes and the sealed test."""
