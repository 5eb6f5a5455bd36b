"""Finding the expressions that explain what a base model cannot."""
