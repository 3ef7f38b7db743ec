"""Typed settings. The values themselves live in `configs/`.

A value given here is what a stored file means that lacks the key.
"""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

Count = Annotated[int, Field(gt=0, strict=True)]
Natural = Annotated[int, Field(ge=0, strict=True)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(ge=0, lt=1)]

STRIDE = 4
"""Input pixels per heatmap cell."""


class Settings(BaseModel):
    """An immutable, hashable group of settings that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NetworkConfig(Settings):
    """The stacked hourglass."""

    input_size: Annotated[Count, Field(le=1024)]
    """Side of the input in pixels. The maps are a quarter of it."""
    stacks: Count
    """Hourglasses in a row, each supervised."""
    widths: Annotated[tuple[Annotated[Count, Field(multiple_of=4)], ...], Field(min_length=2)]
    """Channels at the maps' resolution, and after each halving of it."""
    layers: Literal["auto", "paper", "light", "resnet18"]
    """The paper's stem and blocks, plainer ones that suit a CPU, or those on a ResNet encoder.

    `auto` is `light`, until a run settles it by the weights that it starts from.
    """

    @model_validator(mode="after")
    def _halves_evenly(self) -> Self:
        if self.input_size % (unit := self.unit):
            raise ValueError(f"with {len(self.widths)} widths, input_size must divide by {unit}")
        return self

    def takes_weights_of(self, other: Settings) -> bool:
        """Returns whether another network is the same but for its input size."""
        return other.model_copy(update={"input_size": self.input_size}) == self

    @property
    def unit(self) -> int:
        """Input pixels per cell of the coarsest maps."""
        return int(STRIDE * 2 ** (len(self.widths) - 1))

    @property
    def map_size(self) -> int:
        return self.input_size // STRIDE


class RegressorConfig(Settings):
    """The two-step method's network."""

    input_size: Annotated[Count, Field(le=256, multiple_of=4)]
    """Side of the grey input in pixels."""
    widths: Annotated[tuple[Count, ...], Field(min_length=2)]
    """Channels of the encoder's convolutions. The first two are followed by pooling."""
    code: Count
    """Width of the dense layer that the decoder and the regressor read."""


class CropConfig(Settings):
    """What part of an image the network sees."""

    boxes: Literal["auto", "points", "whole"]
    """A box round the points, the whole image, or whichever suits the labels."""
    margin: Annotated[float, Field(ge=1, le=4)]
    """With `points`, the crop's side over the longer side of the box."""


class HeatmapConfig(Settings):
    """The training targets, and how points are read back."""

    sigma: Positive
    """Width of each Gaussian, in cells."""
    radius: Annotated[Count, Field(ge=2)]
    """Cells that it reaches from its centre."""
    subpixel: bool
    """Place and read points between cells, or at the best cell."""


class LossConfig(Settings):
    """The adaptive wing loss; `lmkjax.core.losses` has the formula."""

    alpha: Annotated[float, Field(gt=2)]
    omega: Positive
    epsilon: Positive
    theta: Positive
    foreground_weight: NonNegative
    """Extra weight on and next to the targets' peaks."""


class AugmentConfig(Settings):
    """Limits of the random changes to training images."""

    mirror: bool
    """Mirror half the images, if the scheme has mirror pairs."""
    rotation: Annotated[float, Field(ge=0, le=180)]
    """Degrees either way."""
    tumble: Fraction = 0.0
    """Chance of a turn beyond that, up to upside down."""
    scale: Share
    """Zoom in or out by up to 1 + scale."""
    stretch: Share
    """Widen and shorten, or the reverse, by up to 1 + stretch."""
    shift: Share
    """Share of the crop's side."""
    bend: Annotated[float, Field(ge=0, le=0.02)] = 0.0
    """Typical move of a smooth warp, as a share of the crop's side."""
    colour: Share
    """Strength of the changes to brightness, contrast, saturation and tint."""
    occlusion: Share
    """Chance of covering a rectangle."""


class OptimiserConfig(Settings):
    """The update rule of teacher and student."""

    name: Literal["muon", "adamw", "rmsprop"]
    batch_size: Count
    """Faces a step, over all devices."""
    weight_decay: NonNegative
    averaging: Fraction
    """The delivered weights average about this last share of the steps; 0 turns it off."""


class ScheduleConfig(Settings):
    """How long one stage trains, and at what rate."""

    epochs: Positive
    """Passes over the stage's faces."""
    step_limits: tuple[Count, Count] | None
    """Fewest and most steps that `epochs` may come to."""
    steps: Count | None
    """An exact number of steps, in place of the two above."""
    learning_rate: Positive
    warmup: Fraction
    """Share of the steps over which the rate rises from zero."""
    drops: tuple[Positive, ...] | None
    """Epochs after which the rate falls tenfold. Without them it falls linearly to zero."""

    @model_validator(mode="after")
    def _limits_ascend(self) -> Self:
        if self.step_limits and self.step_limits[0] > self.step_limits[1]:
            raise ValueError("step_limits must give the fewest steps first")
        return self


class TeacherConfig(ScheduleConfig):
    """The teacher's schedule, and what it learns from beside the labels."""

    source_share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """Share of each batch from the source, if there is one and there are labels too."""
    reconstruction_rate: NonNegative = 0.0
    """Learning rate of a step that reconstructs unlabelled images; 0 leaves it out."""


