"""The one gate that every launch passes."""
