"""Trains the teacher, then the student, and keeps what scoring needs."""

import numpy as np
import torch
from torch import Tensor

from ppiscale.models.cazi.graph import MessageGraph
from ppiscale.models.cazi.head import Shape
from ppiscale.models.cazi.objectives import Distilling, Taught, Teaching
from ppiscale.models.cazi.teacher import Teacher
from ppiscale.models.linear import KernelRidge
from ppiscale.models.protocol import State, Trainer, TrainingView
from ppiscale.models.weights import named, seeded, weights_of
from ppiscale.settings.cazi import CaziSettings


def fit(view: TrainingView, codes: np.ndarray, cazi: CaziSettings, shape: Shape, trainer: Trainer) -> State:
    """The teacher's own weights are not kept: its account of each entity is all that a prediction reads."""
    with seeded(view.seed):
        teaching = Teaching(view, codes, cazi, shape)
    trainer("teacher", teaching)
    described = [describe(teaching.teacher, teaching.codes, graph) for graph in teaching.graphs]
    state, taught = weights_of("head", teaching.head) | described[-1], Taught(codes, described, teaching.members)
    del teaching
    return state | distil(view, taught, cazi, shape, trainer)


@torch.no_grad()
def describe(teacher: Teacher, codes: Tensor, graph: MessageGraph) -> State:
    """Each entity's account, attention over its layers, and surroundings."""
    encoded = teacher(codes, graph)
    attention = encoded.attention.new_zeros(graph.entities, len(graph.layer_sizes))
    attention[graph.entity, graph.layer] = encoded.attention
    tensors = {"accounts": torch.cat([encoded.latent, graph.around.profile], dim=1), "attention": attention}
    return {name: each.cpu().numpy() for name, each in (tensors | dict(graph.around.named_buffers("around"))).items()}


def distil(view: TrainingView, taught: Taught, cazi: CaziSettings, shape: Shape, trainer: Trainer) -> State:
    inputs, state = taught.codes, State()
    if cazi.student == "kernel":
        seen, accounts = view.train.touches(view.entities) | view.connected, taught.described[-1]["accounts"]
        inputs = np.empty_like(accounts)
        ridge, inputs[seen] = KernelRidge.fit(taught.codes[seen], accounts[seen], view.seed)
        inputs[~seen] = ridge(taught.codes[~seen])
        state = named("ridge", vars(ridge))
    with seeded(view.seed):
        distilling = Distilling(view, taught, inputs, cazi, shape)
    trainer("student", distilling)
    return state | weights_of("student", distilling.student)
