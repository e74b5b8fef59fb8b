"""Near copies of reported mail, known by fingerprints that survive small edits."""