class StudentConfig(ScheduleConfig):
    """The schedule of each round's student, and its mix of labels."""

    network: NetworkConfig | None = None
    """The student's own network. Without it, the teacher's."""
    rounds: Annotated[Count, Field(le=100)] = 1
    """Times to label, sift and train, each time with the last student as the teacher."""
    ramp: bool = True
    """Whether round r of R keeps only r / R of `sift.keep`."""
    denoise: bool = False
    """Whether to move the pseudo-labels' unsure points to where their other points put them."""
    labelled_share: Annotated[float, Field(gt=0, lt=1)] | Literal["auto"] | None
    """Share of each batch that has true labels. Without it, all faces are drawn alike."""
    labels_last: Fraction
    """Share of the steps, at the end, that use true labels alone."""


class FinderConfig(ScheduleConfig):
    """The network that finds faces in photos. An epoch is a pass over the photos' tiles."""

    max_share: Positive
    """Train one if a quarter of the faces span less than this share of their image."""
    network: NetworkConfig
    batch_size: Count
    """Tiles a step, over all devices."""
    augment: AugmentConfig


class TwoStepConfig(ScheduleConfig):
    """The two-step method. An epoch is a pass over the unlabelled images."""

    network: RegressorConfig
    batch_size: Count
    """Faces of each set a step, over all devices."""
    scan: Annotated[Count, Field(le=1000)]
    """Steps that the devices take in one call."""
    noise: Fraction
    """Share of the pixels that are blacked out before reconstruction."""
    source_augment: AugmentConfig
    target_augment: AugmentConfig


class SiftConfig(Settings):
    """Which pseudo-labels the student learns from. Changing these needs no new scores."""

    by: Literal["both", "confidence", "distance"]
    """The scores whose ranks, summed, order the images."""
    keep: Share
    """Share of the images to keep, at most."""
    min_confidence: Annotated[float, Field(le=0)] | None
    """Reject images whose chi-square confidence is lower."""
    max_distance: NonNegative | None
    """Reject images whose two views disagree by more."""
    min_keep: Share = 0.0
    """Share of the images, the best by rank, that those two limits do not apply to."""
    min_peak: Share
    """Reject as faceless what peaks below this share of the images' 90th percentile."""
    average_views: bool
    """Label with the mean of both views, or with the first alone."""


class ValidationConfig(Settings):
    """The labels held out when no validation set is named."""

    share: Fraction
    min_faces: Count
    """If the share comes to fewer, none are held out."""
    max_faces: Count


class RuntimeConfig(Settings):
    """How training runs."""

    precision: Literal["auto", "float32", "mixed", "bfloat16"]
    """Type of the activations; `mixed` has bfloat16 inside convolutions. Weights stay float32."""
    log_every: Count
    """Steps between lines of metrics."""
    checkpoint_every: Count
    """Steps between checkpoints, each with a validation."""


class HourglassModel(Settings):
    """The settings that a trained hourglass needs in order to predict."""

    network: NetworkConfig
    crop: CropConfig
    heatmap: HeatmapConfig


class RegressorModel(Settings):
    """The same for a model of the two-step method."""

    network: RegressorConfig
    crop: CropConfig


class FinderModel(Settings):
    """The same for a finder."""

    network: NetworkConfig
    smallest: Positive
    """The side of the smallest face to look for, as a share of the root of the photo's area."""


ModelConfig = HourglassModel | RegressorModel


class Config(Settings):
    """Every setting of a run."""

    seed: Annotated[Natural, Field(lt=2**31)]
    terms: str
    """The terms of the training data, recorded in the model file."""
    points: Annotated[tuple[str, ...], Field(min_length=1)] | None
    """The names of the points to learn. Without them, all that the labels have."""
    suggestions: Annotated[Natural, Field(le=500)]
    """How many unlabelled images to suggest for labelling."""
    max_input_size: Annotated[Count, Field(le=1024)] | None = None
    """How far `network.input_size` may grow for whole images. Setting that turns this off."""
    network: NetworkConfig
    crop: CropConfig
    heatmap: HeatmapConfig
    loss: LossConfig
    augment: AugmentConfig
    optimiser: OptimiserConfig
    teacher: TeacherConfig
    sift: SiftConfig
    student: StudentConfig
    finder: FinderConfig | None = None
    twostep: TwoStepConfig
    validation: ValidationConfig
    runtime: RuntimeConfig

    @model_validator(mode="after")
    def _student_can_start(self) -> Self:
        own = self.student.network
        if own and own.layers == "resnet18":
            raise ValueError("student.network starts from random weights, so it cannot be resnet18")
        return self

    @property
    def model(self) -> HourglassModel:
        return HourglassModel(network=self.network, crop=self.crop, heatmap=self.heatmap)

    @property
    def twostep_model(self) -> RegressorModel:
        return RegressorModel(network=self.twostep.network, crop=self.crop)


def describe(error: ValidationError) -> str:
    """Returns pydantic's findings on one line, each by its dotted key."""
    faults = []
    for fault in error.errors():
        key, value = ".".join(map(str, fault["loc"])), fault["input"]
        if fault["type"] == "extra_forbidden":
            faults.append(f"unknown key {key}")
        else:
            given = f" = {value!r:.60}" if isinstance(value, str | int | float) else ""
            cause = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{key}{given}: {cause}" if key else cause)
    return "; ".join(faults)
