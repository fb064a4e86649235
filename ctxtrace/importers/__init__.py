"""Other tools' logs, read into the calls that the store gives. Each importer knows its format by content."""

from ctxtrace.store import BASELINE_KEY as BASELINE_KEY
