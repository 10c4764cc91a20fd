"""Short codes that tell values apart without showing them."""

import hashlib


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]
