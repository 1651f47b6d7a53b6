"""Full-text search of what was said. docs/adr/search.md gives the reasons.

A turn writes nothing here. Its commits move `conversations.updated_at`, and `indexing` later turns what
`said` finds in its row into entries. `words` splits both entries and queries, so each database only has to
look up ready-made words: `fts5` and `tsvector` are those two indexes. `finding` answers a query.
"""

from orchestrator.store.search import tables

__all__ = ["tables"]
