"""This package carries out each value of `action=`, such as run, plan or report.

An action ties together the other packages: config, execution, store, analysis and reporting.
"""
