"""`Run`: what to train and how to evaluate it, frozen, and its id.

Every default here is the protocol's value, and ids leave out whatever holds its default. So a new field
keeps old ids as long as its default gives the old behaviour, and no default may ever change.
"""
