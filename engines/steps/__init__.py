"""The loop's I/O, through the ports. Both engines run exactly these steps."""
