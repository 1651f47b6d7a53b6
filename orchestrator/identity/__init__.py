"""Authentication. The caller is resolved once for each request, and only subject and roles travel on."""
