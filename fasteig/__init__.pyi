# The public names. __init__.py loads each from here on first use.
from . import datasets as datasets
from . import plot as plot
from .detector import Detector as Detector
from .io.drawing import draw as draw
from .io.images import read_image as read_image
from .learning import train_background as train_background
from .loading import load as load
from .meshes.camera import Camera as Camera
from .meshes.model import MeshModel as MeshModel
from .meshes.model import train_mesh as train_mesh
from .objects.detections import Detections as Detections
from .objects.model import ObjectModel as ObjectModel
from .objects.results import Detection as Detection
from .objects.training import train as train
from .paper_stages import measure_maps as measure_maps
from .paper_stages import quadtree_verdict as quadtree_verdict
from .papers.multiple_eigenspaces.algorithms import Layers as Layers
from .papers.multiple_eigenspaces.algorithms import algorithm_a as algorithm_a
from .papers.multiple_eigenspaces.algorithms import algorithm_b as algorithm_b
from .papers.multiple_eigenspaces.settings import SceneSettings as SceneSettings
from .papers.quadtree.settings import QuadtreeSettings as QuadtreeSettings
from .parser import Scene as Scene
from .parser import SceneParser as SceneParser
from .scenes.background import BackgroundModel as BackgroundModel
from .scenes.background import Separation as Separation
from .scenes.tracker import BackgroundTracker as BackgroundTracker
from .subspace.correlation import TemplateMatcher as TemplateMatcher
from .subspace.correlation import match_templates as match_templates
from .subspace.correlation import sliding_projections as sliding_projections
from .subspace.pca import Eigenspace as Eigenspace
from .tracker import Tracker as Tracker

__version__: str
