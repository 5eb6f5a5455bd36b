"""From predictions to verdicts, the portfolio and the one look at the test window."""
