"""A file beside a scenario, which one of its functions imports when it is called."""

RATE = 0.25


def tax(amount):
    return amount * RATE
