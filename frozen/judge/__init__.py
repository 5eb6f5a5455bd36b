"""From predictions to verdicts, the portfolio and the record of looks. Nothing here trains a model."""
