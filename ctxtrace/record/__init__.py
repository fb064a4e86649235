"""Recording: `dump_context`, `tag`, the hooks on HTTP libraries, and `ctxtrace run`.

Nothing here may harm the application, or load a UI or a tokenizer.
"""
