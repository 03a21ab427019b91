"""Settings of CAZI-MBN (`cazi.*`)."""

from typing import Any, Literal

from pydantic import Field, model_validator

from ppiscale.settings.base import Settings

_PAPER = {"heads": 6, "depth": 3, "teacher_rate": 1e-4, "teacher_steps": 2000}
PRESETS: dict[str, dict[str, Any]] = {
    "cpu": {},
    "printed": {"degrees": False, "affinities": False, "paths": False, "conditional": False, "student": "mlp"},
    "gpu": {"width": 128, "head_width": 64, "heads": 6, "depth": 3, "teacher_rate": 1e-3, "teacher_steps": 400},
    "paper-2b": _PAPER | {"width": 896, "head_width": 1792},
    "paper-6b": _PAPER | {"width": 768, "head_width": 1536},
}


class CaziSettings(Settings):
    preset: Literal["cpu", "printed", "gpu", "paper-2b", "paper-6b"] = Field(
        "cpu", description="Other defaults for the settings below. `printed` is the method without our additions."
    )
    tokenizer: bool = Field(True, description="Ablation: false leaves out the graph tokenizer.")
    enhancement: bool = Field(True, description="Ablation: false puts a GCN per layer in place of the enhancement.")
    experts: int = Field(4, ge=1, description="Experts in the pair head. Ablation: 1 is a plain MLP.")

    degrees: bool = Field(True, description="Our addition: the model reads each entity's degree in each layer.")
    affinities: bool = Field(True, description="Our addition: how like each end's sequence is to the other's partners.")
    paths: bool = Field(True, description="Our addition: short paths between the ends, or a new end's lookalikes.")
    conditional: bool = Field(True, description="Our addition: P(layer) is learned as P(any) times P(layer | any).")
    student: Literal["kernel", "mlp"] = Field(
        "kernel", description="The student starts from kernel ridge regression (our addition), or is only an MLP."
    )

    code_width: int = Field(256, ge=1, description="Principal components kept of the sequence vectors.")
    token_order: int = Field(5, ge=1, description="The tokenizer smooths over paths up to this length.")
    token_width: int = Field(128, ge=2, description="Length of a token.")
    width: int = Field(24, ge=2, description="Input and output width of each layer's Graph Transformer.")
    head_width: int = Field(8, ge=1, description="Width of an attention head inside a Graph Transformer.")
    heads: int = Field(4, ge=1, description="Attention heads.")
    depth: int = Field(2, ge=1, description="Convolutions in a Graph Transformer.")
    latent: int = Field(32, ge=1, description="Length of the teacher's vector for an entity, which the student learns.")
    expert_width: int = Field(64, ge=1, description="Hidden width of an expert.")

    folds: int = Field(10, ge=2, description="Each step scores one fold of the edges, on the graph of the others.")
    batch_edges: int = Field(1024, ge=1, description="From shards: the edges in a teacher's step, over all workers.")
    fanout: int = Field(10, ge=1, description="From shards: the edges sampled of each end of a pair.")
    second_fanout: int = Field(5, ge=0, description="From shards: the edges sampled of each of their neighbours.")
    dropout: float = Field(0.6, ge=0, lt=1, description="Dropout on the sequence code.")
    blur: float = Field(0.7, ge=0, description="Noise on the student's input in training, in standard deviations.")
    discriminator_weight: float = Field(0.1, ge=0, description="Weight of the discriminator's loss.")
    consensus_weight: float = Field(0.1, ge=0, description="Weight of the consensus loss.")
    distillation_weight: float = Field(0.1, ge=0, description="Weight of the student's distance from the teacher.")
    weight_decay: float = Field(0.1, ge=0, description="AdamW's weight decay.")
    teacher_steps: int = Field(200, ge=1, description="Most steps of the teacher.")
    teacher_rate: float = Field(5e-3, gt=0, description="The teacher's peak learning rate.")
    student_steps: int = Field(1000, ge=1, description="Most steps of the student.")
    student_rate: float = Field(3e-3, gt=0, description="The student's peak learning rate.")

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, given: Any) -> Any:
        return PRESETS.get(str(given.get("preset")), {}) | given if isinstance(given, dict) else given
