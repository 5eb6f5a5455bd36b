"""From a dataset spec to frozen windows."""
