"""Search many frames on a Dask cluster. Give `Client` a scheduler's address to use other machines."""

from dask.distributed import Client, LocalCluster

import fasteig
from fasteig import datasets

if __name__ == "__main__":
    views = datasets.object_views(0)
    detector = fasteig.Detector(fasteig.train(views.images, views.poses, views.masks))
    frames = (datasets.cluttered_scene(0, seed).frame for seed in range(12))
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster) as client:
        print("objects per frame:", [len(found) for found in detector.detect_many(frames, client)])
