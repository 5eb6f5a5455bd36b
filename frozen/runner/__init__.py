"""The sandbox, which is the only place where blocks run. It knows nothing of gates or windows."""
