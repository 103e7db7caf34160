"""The kernel.

Definition (`definition`) says which tuples are possible, Selection (`selection`) picks one, and
Activation (`activation`, `event`, `stepped`) says when each agent is asked. The `ledger` beneath
them says who is held. `kernel` carries an interaction from its decision to its outcome.
"""
