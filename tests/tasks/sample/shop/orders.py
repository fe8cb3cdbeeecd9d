BOX_SIZE = 6


def round_up(count):
    """The count, made up to whole boxes."""
    return -(-count // BOX_SIZE) * BOX_SIZE
