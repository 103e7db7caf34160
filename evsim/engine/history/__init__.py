"""The ledger's past, and the queries that a modeller can make of the ledger."""
