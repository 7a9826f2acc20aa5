"""Each value of the key `action` has a module here, which joins the other packages."""
