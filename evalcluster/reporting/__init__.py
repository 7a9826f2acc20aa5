"""This package presents a sweep's results in files, in the terminal and in MLflow."""
