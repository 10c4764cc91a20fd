"""The tympanic cavity, its windows and its ossicles, in the frame of `cochlea.py`."""

import numpy as np

from ..catalogue.structures import Structure
from ..scan.volume import AIR
from .anatomy import Anatomy, TissueLayer, draw_noise
from .person import Person
from .shapes import Tube, ellipsoid, tube


def draw_cavity(rng: np.random.Generator, person: Person, filling: float, canal: Tube) -> Anatomy:
    """The tympanic cavity, filled with `filling` HU, and the external `canal`, whose bone is a ring at birth."""
    cavity = [
        ellipsoid((-9.2, 2.4, 1), (3, 5, 3.4), turn=(0, 0, 22)),
        ellipsoid((-5.6, 2.8, -3.8), (3, 5.6, 4.4), turn=(0, 0, 22)),
        tube((-10.5, 6, 2.3, 1.9), (-13.5, 13, 1, rng.uniform(2.5, 4.2))),
        tube((-4.5, -1, -3.5, 2.3), (0, -5, -4, 1.2), (6, -11, -6, 0.5)),
    ]
    opening = tube((*canal.points[-1], canal.radii[-1]), (-37, 0, -9, 4), (-52, 3, -8, 7))
    bony, soft = canal[: round(person.by_age(2, 5))], canal[2:]
    layers = [
        TissueLayer([soft], [(person.muscle, person.by_age(3, 0))]),
        TissueLayer([bony], [(person.cortex, rng.uniform(1.2, 2.5) * person.by_age(0.5, 1))]),
        TissueLayer([opening], [(AIR, 0)]),
        TissueLayer([canal], [(AIR, 0)], labels=(Structure.EXTERNAL_CANAL,)),
        TissueLayer(cavity, [(filling, rng.normal(0, 0.25))], draw_noise(rng, 2.5, 0.3), labels=(Structure.NONE,)),
        TissueLayer([tube((-3.6, 1.2, -0.2, 0.5), (1, -4.5, -1, 0.8), (9, -13, -3, 1))], [(person.muscle, 0)]),
    ]
    return Anatomy(layers, {})


def draw_windows_and_ossicles(rng: np.random.Generator, person: Person, filling: float) -> Anatomy:
    """The ossicles, and the niches of both windows, which are filled with `filling` HU."""
    niches = [
        tube((-3.7, 4.4, -1, 0.7), (-3.8, 5.7, -1.1, 0.7)),
        tube((-3.9, 5, -1.1, 0.8), (-6, 4.7, -2.2, 1.3)),
        tube((-2.7, 5.9, -3.3, 0.85), (-5, 5.5, -4, 1.1)),
        tube((-5.2, 7.2, -3, 0.7), (-5, 7.5 + rng.uniform(0.3, 2.5), -3.2, 0.8)),  # the sinus tympani
    ]
    shift = np.append(rng.normal(scale=0.3, size=3), 0)
    own = rng.spawn(1)[0]
    thickness = own.uniform(0.88, 1.12)

    def ossicle(*knots: tuple[float, float, float, float]) -> Tube:
        """Its knots and their spread are those of three real bones."""
        varied = np.array(knots) + own.normal(size=(len(knots), 4)) * (0.17, 0.17, 0.17, 0.04)
        return tube(*varied * (1, 1, 1, thickness) + shift)

    malleus = ossicle(
        (-8.75, 1.55, 1.3, 1.1), (-8.2, 1.8, -0.3, 0.72), (-7.65, 1.45, -2, 0.55), (-5.3, 2.45, -3.7, 0.28)
    )
    short_process = ossicle((-9.6, 2.95, 0.8, 0.95), (-9.8, 3.7, 0.1, 0.98), (-10.4, 6, -0.9, 0.4))
    long_process = ossicle((-8.9, 3.25, 0, 0.92), (-7.8, 3.65, -1.1, 0.52), (-6.5, 4.1, -2.6, 0.28))
    front_crus = tube((-6, 4.7, -2.3, 0.25), (-4.4, 3.9, -1.4, 0.16), (-3.3, 3.9, -0.9, 0.16))
    back_crus = tube((-6, 4.7, -2.3, 0.25), (-4.5, 5.9, -1.5, 0.18), (-3.4, 6.1, -1, 0.18))
    pyramid = tube((-6.4, 7.1, -2.9, 0.35), (-6.9, 8.8, -3.6, 1.1))
    cochleariform = tube((-4.4, 2, -0.3, 0.4), (-3.4, 1.9, 0, 0.6))
    landmarks = {
        "stapes_anterior_crus": front_crus.points[2],
        "stapes_posterior_crus": back_crus.points[2],
        "incus_short_process": short_process.points[-1],
        "pyramidal_process": pyramid.points[0],
        "cochleariform_process": cochleariform.points[0],
    }
    bone = [(person.capsule * rng.uniform(0.65, 0.95), 0.0)]
    layers = [
        TissueLayer(niches, [(filling, rng.normal(0, 0.1))]),
        TissueLayer([front_crus, back_crus, pyramid, cochleariform], bone),
        TissueLayer([short_process, long_process], bone, labels=(Structure.INCUS,)),
        TissueLayer([malleus], bone, labels=(Structure.MALLEUS,)),
    ]
    return Anatomy(layers, landmarks)
