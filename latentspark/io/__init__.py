"""Users' files and tables in; results and run.json out."""
