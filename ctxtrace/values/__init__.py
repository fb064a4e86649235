"""JSON values: encoding any Python object, finding media, and reading a value's text."""
