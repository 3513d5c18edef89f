"""One module for each step of a project, joining the stages below it."""
