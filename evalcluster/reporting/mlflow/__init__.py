"""This package logs sweeps and trainings to MLflow."""
