"""Backbones: networks from entities to vectors, which `model.Backboned` trains with an ordinary pair head."""
