"""What a run leaves behind: a table, a JSON file and a chart."""
