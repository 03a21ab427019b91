"""What `mlflow.pyfunc.load_model` and `mlflow models serve` make of a registered model."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import MlflowException
from mlflow.environment_variables import _MLFLOW_IS_IN_SERVING_ENVIRONMENT
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

from ppiscale.errors import InputError
from ppiscale.registry.package import open_package
from ppiscale.scoring.service import Service
from ppiscale.settings.prediction import ServeSettings


class BadRequestError(MlflowException, InputError):
    """MLflow's server gives the client the message of its own exceptions only."""


class _Predictor:
    def __init__(self, service: Service) -> None:
        self._service = service

    def predict(self, pairs: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        cells = {name: column.to_numpy(object, na_value=None).tolist() for name, column in pairs.items()}
        prevalence, served = (params or {}).get("prevalence"), bool(_MLFLOW_IS_IN_SERVING_ENVIRONMENT.get())
        try:
            return self._service.answer(cells, prevalence, limited=served).to_pandas()
        except InputError as error:
            message = re.sub(r"(\S{200})\S{20,}", r"\1...", str(error))  # an id may be a whole sequence
            raise BadRequestError(message, INVALID_PARAMETER_VALUE) from None


def _load_pyfunc(data_path: str, model_config: dict[str, Any] | None = None) -> _Predictor:
    settings = ServeSettings.resolve(None, model_config)
    return _Predictor(Service(open_package(Path(data_path), data_path), settings))
