"""Pod agents and tools written from the protocols alone. They import nothing of the product."""
