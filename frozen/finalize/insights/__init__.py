"""The figures behind the report's charts."""
