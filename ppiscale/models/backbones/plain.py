"""Backbones that read only an entity's own sequence vector."""

from torch import Tensor, nn

from ppiscale.models.backbones.protocol import Backbone, Entities, Sizes
from ppiscale.models.dropout import dropout
from ppiscale.settings.backbone import Recipe


class Frozen(Backbone):
    """The language model's vectors, compressed."""

    learns = False
    defaults = Recipe(code_width=512, dropout=0.5, head_dropout=0.3, learning_rate=0.012, weight_decay=0.3, batch=256)

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.width = sizes.code


class Mlp(Backbone):
    defaults = Recipe(width=128, steps=1000)

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.layers = nn.Sequential(nn.Linear(sizes.code, self.width), nn.ReLU(), nn.Linear(self.width, self.width))

    def forward(self, entities: Entities) -> Tensor:
        return self.layers(dropout(entities.codes, self.recipe.input_dropout, self.training))
