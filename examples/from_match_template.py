"""Two steps away from a loop over cv2.matchTemplate: the same maps faster, then a search that survives occlusion."""

import cv2
import numpy as np

import fasteig
from fasteig import datasets

views = datasets.object_views(0, colour=False)
scene = datasets.cluttered_scene(0, seed=3, hidden=0.4, colour=False)

before = np.array([cv2.matchTemplate(scene.frame, view, cv2.TM_CCOEFF_NORMED) for view in views.images])
after = fasteig.match_templates(scene.frame, views.images)
print(f"the maps differ by at most {np.abs(before - after).max():.0e}")

detector = fasteig.Detector(fasteig.train(views.images, views.poses, views.masks))
found = detector.detect(scene.frame)[0]
print(
    f"found at pose {found.pose:.0f}, {found.visible_fraction:.0%} in sight; the truth is {scene.objects[0].pose:.0f}"
)
