"""Settings of a backbone and its ordinary head (`backbone.*`)."""

from dataclasses import dataclass, replace

from pydantic import Field

from ppiscale.settings.base import Settings


@dataclass(frozen=True)
class Recipe:
    """A value for each of the settings below. Each backbone has a recipe of its own for those that are not set."""

    code_width: int = 256
    residues: int = 512
    width: int = 64
    head_width: int = 128
    input_dropout: float = 0.2
    dropout: float = 0.1
    head_dropout: float = 0.0
    learning_rate: float = 5e-3
    weight_decay: float = 0.1
    steps: int = 600
    pretraining_steps: int = 100
    batch: int = 512
    folds: int = 10
    patience: int = 6
    rescaled: bool = True
    signed: bool = True


class BackboneSettings(Settings):
    code_width: int | None = Field(None, ge=1, description="Principal components kept of the sequence vectors.")
    residues: int | None = Field(None, ge=64, le=8192, description="A backbone reads this many residues of a protein.")
    width: int | None = Field(None, ge=4, description="Length of an entity's vector; for `frozen`, the code's width.")
    head_width: int | None = Field(None, ge=1, description="Hidden width of the ordinary head.")
    input_dropout: float | None = Field(None, ge=0, lt=1, description="Dropout on the code, in backbones that learn.")
    dropout: float | None = Field(
        None, ge=0, lt=1, description="Dropout on the vectors that enter the head; less past 6,000 edges."
    )
    head_dropout: float | None = Field(None, ge=0, lt=1, description="Dropout inside the head.")
    learning_rate: float | None = Field(None, gt=0, description="The peak learning rate.")
    weight_decay: float | None = Field(None, ge=0, description="AdamW's weight decay.")
    steps: int | None = Field(None, ge=1, description="Most steps with the head; the default grows past 6,000 edges.")
    pretraining_steps: int | None = Field(None, ge=1, description="Most steps of an earlier stage, where there is one.")
    batch: int | None = Field(None, ge=8, description="Edges in a step; their negatives come on top.")
    folds: int | None = Field(None, ge=2, le=100, description="A step scores one fold, on the graph of the others.")
    patience: int | None = Field(None, ge=1, description="Stop after this many validations without a gain.")
    rescaled: bool | None = Field(
        None, description="Validate at the best temperature, so that overconfidence alone does not stop training."
    )
    signed: bool | None = Field(None, description="The head multiplies signed projections, and not positive ones.")

    def over(self, defaults: Recipe) -> Recipe:
        return replace(defaults, **self.model_dump(exclude_none=True))
