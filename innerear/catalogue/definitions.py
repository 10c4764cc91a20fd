"""What each landmark is called, and where it lies, for the person who places or reads it."""

from .landmarks import SIDES

# A head landmark is listed without its side.
DEFINITIONS = {
    "cochlear_apex": "The tip of the cochlea; without a cochlea, where it would be.",
    "cochlear_base": "The middle of the nerve canal, just below the cochlea's base.",
    "auditory_canal": "On the internal auditory canal's axis, about 9 mm from the cochlear base.",
    "superior_canal_peak": "The highest point of the superior semicircular canal.",
    "condyle": "The top of the jaw's condyle.",
    "nasion": "The deepest point of the skin between brow and nose.",
    # Set A
    "nerve_canal_anterior": "The front wall of the bony cochlear nerve canal, seen axially.",
    "nerve_canal_posterior": "The back wall of the bony cochlear nerve canal, seen axially.",
    "facial_nerve_exit": "Where the facial nerve leaves the internal auditory canal.",
    "facial_nerve_near_cochlea": "The facial nerve's closest point to the cochlea.",
    "geniculate_ganglion": "The facial nerve's first bend.",
    # Set B
    "sigmoid_sinus": "The sinus's wall where it is closest to the external canal.",
    "external_canal": "The canal's wall where it is closest to the sigmoid sinus.",
    "jugular_bulb": "The bulb's wall closest to the round window.",
    "carotid_artery": "The artery's wall closest to the cochlea's basal turn.",
    "basal_turn": "The basal turn's wall closest to the jugular bulb.",
    "round_window_anterior": "The front edge of the round window.",
    "round_window_posterior": "The back edge of the round window.",
    "stapes_anterior_crus": "The middle of the stapes' front crus.",
    "stapes_posterior_crus": "The middle of the stapes' back crus.",
    "incus_short_process": "The tip of the short process.",
    "pyramidal_process": "The tip of the process, in the middle ear's back wall.",
    "cochleariform_process": "The tip of the process, in front of the oval window.",
    # Labyrinth
    "apical_turn": "The centre of the cochlea's last turn.",
    "middle_turn": "The middle of the duct at 540°, counted from the lateral side of the modiolus.",
    "basal_turn_inferior": "The middle of the duct at 90°, counted from the lateral side of the modiolus.",
    "basal_turn_medial": "The middle of the duct at 180°, counted from the lateral side of the modiolus.",
    "basal_turn_superior": "The middle of the duct at 270°, counted from the lateral side of the modiolus.",
    "vestibule": "The centre of the vestibule.",
    "lateral_canal": "In the lumen, at the most lateral point of the canal's arc.",
    "superior_canal": "In the lumen, halfway up the canal's front limb.",
    "posterior_canal": "In the lumen, at the point of the canal's arc farthest from the vestibule.",
    "common_crus": "In the lumen, where the superior and posterior canals join.",
    "modiolus": "The middle of the bony core of the cochlea.",
    "aqueduct_midpoint": "In the vestibular aqueduct, halfway from the vestibule to its opening.",
}
SET_TITLES = {"set_a": "set A", "set_b": "set B", "labyrinth": "labyrinth"}


def definition(name: str) -> str:
    side, _, rest = name.partition("_")
    return DEFINITIONS[rest if side in SIDES else name]


def title(name: str) -> str:
    return name.replace("_", " ").capitalize()
