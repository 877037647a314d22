"""Track an object in an OpenCV camera loop.

python camera_loop.py duck.npz 0          camera number 0
python camera_loop.py duck.npz belt.mp4   or a video file
"""

import sys

import cv2

import fasteig

model, source = fasteig.load(sys.argv[1]), sys.argv[2]
tracker = fasteig.Tracker(fasteig.Detector(model, channels="bgr"))
camera = cv2.VideoCapture(int(source) if source.isdigit() else source)
if not camera.isOpened():
    sys.exit(f"cannot open {source}")

while (frame := camera.read()[1]) is not None:
    found = tracker.update(frame)
    for item in found:
        print(f"{item.name} #{item.track_id} at {item.center[0]:.1f}, {item.center[1]:.1f}")
    if source.isdigit():
        cv2.imshow("fasteig", fasteig.draw(frame, found))
        if cv2.waitKey(1) == 27:  # Escape
            break
