"""Files to streams of records. Formats are told by content, never by name."""
