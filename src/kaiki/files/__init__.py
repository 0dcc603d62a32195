"""Reading tables from files as people really save them, and writing files safely."""
