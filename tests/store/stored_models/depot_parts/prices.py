"""A module with a variable that changes during a run."""

quotes = 0


def price(weight):
    global quotes
    quotes += 1
    return weight * 2 + quotes % 3
