"""One module for each format of labels, and what they share."""
