"""Other tools' files: a module for each in readers/ and writers/, and what those share."""
