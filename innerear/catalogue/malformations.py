"""The classes of malformation, after Sennaroglu and Bajin (2017). `simulate/malformations.py` draws each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MalformationClass:
    title: str
    simulated: str  # how the simulator draws it, from the mildest ear to the worst


Malformation = str  # a key of the table

MALFORMATION_CLASSES = {
    "labyrinthine_aplasia": MalformationClass(
        "labyrinthine aplasia",
        "No labyrinth; the auditory canal narrow to absent; a small pyramid; the facial canal displaced",
    ),
    "rudimentary_otocyst": MalformationClass(
        "rudimentary otocyst", "As labyrinthine aplasia, with a cyst of 5 to 2 mm and no auditory canal"
    ),
    "cochlear_aplasia": MalformationClass(
        "cochlear aplasia",
        "Dense bone for cochlea and nerve canal; a narrow auditory canal; sometimes a wide vestibule",
    ),
    "common_cavity": MalformationClass("common cavity", "One ovoid of 7.5 to 11.5 mm; canals normal to absent"),
    "hypoplasia_1": MalformationClass("cochlear hypoplasia I", "A round bud of 3 to 1.2 mm"),
    "hypoplasia_2": MalformationClass(
        "cochlear hypoplasia II", "82% to 55% of the size, with septa and modiolus defective"
    ),
    "hypoplasia_3": MalformationClass("cochlear hypoplasia III", "1.9 to 1.25 turns, at 90% to 65% of the size"),
    "hypoplasia_4": MalformationClass(
        "cochlear hypoplasia IV", "A normal basal turn; upper turns of 60% to 30%, set forwards"
    ),
    "incomplete_partition_1": MalformationClass(
        "incomplete partition I", "An empty cyst, and a vestibule 1.3 to 1.8 times as wide"
    ),
    "incomplete_partition_2": MalformationClass(
        "incomplete partition II", "The upper turns as one cyst, a short modiolus, and an aqueduct of 1.5 to 4.5 mm"
    ),
    "incomplete_partition_3": MalformationClass(
        "incomplete partition III", "No modiolus; a wide opening into a bulbous auditory canal; a thin capsule"
    ),
    "enlarged_aqueduct": MalformationClass("enlarged vestibular aqueduct", "1.5 to 8 mm at its midpoint"),
    "narrow_aperture": MalformationClass(
        "narrow cochlear nerve canal", "A nerve canal of 1.3 mm to closed; sometimes a narrow auditory canal"
    ),
    "absent_canals": MalformationClass("absent semicircular canals", "The lateral canal, then all three"),
    "dysplastic_canals": MalformationClass(
        "dysplastic semicircular canals", "A short, wide lateral canal with a small bone island or none"
    ),
    "ossified_cochlea": MalformationClass("ossified cochlea", "A quarter to all of the duct filled with new bone"),
}
MALFORMATIONS: tuple[Malformation, ...] = tuple(MALFORMATION_CLASSES)
