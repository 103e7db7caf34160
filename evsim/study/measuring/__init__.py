"""How one run becomes one number for each measure, in a comparison and in a sweep."""
