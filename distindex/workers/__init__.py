"""The plain classes behind the extractor and trainer actors. They know nothing of Ray."""
