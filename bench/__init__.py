"""Times Sluice against the server's own bulk paths and against its peers."""
