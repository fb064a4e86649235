"""Jobs that combine loading, analysis and checks. They print nothing."""
