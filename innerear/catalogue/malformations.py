"""The malformations that InnerEar simulates and reports on."""

from typing import Literal, get_args

Malformation = Literal[
    "labyrinthine_aplasia",
    "rudimentary_otocyst",
    "cochlear_aplasia",
    "common_cavity",
    "hypoplasia_1",
    "hypoplasia_2",
    "hypoplasia_3",
    "hypoplasia_4",
    "incomplete_partition_1",
    "incomplete_partition_2",
    "incomplete_partition_3",
    "enlarged_aqueduct",
    "narrow_aperture",
    "absent_canals",
    "dysplastic_canals",
    "ossified_cochlea",
]
MALFORMATIONS: tuple[Malformation, ...] = get_args(Malformation)
