"""Who is calling. It is resolved once, at the door; only subject and roles travel on."""
