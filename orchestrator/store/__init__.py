"""The store of conversations, turns, messages, waits and runs, in SQLite or PostgreSQL.

A function that takes a `Connection` runs inside one transaction, on a database thread. Whatever changes
the order of a conversation's turns locks the conversation's row first.
"""
