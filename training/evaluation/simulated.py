"""Trials on simulated people. Their seeds lie below those of any training."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, cycle, product
from math import ceil
from pathlib import Path

import numpy as np

from innerear.catalogue.landmarks import HEAD, SIDES, Side
from innerear.catalogue.malformations import MALFORMATIONS, Malformation
from innerear.catalogue.structures import MIDDLE_EAR, SURROUNDINGS, Structure
from innerear.core.geometry import affine_of
from innerear.scan.volume import Volume
from innerear.simulate import AGES, PROTOCOLS, Age, Protocol
from innerear.simulate.anatomy import Anatomy
from innerear.simulate.cases import WHOLE_HEAD, ear_field, labyrinth_centre, posed_head, scan_case, slab_field
from innerear.simulate.scanner import draw_scanner

from .trials import Subject, Trial

FIRST_TEST_SEED = 500_000
HEADS, EARS, SLABS = "simulated heads", "simulated ears", "simulated slabs"
FINE_PROTOCOLS: tuple[Protocol, ...] = ("temporal_bone", "cone_beam", "temporal_bone", "ultra_high_resolution")
FINEST = {HEADS: 0.45, SLABS: 0.35, EARS: 0.14}  # mm; finer voxels cost minutes and are averaged away
MOST_VOXELS = 4e6  # of a one-ear scan; the finest scanners get the smallest fields


def simulated_trials(heads: int, ears: int, model: Path) -> Iterator[Trial]:
    """Whole heads, slabs and one-ear scans.

    Args:
        heads: How many whole heads. A tenth as many slabs are added.
        ears: How many normal ears of each protocol, and finely scanned ones of each malformation. The ages take turns.
        model: The bundle's folder.
    """
    seeds, sides = {HEADS: count(FIRST_TEST_SEED), SLABS: count(FIRST_TEST_SEED + 20_000)}, cycle(SIDES)
    seeds[EARS] = count(FIRST_TEST_SEED + 40_000)

    def trial(cohort: str, labels: dict[Side, str], age: Age, protocol: Protocol) -> Trial:
        seed = next(seeds[cohort])
        subject = partial(_subject, seed, cohort, labels, age, protocol)
        return Trial(
            cohort, f"seed_{seed}", f"simulated-{seed}", subject, labels, model, {"age": age, "protocol": protocol}
        )

    for index in range(heads + heads // 10):
        rng = np.random.default_rng([FIRST_TEST_SEED, index])
        labels = {side: str(rng.choice(MALFORMATIONS)) if rng.random() < 0.35 else "normal" for side in SIDES}
        protocol: Protocol = "temporal_bone" if index >= heads else "thin_head" if index % 2 else "routine_head"
        yield trial(HEADS if index < heads else SLABS, labels, AGES[index % 3], protocol)
    for _, age, protocol in product(range(ceil(ears / len(AGES))), AGES, PROTOCOLS):
        yield trial(EARS, {next(sides): "normal"}, age, protocol)
    for malformation, index in product(MALFORMATIONS, range(ears)):
        yield trial(EARS, {next(sides): malformation}, AGES[index % 3], FINE_PROTOCOLS[index // 2 % 4])


def _subject(seed: int, cohort: str, labels: dict[Side, str], age: Age, protocol: Protocol) -> Subject:
    malformations: dict[Side, Malformation] = {s: m for m in MALFORMATIONS for s in labels if labels[s] == m}
    head, rng = posed_head(seed, malformations, age=age), np.random.default_rng([seed, 2])
    points, scanner = head.points(HEAD), draw_scanner(rng, protocol, FINEST[cohort])
    if cohort == EARS:
        widest = np.clip((MOST_VOXELS * scanner.spacing.prod()) ** (1 / 3), 32, 100)
        field = ear_field(points, next(iter(labels)), rng.uniform(32, widest), rng)
    elif cohort == SLABS:
        field = slab_field(points)
    else:
        field = WHOLE_HEAD
    case = scan_case(head, scanner, field, rng)
    seen = case.scan.only_inside(case.head, margin=1)
    ears = {side: case.scan.only_inside(ear) for side, ear in case.ears.items()}
    subject = Subject(case.scan, None if cohort == EARS else seen, ears)
    labyrinths = {side: true_labyrinth(head, side) for side in labels}
    return replace(subject, labyrinths=labyrinths, anatomy={side: _true_anatomy(head, side, field) for side in labels})


def _true_anatomy(head: Anatomy, side: Side, field: np.ndarray) -> Volume:
    """Within the field. A structure that is mostly outside it is left out."""
    origin, spacing, size = labyrinth_centre(head.points(HEAD), side) - 37.5, np.full(3, 0.3), np.full(3, 250)
    whole = Volume(head.label(origin, spacing, size, MIDDLE_EAR + SURROUNDINGS), affine_of(np.diag(spacing), origin))
    inside = whole.crop(field, 0)
    counts, all_counts = (np.bincount(v.voxels[v.voxels > 0], minlength=len(Structure)) for v in (inside, whole))
    return replace(inside, voxels=inside.voxels * (counts > all_counts / 2)[inside.voxels])


def true_labyrinth(head: Anatomy, side: Side) -> Volume:
    origin, spacing = labyrinth_centre(head.points(HEAD), side) - 12, np.full(3, 0.2)
    labels = head.label(origin, spacing, np.full(3, 120))
    return Volume(labels * (labels <= Structure.VESTIBULE), affine_of(np.diag(spacing), origin))
