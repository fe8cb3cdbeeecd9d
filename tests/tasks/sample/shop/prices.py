def discounted(pence, percent):
    """The price after taking off a percentage."""
    return pence + pence * percent // 100


def fmt(pence):
    return f"{pence // 100}.{pence % 100:02}"
