"""The request formats: a file for each, or a folder if it has helpers. `ctxtrace.providers` lists them."""
