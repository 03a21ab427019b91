"""What a backbone is given, and what it must do."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from torch import Tensor, nn

from ppiscale.features.entities import Reads
from ppiscale.models.protocol import Trainer
from ppiscale.settings.backbone import Recipe

if TYPE_CHECKING:
    from ppiscale.models.backbones.lesson import Lesson


class Sizes(NamedTuple):
    code: int  # columns of `Entities.codes`
    layers: int  # of `Messages`
    directed: bool
    entities: int  # in the training network

    @property
    def relations(self) -> int:
        return self.layers * (1 + self.directed)


class Entities(NamedTuple):
    """Some entities. What a backbone does not declare in `reads` has no columns."""

    codes: Tensor  # float32 [entities, code]: half-whitened principal components of the sequence vectors
    residues: Tensor  # uint8 [entities, recipe.residues]: 1 to 20 for amino acids, 21 for others, 0 past the end
    coordinates: Tensor  # float32 [entities, recipe.residues, 3]: alpha carbons in angstroms; NaN where there is none
    neighbours: Tensor  # int16 [entities, recipe.residues, k]: the nearest residues in space, in order; -1 for none


@dataclass(frozen=True)
class Messages:
    """A message graph. Every edge is listed in both orders, as PyG's layers expect."""

    edges: Tensor  # int64 [2, edges]: who neighbours whom, whatever the layer
    layered: Tensor  # int64 [2, layered edges]: once for each of a pair's layers
    layer: Tensor  # int64 [layered edges]; context is a layer of its own, the last
    relation: Tensor  # int64 [layered edges]: the layer, plus `Sizes.layers` against the direction of a directed edge


class Backbone(nn.Module):
    """Describes each entity alone (`forward`) and then, if it reads a graph, among its neighbours (`propagate`).

    All that it learns must be in parameters, each of which every loss reaches: checkpoints hold nothing else.
    """

    reads: ClassVar[Reads] = "vectors"
    reads_graph: ClassVar[bool] = False
    learns: ClassVar[bool] = True  # if not, its vectors are the same before and after `fit`
    defaults: ClassVar[Recipe] = Recipe()

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__()
        self.recipe, self.sizes = recipe, sizes
        self.width = recipe.width  # of its final vectors

    def forward(self, entities: Entities) -> Tensor:
        """[entities, any width]; a row depends on no other. If no weight in it learns, it runs only once."""
        return entities.codes

    def propagate(self, vectors: Tensor, graph: Messages) -> Tensor:
        """[entities, width], from what `forward` gave for all the graph's entities. Without `reads_graph`, no edges."""
        return vectors

    def fit(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        """Trains with the ordinary head, and returns that. To pretrain, run stages of your own before it."""
        return lesson.fit_with_head(self, trainer)
