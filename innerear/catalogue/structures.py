"""The fluid spaces of the inner ear, as the values of a label map."""

from enum import IntEnum


class Structure(IntEnum):
    NONE = 0
    COCHLEA = 1
    VESTIBULE = 2  # with its three canals
    NERVE_CANAL = 3
    AUDITORY_CANAL = 4
    AQUEDUCT = 5
