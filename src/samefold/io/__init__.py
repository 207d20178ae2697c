"""Reading tables, writing Arrow files and output folders, and talking to child processes."""
