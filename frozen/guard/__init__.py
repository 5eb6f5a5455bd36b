"""What a candidate is checked by: the pins, static checks, and probes of its behaviour."""
