"""Backbones: networks from entities to vectors, which `model.Backboned` trains with an ordinary pair head."""

import warnings

# PyG calls it on import, which no user can change.
warnings.filterwarnings("ignore", "`torch.jit.script` is ", FutureWarning)
