"""From a reference to a `Trace`: finding, joining and building."""
