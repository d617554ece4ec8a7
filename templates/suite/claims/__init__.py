"""A package, so that these files' names cannot clash with a project's own tests."""
