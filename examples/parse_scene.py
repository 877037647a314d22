"""Pull two overlapping objects apart in a known room, and restore what is behind them."""

import fasteig
from fasteig import datasets

models = [fasteig.train(v.images, v.poses, v.masks, name=v.name) for v in map(datasets.object_views, (0, 1))]
parser = fasteig.SceneParser(fasteig.train_background(datasets.empty_room()), models)

frame = datasets.room_scene([0, 1]).frame
scene = parser.parse(frame)
print("from front to back:", *(scene.detections[number].name for number in scene.order))
fasteig.plot.scene(scene, frame).savefig("scene.png")
