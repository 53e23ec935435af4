"""Planning a survey: a design's precision and privacy, and the power of a test."""
