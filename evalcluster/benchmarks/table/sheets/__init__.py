"""This package joins the labels in `labels_from`, such as filled-in sheets, to a table's rows."""
