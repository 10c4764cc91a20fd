"""Simulated ears that several files of tests measure."""

from dataclasses import replace
from functools import cache

import numpy as np

import innerear
from innerear import assessment
from innerear.anatomy.segmentation import Segmentation
from innerear.bundle.files import load_bundle
from innerear.catalogue.landmarks import EAR, HEAD
from innerear.catalogue.structures import INNER_EAR
from innerear.core.geometry import affine_of
from innerear.roi.boxes import ear_frame
from innerear.roi.pose import head_pose
from innerear.scan.volume import Volume
from innerear.simulate.cases import ear_field, labyrinth_centre, posed_head, scan_case
from innerear.simulate.scanner import Scanner

shipped = cache(load_bundle)


def true_survey(seed, side="right", malformation=None, severity=None, greys=None):
    """The calipers on the simulator's own outline, with no network involved.

    `greys` takes a perfect scan and the true landmarks, and gives the voxels that the calipers see.
    """
    head = posed_head(seed, {side: malformation}, severity=severity)
    points, landmarks = head.points(HEAD), posed_head(seed).points(f"{side}_{name}" for name in EAR)
    grid = labyrinth_centre(points, side) - 16, np.full(3, 0.2), np.full(3, 160)
    labels = Volume(head.label(*grid), affine_of(np.eye(3) * 0.2, grid[0]))
    scan = greys and replace(labels, voxels=greys(replace(labels, voxels=head.paint(*grid)), head.landmarks))
    fitted = shipped().ear.aligned(ear_frame(points, head_pose(points), side), landmarks)
    return assessment.survey(shipped(), [Segmentation.of_labels(labels, INNER_EAR)], fitted, landmarks, scan)


@cache
def fine_ear(malformation, severity=0.6):
    head, rng = posed_head(12, {"left": malformation}, severity=severity), np.random.default_rng(0)
    case = scan_case(head, Scanner(0.35, 0.45, blur=0.25, noise=80), ear_field(head.points(HEAD), "left", 36, rng), rng)
    return innerear.analyze(case.scan).ears["left"], head
