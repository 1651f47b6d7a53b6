"""What a caller may be offered, and the one gate that every launch passes."""
