class QuadtreeSettings: pass
