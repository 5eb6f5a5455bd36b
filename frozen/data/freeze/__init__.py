"""From a spec to frozen windows."""
