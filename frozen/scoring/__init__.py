"""From predictions to metrics, verdicts and the portfolio."""
