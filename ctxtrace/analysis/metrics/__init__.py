"""Numbers about a trace: cache use, cost, window, overlap and subagents."""
