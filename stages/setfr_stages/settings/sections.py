"""All the sections together."""

from setfr_stages.settings.aggregate import AggregateSettings
from setfr_stages.settings.base import Section
from setfr_stages.settings.dataset import DatasetSettings
from setfr_stages.settings.detect import DetectSettings
from setfr_stages.settings.encoder import EncoderSettings
from setfr_stages.settings.evaluate import EvaluateSettings
from setfr_stages.settings.execution import ComputeSettings, DaskSettings
from setfr_stages.settings.report import ReportSettings
from setfr_stages.settings.train import TrainSettings


class Study(Section):
    """The sections that decide a result."""

    dataset: DatasetSettings
    detect: DetectSettings
    encoder: EncoderSettings
    train: TrainSettings
    aggregate: AggregateSettings
    evaluate: EvaluateSettings
    report: ReportSettings


class Settings(Study):
    """Those, and the sections that say how the work is run."""

    compute: ComputeSettings
    dask: DaskSettings
