"""The scikit-learn interface: validation and defaults around the problems."""
