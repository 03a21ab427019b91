"""Settings of L3-PPI (`l3.*`)."""

from typing import Literal

from pydantic import Field

from ppiscale.settings.base import Settings


class HeadSettings(Settings):
    """Those that `L3Head` takes as keywords."""

    k: int = Field(16, ge=1, le=256, description="K: the prompt paths that the gate chooses from.")
    gamma: float = Field(3, gt=1, description="Positives should open all but K / gamma paths, negatives at most that.")
    weight: float = Field(0.7, ge=0, description="Weight of the path-number loss; 0 leaves it out.")
    gate: bool = Field(True, description="Without the gate, every prompt path is open.")
    labels: Literal["shared", "each"] = Field(
        "shared", description="With several labels: one gate for all, or one for each, which costs a pass each."
    )
    network: Literal["gin", "gcn", "gat"] = Field("gin", description="The layers of the surrogate and the gate.")
    layers: int = Field(1, ge=1, le=8, description="Layers of the surrogate.")
    width: int = Field(128, ge=2, description="Width of the surrogate.")
    gate_layers: int = Field(1, ge=1, le=8, description="Layers of the gate.")
    gate_width: int = Field(32, ge=2, description="Width of the gate.")
    readout: Literal["ends", "sum"] = Field(
        "ends", description="The surrogate reads the pair's two nodes beside the others, or only the sum of all."
    )
    head_dropout: float = Field(0.3, ge=0, lt=1, description="Dropout on the surrogate's readout.")


class L3Settings(HeadSettings):
    enabled: bool = Field(True, description="False trains the same backbone with its ordinary head.")
    backbone: str = Field("frozen", description="The encoder under the head; see `backbone.*`.")
    pretrain: bool = Field(True, description="False starts the surrogate at random, and trains it with the prompts.")
    freeze: bool = Field(True, description="False lets the pretrained surrogate go on learning with the gate.")
    paths: int = Field(4, ge=1, le=64, description="Most real paths in a pattern that the surrogate learns from.")
    blank: float = Field(0.8, ge=0, lt=1, description="Share of those patterns shown with all their paths shut.")
    batch: int = Field(256, ge=16, description="Edges in a step of pretraining, with their negatives; later, half.")
    surrogate_steps: int | None = Field(
        None, ge=1, description="Most steps of pretraining: by default 600, and more past 6,000 training edges."
    )
    prompt_steps: int = Field(50, ge=1, description="Most steps of the prompts, with every path open.")
    gate_steps: int = Field(150, ge=1, description="Most steps of the gate with the prompts.")
    learning_rate: float = Field(0.012, gt=0, description="The peak learning rate of the surrogate and the prompts.")
    gate_learning_rate: float = Field(0.01, gt=0, description="That of the last stage.")
    weight_decay: float = Field(0.3, ge=0, description="AdamW's weight decay.")
