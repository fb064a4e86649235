"""`ctxtrace run` puts this folder on PYTHONPATH, so that each Python it starts runs sitecustomize.py."""
