"""What clients reach over HTTP: the pages, above one folder for each protocol."""
